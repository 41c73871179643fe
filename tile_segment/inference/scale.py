"""A scene's point spacing and noise, and the voxel size that follows from them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from tile_segment.geometry.lanes import WIDTH
from tile_segment.geometry.planes import PLANE_WIDTH, ROUGHNESS
from tile_segment.inference.cpu.edges import local_planes

PROBES = 3000
NEIGHBOURHOODS = (20, 80, 320, 1280, 2560)  # points; a larger one is tried when a smaller one is all noise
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
    radius, noise = _measure(_neighbourhoods(trees, NEIGHBOURHOODS[0]))
    if noise > 0.05 * radius:
        noise = min(noise, _sharp_noise(_neighbourhoods(trees, min(160, *(tree.n for tree in trees)), 1000)))
    spacing = radius * (np.pi / (NEIGHBOURHOODS[0] - 1)) ** 0.5
    for count in NEIGHBOURHOODS[1:] if noise > 0.22 * radius else ():
        if trees := [tree for tree in trees if tree.n >= count]:
            wide_radius, wide_noise = _measure(_neighbourhoods(trees, count))
            if wide_noise < 0.15 * wide_radius:  # foliage fails this at every size
                noise = wide_noise
                break
    # Exact points gain nothing from averaging, and would lose their sharp edges by it.
    derived = max(min(12 * noise, 0.85 * spacing), 0.25 * spacing, 2.5 * noise)
    return Scale(_rounded(spacing), _rounded(noise), voxel or _rounded(derived))


def _distinct(xyz: np.ndarray) -> np.ndarray:
    xyz = xyz[np.lexsort(xyz.T)]
    return xyz[np.diff(xyz, axis=0, prepend=np.nan).any(axis=1)]


def _neighbourhoods(trees: list[cKDTree], count: int, least: int = 0) -> np.ndarray:
    """(probes, count, 3): the points nearest to each probe, from the probe."""
    probes = max(4, max(least, PROBES * NEIGHBOURHOODS[0] // count) // len(trees))
    around = np.concatenate([tree.data[tree.query(tree.data[:: max(1, tree.n // probes)], count)[1]] for tree in trees])
    return around - around[:, :1]


def _sharp_noise(around: np.ndarray) -> float:
    """The noise about the plane that suits each probe best. The two faces of a thin wall do not pass for noise here."""
    probes, scale = len(around), np.linalg.norm(around[:, WIDTH], axis=1)
    ends = (around[:, 1 : WIDTH + 1] / scale[:, None, None]).reshape(-1, 3)
    xyz = np.concatenate([np.zeros((probes, 3)), ends]).astype(np.float32)
    smooth, sharp = np.empty((2, probes, PLANE_WIDTH), np.float32)
    local_planes(0, probes, xyz, np.arange(probes, len(xyz), dtype=np.int32).reshape(-1, WIDTH), smooth, sharp)
    # The sheet that a scanner sweeps is a perfect plane too, but it stands across the surface.
    centred = around - around.mean(axis=1, keepdims=True)
    along = np.abs((np.linalg.eigh(centred.mT @ centred)[1][..., 0] * sharp[:, :3]).sum(axis=1)) > 0.9
    noise = 2.2 * sharp[along, ROUGHNESS] * scale[along]  # Gaussian noise reads this much too low
    return float(np.quantile(noise, QUIET)) if along.mean() > 0.1 else np.inf


def _measure(local: np.ndarray) -> tuple[float, float]:
    """The median radius of the neighbourhoods, and the noise about a curved patch through each."""
    radius = np.linalg.norm(local[:, -1], axis=1)
    local = (local - local.mean(axis=1, keepdims=True)) / radius[:, None, None]
    extents, axes = np.linalg.eigh(local.mT @ local)
    height, u, v = (local @ axes).transpose(2, 0, 1)
    breadth = extents[:, 1] / extents[:, 2]
    broad = breadth >= min(0.2, np.quantile(breadth, 0.8))  # a single scan line hides its noise in its own plane
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=2)
    fitted = terms @ np.linalg.solve(terms.mT @ terms + 1e-9 * np.eye(6), terms.mT @ height[..., None])
    freedom = local.shape[1] - 6
    noise = radius * np.sqrt(np.square(height - fitted[..., 0]).sum(axis=1) / freedom)
    bias = 1 - 1.1 / np.sqrt(2 * freedom)  # of this quantile of a chi distribution
    return float(np.median(radius)), float(np.quantile(noise[broad], QUIET) / bias)


def _rounded(length: float) -> float:
    """To two digits, so that the rounding of a file's coordinates seldom changes the lattice."""
    return float(f"{length:.2g}")
