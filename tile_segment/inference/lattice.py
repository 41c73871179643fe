"""Cells, and the pyramid of voxels that the U-Net works on. This is the CPU form; `gpu/lattice.py` is its twin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from tile_segment.kernels import inline, kernel, spread

Array = Any  # a NumPy array on the CPU, a tensor elsewhere

KEY_LEVELS = 17  # bits of a Morton key per axis: a job, and room for its neighbours
AXIS_BITS = 0x1249249249249249 & ((1 << 3 * KEY_LEVELS) - 1)
FRACTION = 1 << 16  # positions within a voxel are summed as integers, so that point order has no say
VOXEL_CELLS = (8, 32, 128)  # the most cells in a voxel, at each level of the U-Net


@dataclass(frozen=True)
class Cells:
    """The mean of the points in each occupied voxel, in Morton order."""

    xyz: Array  # (m, 3) float32, in voxels
    keys: Array  # (m,) int64 Morton keys
    of_point: Array  # (n,) int32


@dataclass(frozen=True)
class Level:
    """One level of the U-Net. Its voxels are the largest octree nodes that hold few enough cells.

    So a voxel is small near the scanner and large far from it, and the network sees much the same in both places.
    """

    parent: Array  # int32: the voxel of each row of the level below (of each cell, at the first level)
    table: Array  # (v, 27) int32: the voxel at each offset, x slowest; -1 where there is none


@register_jitable
def dilate(value: Array) -> Array:
    """Put two zeros between the bits."""
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@register_jitable
def step(key: Array, size: Array, axis: int, way: int) -> Array:
    """One axis's bits of the key of the next node that way (-1, 0 or 1). A node spans `size` keys."""
    mask = AXIS_BITS << axis
    if way > 0:
        return ((key | ~mask) + (size << axis)) & mask
    return ((key & mask) + way * (size << axis)) & mask


def make_cells(xyz: np.ndarray) -> Cells:
    """Average points, given in voxels, into cells."""
    xyz = np.ascontiguousarray(xyz, np.float64)
    keys = morton_keys(xyz)
    return Cells(*_average(xyz, keys, np.argsort(keys)))


def make_pyramid(keys: np.ndarray, threads: int = 1) -> list[Level]:
    levels, below = [], np.arange(len(keys))
    for most in VOXEL_CELLS:
        first, size = octree_nodes(keys, most)
        table = np.empty((len(size), 27), np.int32)
        begins, beyond = keys[first[:-1]] & -size, 1 << 62
        spread(_adjacent, len(size), threads, np.append(begins, beyond), np.append(begins + size, beyond), table)
        voxel_of_cell = np.repeat(np.arange(len(size), dtype=np.int32), np.diff(first))
        levels.append(Level(voxel_of_cell[below], table))
        below = first[:-1]
    return levels


@kernel
def morton_keys(xyz: np.ndarray) -> np.ndarray:
    keys = np.empty(len(xyz), np.int64)
    for i in range(len(xyz)):
        keys[i] = dilate(int(xyz[i, 0])) | dilate(int(xyz[i, 1])) << 1 | dilate(int(xyz[i, 2])) << 2
    return keys


@kernel
def _average(xyz: np.ndarray, keys: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n = len(keys)
    centres, cell_keys, of_point = np.empty((n, 3), np.float32), np.empty(n, np.int64), np.empty(n, np.int32)
    cells = start = 0
    while start < n:
        stop, x, y, z = start, 0, 0, 0
        while stop < n and keys[order[stop]] == keys[order[start]]:
            i = order[stop]
            x, y, z = x + int(xyz[i, 0] * FRACTION), y + int(xyz[i, 1] * FRACTION), z + int(xyz[i, 2] * FRACTION)
            of_point[i] = cells
            stop += 1
        weight = (stop - start) * FRACTION
        centres[cells, 0], centres[cells, 1], centres[cells, 2] = x / weight, y / weight, z / weight
        cell_keys[cells] = keys[order[start]]
        cells, start = cells + 1, stop
    return centres[:cells], cell_keys[:cells], of_point


@kernel
def octree_nodes(keys: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest nodes with at most `most` cells: each one's first cell (then the end), and how many keys it spans."""
    n = len(keys)
    first, sizes = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    count = i = 0
    while i < n:
        apart = 1 << 3 * (KEY_LEVELS - 1)
        if i > 0:
            apart = min(apart, keys[i] ^ keys[i - 1])
        if i + most < n:
            apart = min(apart, keys[i] ^ keys[i + most])
        size = 1
        while size << 3 <= apart:
            size <<= 3
        first[count], sizes[count] = i, size
        count += 1
        end = (keys[i] & -size) + size
        while i < n and keys[i] < end:
            i += 1
    first[count] = n
    return first[: count + 1], sizes[:count]


@inline
def _first_above(ends: np.ndarray, key: int, guess: int) -> int:
    """A binary search that first gallops out from a guess. The last row must be above every key."""
    low, high, stride = guess, guess, 4
    while low >= 0 and ends[low] > key:
        low, high, stride = max(low - stride, -1), low, stride * 4
    while ends[high] <= key:
        low, high, stride = high, min(high + stride, len(ends) - 1), stride * 4
    while high - low > 1:
        middle = (low + high) >> 1
        above = ends[middle] > key
        low, high = (low if above else middle), (middle if above else high)
    return high


@kernel
def _adjacent(start: int, stop: int, begins: np.ndarray, ends: np.ndarray, table: np.ndarray) -> None:
    """At each offset, the first voxel that overlaps the node of the same size there."""
    keys, found = np.empty(27, np.int64), np.empty(27, np.uint64)
    for v in range(start, stop):
        size = ends[v] - begins[v]
        for k in range(27):
            keys[k] = step(begins[v], size, 0, k // 9 - 1) | step(begins[v], size, 1, k // 3 % 3 - 1)
            keys[k] |= step(begins[v], size, 2, k % 3 - 1)
        # The 27 searches go in step and without branches, so that the processor overlaps them.
        low = _first_above(ends, keys.min(), v)
        span = _first_above(ends, keys.max(), v) - low + 1
        found.fill(low)
        while span > 1:
            half = np.uint64(span >> 1)
            for k in range(27):
                found[k] += half * np.uint64(ends[found[k] + half - np.uint64(1)] <= keys[k])
            span -= span >> 1
        for k in range(27):
            table[v, k] = np.int64(found[k]) if begins[found[k]] < keys[k] + size else -1
