"""Shares the points out among batches of bounded size: small instances whole, and a large one in cubic patches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel

BATCH_POINTS = 200_000
WHOLE_POINTS = 500_000  # the most in an instance that is not cut into patches
PATCH_SPACINGS = 512  # along a patch's side
PATCH_HALO = 1 / 16  # of the side
_ROW, _CUBE, _PLACE = 0, slice(1, 4), slice(4, 7)
_WIDTH = 7


@dataclass(frozen=True)
class Patch:
    row: int  # of its instance
    xyz: np.ndarray  # (n, 3)
    core: np.ndarray  # (n,) bool; the others are in the halo
    is_whole: bool


@dataclass(frozen=True)
class Batches:
    """A chunk is (7, n) int32: each point's row, its patch's cube, and the bits of its float32 place in the cube."""

    centre: np.ndarray  # (k, 3) of each instance's cube 0
    is_whole: np.ndarray  # (k,) bool
    first: np.ndarray  # (k,) each instance's first batch
    spread: np.ndarray  # (k,) and how many batches it has
    side: float
    cell: float  # one point is kept in each cell of this size

    @classmethod
    def plan(cls, points: np.ndarray, boxes: np.ndarray, spacing: float, tolerance: float) -> "Batches":
        is_whole = points <= WHOLE_POINTS
        first = (np.cumsum(points) - points) // BATCH_POINTS
        spread, cell = np.where(is_whole, 1, points // BATCH_POINTS), max(spacing, tolerance) / 3
        return cls(boxes.mean(axis=1), is_whole, first, spread, 3 * PATCH_SPACINGS * cell, cell)

    def __len__(self) -> int:
        return int((self.first + self.spread).max(initial=0))

    def share_out(self, xyz: np.ndarray, instance: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """A chunk for each batch that has some of these points, in rising order."""
        on_instance = np.flatnonzero(instance)
        rows = instance[on_instance].astype(np.int64) - 1
        place = xyz.take(on_instance, axis=0) - self.centre.take(rows, axis=0)
        point, cube = _cubes(place / self.side, self.is_whole[rows])
        rows = rows[point]
        batch = self.first[rows] + _mixed(cube, rows) % self.spread[rows]
        order = np.argsort(batch, kind="stable")
        chunk = np.empty((_WIDTH, len(order)), np.int32)
        cube = cube.take(order, axis=0)
        chunk[_ROW], chunk[_CUBE] = rows[order], cube.T
        chunk[_PLACE].view(np.float32)[:] = (place.take(point[order], axis=0) - cube * self.side).T
        starts = np.append(0, np.cumsum(np.bincount(batch)))
        for number in np.flatnonzero(np.diff(starts)).tolist():
            yield number, chunk[:, starts[number] : starts[number + 1]].copy()

    def patches(self, chunks: Iterable[np.ndarray]) -> Iterator[Patch]:
        """From all the chunks of a batch. They are thinned as they come, so that dense places take no more memory."""
        held, limit = [np.empty((_WIDTH, 0), np.int32)], 4 * WHOLE_POINTS
        for chunk in chunks:
            held.append(chunk.reshape(_WIDTH, -1))
            if sum(each.shape[1] for each in held) > limit:
                held = [self._thinned(np.hstack(held))]
                limit = max(limit, 2 * held[0].shape[1])
        points = self._thinned(np.hstack(held))
        points = points.take(np.lexsort(points[3::-1]), axis=1)
        for patch in np.split(points, np.flatnonzero(np.diff(points[:4]).any(axis=0)) + 1, axis=1):
            if patch.size:
                row, place = int(patch[_ROW, 0]), patch[_PLACE].view(np.float32)
                core = self.is_whole[row] | (np.abs(place) <= self.side / 2).all(axis=0)
                xyz = np.add(place.T, self.centre[row] + patch[_CUBE, 0] * self.side, order="C")
                yield Patch(row, xyz, core, bool(self.is_whole[row]))

    def _thinned(self, points: np.ndarray) -> np.ndarray:
        cells = np.floor(points[_PLACE].view(np.float32) / self.cell).astype(np.int64)
        keys = _mixed(cells.T, _mixed(points[_CUBE].T, points[_ROW]))
        return points.take(_first_of_each(keys), axis=1)


def _mixed(triples: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """A hash of each row, as a non-negative int64."""
    keys = seed.astype(np.uint64)
    for column in triples.T:
        keys = (keys * np.uint64(0x9E3779B97F4A7C15) + column.astype(np.uint64)) * np.uint64(0xBF58476D1CE4E5B9)
        keys ^= keys >> np.uint64(29)
    return (keys >> np.uint64(1)).view(np.int64)


@kernel
def _first_of_each(keys: np.ndarray) -> np.ndarray:
    """Where each distinct hash first occurs, in order."""
    slots, first, count = np.full(2 * len(keys) + 1, -1), np.empty(len(keys), np.int64), 0
    for i in range(len(keys)):
        at = keys[i] % len(slots)
        while slots[at] >= 0 and slots[at] != keys[i]:
            at = (at + 1) % len(slots)
        if slots[at] < 0:
            slots[at], first[count], count = keys[i], i, count + 1
    return first[:count]


@kernel
def _cubes(place: np.ndarray, is_whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point once for each unit cube that has it in its core or its halo: the point's number, and the cube."""
    point, cube = np.empty(8 * len(place), np.int64), np.empty((8 * len(place), 3), np.int32)
    low, high, count = np.zeros(3, np.int64), np.zeros(3, np.int64), 0
    for i in range(len(place)):
        for k in range(3):
            at = 0.0 if is_whole[i] else place[i, k]
            low[k], high[k] = np.floor(at + 0.5 - PATCH_HALO), np.floor(at + 0.5 + PATCH_HALO) + 1
        for x in range(low[0], high[0]):
            for y in range(low[1], high[1]):
                for z in range(low[2], high[2]):
                    point[count], cube[count, 0], cube[count, 1], cube[count, 2], count = i, x, y, z, count + 1
    return point[:count], cube[:count]
