"""A job's points in Morton order, on a lattice of their own.

The order and the lattice follow from the points' positions relative to each other. So nothing that is computed from a
cloud depends on the order in which its points came, or on where they lie.
"""

import math
from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.morton import KEY_LEVELS, morton_key
from tile_segment.kernels import kernel, subroutine

# Positions are rounded to this many parts of a metre, which removes the float errors of map coordinates.
PARTS = 1e8
WIDEST = 1 << KEY_LEVELS - 2  # steps. The rest is room for the shift, and for the neighbours of a node
# Steps. Irrational at every level, so that points on a regular grid miss the borders of nodes.
SHIFT = np.sqrt([2.0, 3.0, 5.0]) % 1 * WIDEST
_SHORT_RUN = 32  # points with one key; more are sorted by a method whose time does not grow with their square


@dataclass(frozen=True)
class Cloud:
    xyz: np.ndarray  # (n, 3) float64, metres from `origin`
    keys: np.ndarray  # (n,) int64, rising
    order: np.ndarray  # (n,) each point's row in the array that was sorted
    origin: np.ndarray  # (3,) the least corner of the points
    extent: np.ndarray  # (3,) from there to the greatest
    step: float  # metres: the side of the smallest node

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """A row for each point, in the order in which they came."""
        out = np.empty_like(values)
        out[self.order] = values
        return out


def sort_points(xyz: np.ndarray, unit: float | None = None) -> Cloud:
    """The sides of the nodes are `unit` metres, or else one, times the powers of two."""
    xyz, unit = np.ascontiguousarray(xyz, np.float64), unit or 1.0
    origin, extent = _bounds(xyz) if len(xyz) else np.zeros((2, 3))
    step = unit * 2.0 ** math.ceil(math.log2(max(round(extent.max() * PARTS), 1) / PARTS / WIDEST / unit))
    keys = _keys(xyz, origin, step)
    order = np.argsort(keys)
    local, keys = _gather(xyz, origin, keys, order)
    return Cloud(local, keys, order, origin, extent, step)


@kernel
def _bounds(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x0, y0, z0 = x1, y1, z1 = xyz[0, 0], xyz[0, 1], xyz[0, 2]
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        x0, y0, z0, x1, y1, z1 = min(x0, x), min(y0, y), min(z0, z), max(x1, x), max(y1, y), max(z1, z)
    return np.array([x0, y0, z0]), np.array([x1 - x0, y1 - y0, z1 - z0])


@subroutine
def _local(value: float, origin: float) -> float:
    return np.rint((value - origin) * PARTS) * (1 / PARTS)


@kernel
def _keys(xyz: np.ndarray, origin: np.ndarray, step: float) -> np.ndarray:
    keys, gain = np.empty(len(xyz), np.int64), 1 / step
    for i in range(len(xyz)):
        keys[i] = morton_key(
            int(_local(xyz[i, 0], origin[0]) * gain + SHIFT[0]),
            int(_local(xyz[i, 1], origin[1]) * gain + SHIFT[1]),
            int(_local(xyz[i, 2], origin[2]) * gain + SHIFT[2]),
        )
    return keys


@kernel
def _gather(xyz: np.ndarray, origin: np.ndarray, keys: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points with one key are put in the order of their coordinates, in `order` too."""
    local, rising = np.empty_like(xyz), np.empty_like(keys)
    for i in range(len(xyz)):
        rising[i] = keys[order[i]]
        for axis in range(3):
            local[i, axis] = _local(xyz[order[i], axis], origin[axis])
    start = 0
    for stop in range(1, len(xyz) + 1):
        if stop == len(xyz) or rising[stop] != rising[start]:
            if stop - start > 1:
                _shell_sort(local, order, start, stop)
            start = stop
    return local, rising


@subroutine
def _shell_sort(xyz: np.ndarray, order: np.ndarray, start: int, stop: int) -> None:
    gap = stop - start
    while gap > 1:
        gap = gap * 5 // 11 if gap > _SHORT_RUN else 1
        for i in range(start + gap, stop):
            j, k = i, i - gap
            while k >= start and (xyz[j, 0], xyz[j, 1], xyz[j, 2]) < (xyz[k, 0], xyz[k, 1], xyz[k, 2]):
                for axis in range(3):
                    xyz[j, axis], xyz[k, axis] = xyz[k, axis], xyz[j, axis]
                order[j], order[k] = order[k], order[j]
                j, k = k, k - gap
