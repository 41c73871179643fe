"""Cells: the means of the points in voxels."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.arrays import Array
from tile_segment.geometry.morton import morton_keys
from tile_segment.kernels import kernel

FRACTION = 1 << 16  # positions within a voxel are summed as integers, so that point order has no say


@dataclass(frozen=True)
class Cells:
    """The mean of the points in each occupied voxel, in Morton order."""

    xyz: Array  # (m, 3) float32, in voxels
    keys: Array  # (m,) int64 Morton keys
    of_point: Array  # (n,) int32


def make_cells(xyz: np.ndarray) -> Cells:
    """Average points, given in voxels, into cells."""
    xyz = np.ascontiguousarray(xyz, np.float64)
    keys = morton_keys(xyz)
    return Cells(*_average(xyz, keys, np.argsort(keys)))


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
