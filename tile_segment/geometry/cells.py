"""Cells: octree nodes of many sizes, each standing for the points in it. The network sees these, and not the points."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tile_segment.geometry.algebra import put, times
from tile_segment.geometry.arrays import Array
from tile_segment.geometry.cloud import Cloud
from tile_segment.geometry.morton import KEY_LEVELS, morton_key
from tile_segment.geometry.spreads import flattest, spread_of_rows
from tile_segment.kernels import inline, kernel, subroutine

PLANAR_POINTS = 5  # with fewer, a cell's thickness says nothing
SCALE_STEPS = 16  # in a doubling
# For each grandchild of a node, in Morton order, the bits of those that touch it.
_GRANDCHILDREN = np.array(sorted(np.ndindex(4, 4, 4), key=lambda place: morton_key(*place)))
_AROUND = (np.abs(_GRANDCHILDREN[:, None] - _GRANDCHILDREN).max(axis=2) <= 1) @ (1 << np.arange(64, dtype=np.int64))


class Fields(NamedTuple):
    """The scale of a place, in metres."""

    spacing: Array  # between the points; across the scan lines, if there are any
    noise: Array  # the rms distance of points from their surface nearby: range noise, rounding and terraces
    unevenness: Array  # the same over a wide surrounding, where ripples and built imperfections add to it


@dataclass(frozen=True)
class Layout:
    """How a cloud is cut into cells. A cell's points are consecutive."""

    points: np.ndarray  # (m,) int32
    level: np.ndarray  # (m,) uint8: its side is 2^level steps
    scale: np.ndarray  # (m, 3) int16: SCALE_STEPS x log2 of the Fields

    @property
    def starts(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.points, dtype=np.int64))

    @property
    def fields(self) -> Fields:
        return Fields(*np.exp2(self.scale.T * np.float32(1 / SCALE_STEPS)))


class Traits(NamedTuple):
    """What is known of a cell before its neighbours are. All but the last are lengths."""

    size: Array  # the side of its node
    spacing: Array  # the next three are those of `Fields`
    noise: Array
    unevenness: Array
    thickness: Array  # the rms distance of its points from their plane
    points: Array


TRAIT_WIDTH = len(Traits._fields)


@dataclass(frozen=True)
class Cells:
    """In Morton order. Lengths are in steps of the cloud."""

    xyz: Array  # (m, 3) float32, the mean of the points
    keys: Array  # (m,) int64, the Morton key of the first point
    traits: Array  # (m, TRAIT_WIDTH) float32


@kernel
def cut_octree(
    keys: np.ndarray, first: np.ndarray, wanted: np.ndarray, coarse: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's first point (then the end), and its level: its side is 2^level steps.

    The points from `first[v]` to `first[v + 1]` fill an octree node, and want the level `wanted[v]`.
    A cell is the largest node that is no larger than any of its points wants.
    From the level `coarse[v]` on, which is at least 2, it must also hold no gap.
    """
    starts, levels = np.empty(len(keys) + 1, np.int64), np.empty(len(keys), np.uint8)
    count = v = i = 0
    while i < len(keys):
        while first[v + 1] <= i:
            v += 1
        level = min(wanted[v], KEY_LEVELS - 1)
        while i and level and keys[i] >> 3 * level == keys[i - 1] >> 3 * level:  # that node has been divided already
            level -= 1
        u = v + 1
        while u < len(wanted) and keys[first[u]] >> 3 * level == keys[i] >> 3 * level:
            if wanted[u] < level:
                level -= 1
            else:
                u += 1
        end = _end_of_node(keys, i, level)
        while level >= coarse[v] and _holds_gap(keys[i:end], level):
            level -= 1
            end = _end_of_node(keys, i, level)
        starts[count], levels[count] = i, level
        count, i = count + 1, end
    starts[count] = len(keys)
    return starts[: count + 1].copy(), levels[:count].copy()


@inline
def _end_of_node(keys: np.ndarray, start: int, level: int) -> int:
    end = start + 1
    while end < len(keys) and keys[end] >> 3 * level == keys[start] >> 3 * level:
        end += 1
    return end


@subroutine
def _holds_gap(keys: np.ndarray, level: int) -> bool:
    """Whether the occupied ones of a node's 64 grandchildren fall apart. They are the bits of one integer."""
    held, shift = 0, 3 * (level - 2)
    for key in keys:
        held |= 1 << (key >> shift & 63)
    reached, before = held & -held, 0
    while reached != before and reached != held:
        before = reached
        for bit in range(64):
            reached |= _AROUND[bit] & held & -(reached >> bit & 1)
    return reached != held


def make_cells(cloud: Cloud, layout: Layout) -> Cells:
    starts = layout.starts
    xyz, thickness = _average(cloud.xyz, starts, 1 / cloud.step)
    spacing, noise, unevenness = (field / cloud.step for field in layout.fields)
    traits = Traits(np.exp2(layout.level, dtype=np.float32), spacing, noise, unevenness, thickness, layout.points)
    return Cells(xyz, cloud.keys[starts[:-1]], np.stack(traits, axis=1, dtype=np.float32))


@kernel
def _average(xyz: np.ndarray, starts: np.ndarray, gain: float) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean and thickness, times `gain`."""
    means, thickness = np.empty((len(starts) - 1, 3), np.float32), np.zeros(len(starts) - 1, np.float32)
    for c in range(len(means)):
        mean, covariance = spread_of_rows(xyz, starts[c], starts[c + 1])
        put(means[c], 0, times(mean, gain))
        count = starts[c + 1] - starts[c]
        if count >= PLANAR_POINTS:
            thickness[c] = np.sqrt(flattest(covariance)[0][0] * count / (count - 3)) * gain
    return means, thickness
