"""The points of one job, as the array stages take them."""

from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel

EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])


@dataclass(frozen=True)
class JobPoints:
    """In metres, in the scene's frame. A box is (2, 3) and half-open."""

    xyz: np.ndarray  # (n, 3) float64, core and halo, in any order
    core: np.ndarray  # the box that this job labels
    corner: np.ndarray  # (3,) of its island


def whole_job(xyz: np.ndarray) -> JobPoints:
    """A small scan as one job."""
    return JobPoints(xyz, EVERYWHERE, np.zeros(3))


@kernel
def within(xyz: np.ndarray, box: np.ndarray) -> np.ndarray:
    inside = np.empty(len(xyz), np.bool_)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        inside[i] = (box[0, 0] <= x < box[1, 0]) & (box[0, 1] <= y < box[1, 1]) & (box[0, 2] <= z < box[1, 2])
    return inside
