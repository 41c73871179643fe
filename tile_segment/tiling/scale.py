"""A scene's point spacing and noise, and the voxel size that follows from them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

PROBES = 3000
NEIGHBOURHOODS = (20, 80, 320, 1280)  # points; a larger one is tried when a smaller one is all noise
QUIET = 0.15  # noise is read at this quantile of the probes, below foliage and creases


@dataclass(frozen=True)
class Scale:
    """All in metres."""

    spacing: float  # the median side of the square that one point covers
    noise: float  # the standard deviation across the quietest surfaces
    voxel: float


def estimate_scale(patches: list[np.ndarray], voxel: float | None = None) -> Scale:
    """Measure (n, 3) patches of a scene, each at full density. Point order and duplicates have no say."""
    distinct = [_distinct(patch) for patch in patches]
    trees = [cKDTree(xyz, balanced_tree=False) for xyz in distinct if len(xyz) >= NEIGHBOURHOODS[0]]
    if not trees:
        return Scale(1.0, 0.0, voxel or 1.0)
    radius, noise = _measure(trees, NEIGHBOURHOODS[0])
    spacing = radius * (np.pi / (NEIGHBOURHOODS[0] - 1)) ** 0.5
    for count in NEIGHBOURHOODS[1:] if noise > 0.2 * radius else ():
        if trees := [tree for tree in trees if tree.n >= count]:
            wide_radius, wide_noise = _measure(trees, count)
            if wide_noise < 0.15 * wide_radius:  # foliage fails this at every size
                noise = wide_noise
                break
    # Exact points gain nothing from averaging, and would lose their sharp edges by it.
    derived = max(min(12 * noise, 0.9 * spacing), 0.25 * spacing, 2.5 * noise)
    return Scale(_rounded(spacing), _rounded(noise), voxel or _rounded(derived))


def _distinct(xyz: np.ndarray) -> np.ndarray:
    xyz = xyz[np.lexsort(xyz.T)]
    return xyz[np.diff(xyz, axis=0, prepend=np.nan).any(axis=1)]


def _measure(trees: list[cKDTree], count: int) -> tuple[float, float]:
    """The median radius of neighbourhoods of `count` points, and the noise about a curved patch through them."""
    probes = max(4, PROBES * NEIGHBOURHOODS[0] // count // len(trees))
    around = [tree.data[tree.query(tree.data[:: max(1, tree.n // probes)], count)[1]] for tree in trees]
    local = np.concatenate(around)
    radius = np.linalg.norm(local[:, -1] - local[:, 0], axis=1)
    local = (local - local.mean(axis=1, keepdims=True)) / radius[:, None, None]
    height, u, v = (local @ np.linalg.eigh(local.mT @ local)[1]).transpose(2, 0, 1)
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=2)
    fitted = terms @ np.linalg.solve(terms.mT @ terms + 1e-9 * np.eye(6), terms.mT @ height[..., None])
    freedom = count - 6
    noise = radius * np.sqrt(np.square(height - fitted[..., 0]).sum(axis=1) / freedom)
    bias = 1 - 1.1 / np.sqrt(2 * freedom)  # of this quantile of a chi distribution
    return float(np.median(radius)), float(np.quantile(noise, QUIET) / bias)


def _rounded(length: float) -> float:
    """To two digits, so that the rounding of a file's coordinates seldom changes the lattice."""
    return float(f"{length:.2g}")
