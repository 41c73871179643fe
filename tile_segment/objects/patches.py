"""Patches: the points of one surface within one coarse voxel. The object network sees these, and not the points.

Lengths in this package are in patch sizes.
"""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.morton import morton_key
from tile_segment.kernels import kernel
from tile_segment.primitives import FREE_FORM, PLANE

FEW = 12  # points: a voxel of two or four times the size that holds no more is not divided
WIDE = 1500  # the area of a surface whose interior is not divided either
LOOSE_SHARE = 0.8  # nor is a voxel with more than this share of its points on no surface, as in foliage
WIDEST_PATCH = 4
STEPS = 1024  # positions within a patch size are summed as integers, so that point order has no say


@dataclass(frozen=True)
class Patches:
    xyz: np.ndarray  # (m, 3) float64, the mean of the points
    covariance: np.ndarray  # (m, 9) float32
    low: np.ndarray  # (m, 3) float32, from `xyz`
    high: np.ndarray
    points: np.ndarray  # int64
    instance: np.ndarray  # int64; 0 is none
    primitive: np.ndarray  # uint8

    def __len__(self) -> int:
        return len(self.points)


def patch_size(spacing: float, area: float) -> float:
    """In metres, from the points' spacing and the area of all surfaces.

    A dense scan of a street needs no finer patches than a sparse one, or a car would outgrow the network's reach.
    """
    return float(f"{max(min(4.2 * spacing, 0.06 + 3 * spacing), min(area**0.5 / 400, 0.12)):.2g}")


def make_patches(
    xyz: np.ndarray, instance: np.ndarray, primitives: np.ndarray, areas: np.ndarray
) -> tuple[Patches, np.ndarray]:
    """The patches, and each point's. `primitives` and `areas` have a row for each instance, from instance 1."""
    corner = np.floor(xyz.min(axis=0) / WIDEST_PATCH) * WIDEST_PATCH if len(xyz) else np.zeros(3)
    steps, keys = _quantise(np.ascontiguousarray(xyz), corner)
    wide = np.append(False, np.isin(primitives, (PLANE, FREE_FORM)) & (areas > WIDE))
    of_point, origins, owner = _divide(keys, np.argsort(keys), steps, instance.astype(np.int64), wide)
    points, sums, squares, low, high = _sum(steps, of_point, origins)
    mean = sums / points[:, None]
    covariance = (squares / points[:, None, None] - mean[:, :, None] * mean[:, None]).reshape(-1, 9) / STEPS**2
    relative = (covariance, (low - mean) / STEPS, (high - mean) / STEPS)
    patches = Patches(
        (origins + mean) / STEPS + corner,
        *(values.astype(np.float32) for values in relative),
        points=points,  # type: ignore[misc]
        instance=owner,
        primitive=np.append(0, primitives).astype(np.uint8)[owner],
    )
    return patches, of_point


@kernel
def _quantise(xyz: np.ndarray, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps, keys = np.empty((len(xyz), 3), np.int32), np.zeros(len(xyz), np.int64)
    for p in range(len(xyz)):
        for axis in range(3):
            steps[p, axis] = int((xyz[p, axis] - corner[axis]) * STEPS)
        keys[p] = morton_key(steps[p, 0] // STEPS, steps[p, 1] // STEPS, steps[p, 2] // STEPS)
    return steps, keys


@kernel
def _divide(
    keys: np.ndarray, order: np.ndarray, steps: np.ndarray, instance: np.ndarray, wide: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's patch, and the corner of each patch's voxel and its instance."""
    n, keys, owners = len(keys), keys[order], instance[order]
    of_point, origins, owner = np.empty(n, np.int32), np.empty((n, 3), np.int32), np.empty(n, np.int64)
    count = start = 0
    while start < n:
        for level in (2, 1, 0):
            if start and keys[start - 1] >> 3 * level == keys[start] >> 3 * level:
                continue  # this voxel has been divided already
            stop, pure, loose = start, True, 0
            while stop < n and keys[stop] >> 3 * level == keys[start] >> 3 * level:
                pure &= owners[stop] == owners[start]
                loose += owners[stop] == 0
                stop += 1
            if (
                level == 0
                or stop - start <= FEW
                or (pure and wide[owners[start]])
                or loose > LOOSE_SHARE * (stop - start)
            ):
                break
        present = owners[start : start + 1] if pure else np.unique(owners[start:stop])
        for at in range(start, stop):
            of_point[order[at]] = count + np.searchsorted(present, owners[at])
        for each in present:
            owner[count] = each
            for axis in range(3):
                origins[count, axis] = steps[order[start], axis] & -(STEPS << level)
            count += 1
        start = stop
    return of_point, origins[:count], owner[:count].copy()


@kernel
def _sum(steps: np.ndarray, of_point: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, ...]:
    m = len(origins)
    points, sums, squares = np.zeros(m, np.int64), np.zeros((m, 3), np.int64), np.zeros((m, 3, 3), np.int64)
    low, high = np.full((m, 3), WIDEST_PATCH * STEPS), np.zeros((m, 3), np.int64)
    for p in range(len(steps)):
        g = of_point[p]
        points[g] += 1
        for a in range(3):
            offset = np.int64(steps[p, a] - origins[g, a])
            sums[g, a] += offset
            low[g, a], high[g, a] = min(low[g, a], offset), max(high[g, a], offset)
            for b in range(3):
                squares[g, a, b] += offset * (steps[p, b] - origins[g, b])
    return points, sums, squares, low, high
