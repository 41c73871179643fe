"""The points of one job, as the array stages take them."""

from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import inline, kernel

EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])


@dataclass(frozen=True)
class JobPoints:
    """In metres, in the scene's frame. A box is (2, 3) and half-open."""

    xyz: np.ndarray  # (n, 3) float64, core and halo, in any order
    core: np.ndarray  # the box that this job labels
    district: np.ndarray  # (k, 2, 3): the cores of the jobs that it is first stitched to, and its own
    corner: np.ndarray  # (3,) of its island


def whole_job(xyz: np.ndarray) -> JobPoints:
    """A small scan as one job."""
    return JobPoints(xyz, EVERYWHERE, EVERYWHERE[None], np.zeros(3))


@inline
def _holds(box: np.ndarray, x: float, y: float, z: float) -> bool:
    return (box[0, 0] <= x < box[1, 0]) & (box[0, 1] <= y < box[1, 1]) & (box[0, 2] <= z < box[1, 2])


@kernel
def within(xyz: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which positions lie in any of the (k, 2, 3) boxes."""
    inside = np.zeros(len(xyz), np.bool_)
    for box in boxes:
        for i in range(len(xyz)):
            inside[i] |= _holds(box, xyz[i, 0], xyz[i, 1], xyz[i, 2])
    return inside
