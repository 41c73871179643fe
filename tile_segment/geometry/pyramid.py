"""The pyramid of voxels that a U-Net works on."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.arrays import Array
from tile_segment.geometry.morton import octree_nodes, step
from tile_segment.kernels import inline, kernel, spread

VOXEL_CELLS = (8, 32, 128)  # the most cells in a voxel, at each level of the U-Net


@dataclass(frozen=True)
class Level:
    """One level of the U-Net. Its voxels are the largest octree nodes that hold few enough cells.

    So a voxel is small near the scanner and large far from it, and the network sees much the same in both places.
    """

    parent: Array  # int32: the voxel of each row of the level below (of each cell, at the first level)
    table: Array  # (v, 27) int32: the voxel at each offset, x slowest; -1 where there is none


def make_pyramid(keys: np.ndarray, threads: int = 1) -> list[Level]:
    levels, below = [], np.arange(len(keys))
    for most in VOXEL_CELLS:
        first, size = octree_nodes(keys, most)
        levels.append(make_level(keys, first, size, below, threads))
        below = first[:-1]
    return levels


def make_level(keys: np.ndarray, first: np.ndarray, size: np.ndarray, below: np.ndarray, threads: int = 1) -> Level:
    """From what `octree_nodes` gave, and the first key of each row of the level below."""
    table = np.empty((len(size), 27), np.int32)
    begins, beyond = keys[first[:-1]] & -size, 1 << 62
    spread(_adjacent, len(size), threads, np.append(begins, beyond), np.append(begins + size, beyond), table)
    return Level(np.repeat(np.arange(len(size), dtype=np.int32), np.diff(np.searchsorted(below, first))), table)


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
