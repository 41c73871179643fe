"""The points of one job, as the array stages take them."""

from dataclasses import dataclass

import numpy as np

MAX_JOB_VOXELS = 1 << 16  # the widest job, halo included: float32 then resolves 1/256 of a voxel
ALIGNMENT = 1 << 10  # of a job's corner, so that all jobs build the same octree nodes up to this size


@dataclass(frozen=True)
class JobPoints:
    """Lengths are in voxels. Adding `corner` to a position gives its place on the scene's lattice."""

    xyz: np.ndarray  # (n, 3) float64 in [0, MAX_JOB_VOXELS), core and halo, in any order
    corner: np.ndarray  # (3,) int64
    core: np.ndarray  # (2, 3) int64, from `corner`: the half-open box that this job labels

    def owns(self, xyz: np.ndarray) -> np.ndarray:
        """Which of these positions lie in the core."""
        inside = np.ones(len(xyz), bool)
        for column, low, high in zip(xyz.T, *self.core, strict=True):
            inside &= (column >= low) & (column < high)
        return inside


def whole_job(xyz: np.ndarray, voxel: float) -> JobPoints:
    """A small scan, in metres, as one job."""
    return JobPoints((xyz - xyz.min(axis=0)) / voxel, np.zeros(3, np.int64), np.array([[0] * 3, [MAX_JOB_VOXELS] * 3]))
