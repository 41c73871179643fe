"""Blobs: any sets of patches, described by their moments. Area weighs them, so the density of points has no say."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.algebra import principal_axes, put, times, vector
from tile_segment.geometry.union_find import label_count
from tile_segment.kernels import kernel
from tile_segment.objects.patches import Patches

GRAIN = 0.005  # the variance that even a single point is given


@dataclass(frozen=True)
class Blobs:
    xyz: np.ndarray  # (m, 3) float64
    covariance: np.ndarray  # (m, 3, 3) float64
    area: np.ndarray
    bottom: np.ndarray  # the least z
    top: np.ndarray
    extents: np.ndarray  # (m, 3) standard deviations along the principal axes, the least first
    normal: np.ndarray  # (m, 3) of either sign, and shorter than 1 where the blob is not flat
    upright: np.ndarray  # |z| of the longest axis

    def __len__(self) -> int:
        return len(self.area)

    @classmethod
    def of(cls, patches: Patches) -> "Blobs":
        covariance = patches.covariance.reshape(-1, 3, 3).astype(np.float64)
        extents, normal, upright = _axes(covariance)
        z = patches.xyz[:, 2]
        area = 12 * extents[:, 1] * extents[:, 2]
        return cls(
            patches.xyz, covariance, area, z + patches.low[:, 2], z + patches.high[:, 2], extents, normal, upright
        )

    def pooled(self, group: np.ndarray) -> "Blobs":
        """A blob for each group. Groups are numbered densely from 0."""
        count = label_count(group)
        moments = _pool(self.xyz, self.covariance, self.area, self.bottom, self.top, group.astype(np.int32), count)
        return Blobs(*moments, *_axes(moments[1]))  # type: ignore[call-arg]

    def shares(self, group: np.ndarray) -> np.ndarray:
        """Each blob's part of its group's area."""
        return (self.area / np.bincount(group, self.area)[group]).astype(np.float32)

    def outline(self, size: float = 1.0) -> np.ndarray:
        """(m, 8) inputs for a network: size and attitude, whatever the heading."""
        lengths = np.column_stack([self.extents, (self.top - self.bottom) / 3 + 0.07, np.sqrt(self.area) / 3]) / size
        return np.column_stack(
            [np.log(lengths) / 2 + 0.5, abs(self.normal[:, 2]), np.hypot(*self.normal[:, :2].T), self.upright]
        )


@kernel
def _axes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, matrix = len(covariance), np.empty((3, 3))
    extents, normal, upright = np.empty((count, 3)), np.empty((count, 3)), np.empty(count)
    for i in range(count):
        for a in range(3):
            put(matrix[a], 0, vector(covariance[i, a], 0))
        thinnest, longest = principal_axes(matrix)  # which leaves the variances on the diagonal
        x, y, z = max(matrix[0, 0], 0) + GRAIN, max(matrix[1, 1], 0) + GRAIN, max(matrix[2, 2], 0) + GRAIN
        least, middle, most = min(x, y, z), max(min(x, y), min(max(x, y), z)), max(x, y, z)
        put(extents[i], 0, (np.sqrt(least), np.sqrt(middle), np.sqrt(most)))
        put(normal[i], 0, times(thinnest, np.sqrt(1 - least / middle)))
        upright[i] = abs(longest[2]) * (most > GRAIN)
    return extents, normal, upright


@kernel
def _pool(
    xyz: np.ndarray,
    covariance: np.ndarray,
    area: np.ndarray,
    bottom: np.ndarray,
    top: np.ndarray,
    group: np.ndarray,
    count: int,
) -> tuple[np.ndarray, ...]:
    means, spreads, areas = np.zeros((count, 3)), np.zeros((count, 3, 3)), np.zeros(count)
    bottoms, tops = np.full(count, np.inf), np.full(count, -np.inf)
    for i, g in enumerate(group):
        areas[g] += area[i]
        bottoms[g], tops[g] = min(bottoms[g], bottom[i]), max(tops[g], top[i])
    for i, g in enumerate(group):
        for a in range(3):
            means[g, a] += xyz[i, a] * area[i] / areas[g]
    for i, g in enumerate(group):
        for a in range(3):
            for b in range(3):
                apart = (xyz[i, a] - means[g, a]) * (xyz[i, b] - means[g, b])
                spreads[g, a, b] += (covariance[i, a, b] + apart) * area[i] / areas[g]
    return means, spreads, areas, bottoms, tops
