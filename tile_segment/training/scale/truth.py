"""The true scale of a simulated scan, at some of its points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tile_segment.geometry.cloud import sort_points
from tile_segment.geometry.morton import octree_nodes
from tile_segment.inference.scale.fields import LEAST_NOISE
from tile_segment.training.simulator import Scan
from tile_segment.training.simulator.surfaces import dot, unit

PROBED = 0.25  # of the points of a large scan
THINNINGS = (1, 6, 36, 216)  # neighbours are sought among every so-manyth point, to reach far with few of them
SOUGHT_NEIGHBOURS = 16
ACROSS = np.cos(np.radians(45))  # a neighbour further than this from the line's direction lies on another line
CHANGED = np.cos(np.radians(25))  # a surface has changed where its normal has turned this far
NEARBY, FAR_AROUND = 256, 4096  # points, at most, over which the noise and the unevenness are taken
WIDEST_CLEARANCE = 30  # spacings
FOLIAGE_CLEARANCE = 4  # spacings: foliage in coarser cells would pass for a smooth surface


@dataclass(frozen=True)
class TrueScale:
    rows: np.ndarray  # of the probed points
    logs: np.ndarray  # (p, 5) float32: of what `predict_scale` gives, in metres
    on_surface: np.ndarray  # bool


def true_scale(scan: Scan, random: np.random.Generator) -> TrueScale:
    sound = random.permutation(np.flatnonzero(~scan.stray))
    rows = np.sort(sound[: max(int(PROBED * len(sound)), 4000)])
    spacing, clearance, along = _surroundings(scan, sound, rows)
    on_surface = scan.instance[rows] >= 0
    widest = np.where(on_surface, WIDEST_CLEARANCE, FOLIAGE_CLEARANCE) * spacing
    clearance = np.minimum(clearance, _narrowness(scan)[scan.instance[rows]]).clip(spacing / 2, widest)
    noise, unevenness = _errors(scan)
    noise = np.maximum(np.maximum(noise[rows], scan.rounding / 12**0.5), LEAST_NOISE * spacing)
    logs = np.log(
        [spacing, noise, np.maximum(unevenness[rows], noise), clearance, along.clip(spacing / 100, spacing)]
    ).T
    return TrueScale(rows, logs.astype(np.float32), on_surface)


def _surroundings(scan: Scan, sound: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distances to the second point off the probe's line, the first on a changed surface, and the second of all."""
    here, spacing, clearance = scan.clean[rows], np.full(len(rows), np.inf), np.full(len(rows), np.inf)
    line, to_edge = None, np.inf
    for every in THINNINGS:
        some = np.sort(sound[::every])
        asked = np.flatnonzero(np.isinf(spacing) | np.isinf(clearance))
        if len(some) <= 2:
            break
        tree = KDTree(scan.clean[some], balanced_tree=False)
        distance, near = tree.query(here[asked], min(SOUGHT_NEIGHBOURS, len(some)))
        near, apart = some[near], distance > 1e-7
        way = unit(scan.clean[near] - here[asked, None])
        if line is None:
            line, nearest = way[asked, apart.argmax(1)], distance[:, -1] + 1e-6
            along = np.where(apart.cumsum(1) > 1, distance, np.inf).min(1)
        across = apart & (np.abs(dot(way, line[asked, None])) < ACROSS)
        spacing[asked] = np.minimum(spacing[asked], np.where(across.cumsum(1) > 1, distance, np.inf).min(1))
        own = rows[asked, None]
        turned = (dot(scan.normal[near], scan.normal[own]) < CHANGED) & (scan.instance[own] >= 0)
        changed = (scan.instance[near] != scan.instance[own]) | turned
        clearance[asked] = np.minimum(clearance[asked], np.where(changed, distance, np.inf).min(1))
        if every == 1 and (edge := np.isfinite(clearance) & changed.any(1) & ~turned.all(1)).any():
            # Thinning misses small faces, so the edges that all points show count too.
            to_edge = KDTree(here[edge], balanced_tree=False).query(here)[0] + nearest / 2
    return np.where(np.isinf(spacing), nearest, spacing), np.minimum(clearance, to_edge), along


def _narrowness(scan: Scan) -> np.ndarray:
    """The clearance that leaves each instance a few cells wide, even if nothing stands beside it. Foliage is last."""
    order = np.argsort(scan.instance, kind="stable")
    groups = np.split(scan.clean[order], np.searchsorted(scan.instance[order], np.arange(scan.instance.max() + 1)))[1:]
    variances = [np.linalg.eigvalsh(np.cov(xyz.T))[1] if len(xyz) > 1 else 0 for xyz in groups]
    return np.sqrt(np.abs([*variances, np.inf]))


def _errors(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """The scatter of each point's surroundings about their own mean error, and their rms error more widely."""
    cloud, height = sort_points(scan.clean), dot(scan.xyz - scan.clean, scan.normal)
    known = scan.instance >= 0

    def mean(values: np.ndarray, most: int) -> np.ndarray:
        first, _ = octree_nodes(cloud.keys, most)
        voxel = cloud.unsorted(np.repeat(np.arange(len(first) - 1), np.diff(first)))
        # Foliage, and a voxel with few points on a surface, lean on the whole scan's median.
        sums, counts = np.bincount(voxel, values * known), np.bincount(voxel, known)
        usual = np.median((sums / np.maximum(counts, 1))[counts >= counts.max() / 8])
        return np.where(counts >= 8, sums / np.maximum(counts, 1), usual)[voxel]

    by_surface = scan.instance + 1
    level = (np.bincount(by_surface, height) / np.maximum(np.bincount(by_surface), 1))[by_surface]
    offset = np.where(np.bincount(by_surface)[by_surface] > 30, level, 0)  # a shifted surface is still a flat one
    height = height - offset
    return np.sqrt(mean(np.square(height - mean(height, NEARBY)), NEARBY)), np.sqrt(mean(np.square(height), FAR_AROUND))
