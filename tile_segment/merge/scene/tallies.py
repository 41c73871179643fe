"""Every point against the final shape of its instance, a part of the scene at a time. Lengths are in metres."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.algebra import dot, minus, vector
from tile_segment.kernels import kernel
from tile_segment.shapes.surface import distance, read_shape


@dataclass(frozen=True)
class Tally:
    """A row for each instance that has some of the points."""

    row: np.ndarray  # its id less one
    squares: np.ndarray  # the sum of their squared distances from its shape
    lowest: np.ndarray  # along its axis, from its centre
    highest: np.ndarray

    @classmethod
    def of(cls, shapes: np.ndarray, instance: np.ndarray, xyz: np.ndarray) -> "Tally":
        row, sums = _tally(shapes, instance, xyz)
        return cls(row, *sums.T)

    @classmethod
    def total(cls, parts: Iterable["Tally"], count: int) -> "Tally":
        """With a row for each of `count` instances."""
        squares, lowest, highest = np.zeros(count), np.full(count, np.inf), np.full(count, -np.inf)
        for part in parts:
            squares[part.row] += part.squares
            lowest[part.row] = np.minimum(lowest[part.row], part.lowest)
            highest[part.row] = np.maximum(highest[part.row], part.highest)
        return cls(np.arange(count), squares, lowest, highest)


@kernel
def _tally(shapes: np.ndarray, instance: np.ndarray, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    room = min(len(shapes), len(xyz))
    slot, rows, sums, count, p = np.zeros(len(shapes), np.int32), np.empty(room, np.int64), np.empty((room, 3)), 0, 0
    while p < len(xyz):
        row = np.int64(instance[p]) - 1
        if row < 0:
            p += 1
            continue
        if not slot[row]:
            rows[count], slot[row], count = row, count + 1, count + 1
            sums[count - 1, 0], sums[count - 1, 1], sums[count - 1, 2] = 0.0, np.inf, -np.inf
        shape, at = read_shape(shapes[row]), slot[row] - 1
        squares, lowest, highest = vector(sums[at])
        while p < len(xyz) and instance[p] == row + 1:
            height = dot(minus(vector(xyz[p]), shape.centre), shape.axis)
            squares += distance(shape, vector(xyz[p]))[0] ** 2
            lowest, highest, p = min(lowest, height), max(highest, height), p + 1
        sums[at, 0], sums[at, 1], sums[at, 2] = squares, lowest, highest
    return rows[:count], sums[:count]
