"""Free-form surfaces: cut into pieces that are each a height over a plane, and those thinned to a few triangles."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import cKDTree

from tile_segment.shapes.model.corners import close_corners
from tile_segment.shapes.model.cover import Cover
from tile_segment.shapes.model.delaunay import triangulate, z_order
from tile_segment.shapes.model.edges import straighten
from tile_segment.shapes.model.faces import Faces
from tile_segment.shapes.model.rings import SPACING, Rings

STEEP = 3.0  # spacings of height within one triangle: it joins two layers, or the surface turns away
MOST_STEEP = 0.02  # the share of such triangles in a piece
FEWEST_POINTS = 60  # in a piece that is cut again
OVERLAP = 3.0  # spacings
MOST_ROUNDS = 40


def mesh_free_form(row: int, xyz: np.ndarray, core: np.ndarray, tolerance: float) -> Iterator[Faces]:
    """Faces over the points in the `core`. The others only let neighbouring pieces overlap."""
    if core.sum() < 3:
        return
    centre = xyz[core].mean(axis=0)
    axes = np.linalg.eigh(np.cov(xyz[core].T))[1].T[::-1]
    axes[2] = np.cross(axes[0], axes[1])
    local = (xyz - centre) @ axes.T
    order = z_order(local[:, :2])
    xyz, local, core = xyz[order], local[order], core[order]
    cover = Cover.of(local[:, :2], tolerance)
    kept = np.flatnonzero(cover.covered)
    kept = kept[core[cover.mesh.triangles[kept].T].any(axis=0)]
    corners = cover.mesh.triangles[kept].T.copy()
    is_steep = np.ptp(local[corners, 2], axis=0) > STEEP * cover.spacing[corners[0]]
    if is_steep.sum() > MOST_STEEP * len(kept):
        if core.sum() > FEWEST_POINTS:
            for side in (local[:, 0], -local[:, 0]):
                near = side < 2 * OVERLAP * cover.spacing
                yield from mesh_free_form(row, xyz[near], (core & (side < 0))[near], tolerance)
            return
        kept, corners = kept[~is_steep], corners[:, ~is_steep]
    covered = np.zeros_like(cover.covered)
    covered[kept] = True
    region = close_corners(straighten(replace(cover, covered=covered).rings())).region()
    if not region.is_empty:
        vertices, triangles = _thin(_smoothed(local, corners), region, tolerance)
        yield Faces(row, vertices @ axes + centre, triangles)


def _smoothed(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Each point that is one of the `corners` (3, t), moved to the mean of its triangles, which halves the noise."""
    uses = np.bincount(corners.ravel(), minlength=len(points))
    sums = [np.bincount(corners.ravel(), np.tile(axis[corners].mean(axis=0), 3), len(points)) for axis in points.T]
    return np.column_stack(sums)[uses > 0] / uses[uses > 0, None]


def _thin(points: np.ndarray, region: shapely.Geometry, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """From the region's corners on, each triangle and each side of the region takes the point that it misses most."""
    shapely.prepare(region)
    border, following, chosen = _border(Rings.of(region), points)
    points = points[shapely.contains_xy(region, points[:, 0], points[:, 1])]
    taken = np.zeros(len(points), bool)
    for _ in range(MOST_ROUNDS):
        posts = np.flatnonzero(chosen)
        vertices = np.concatenate([border[posts], points[taken]])
        mesh = triangulate(vertices[:, :2])
        triangle, height = mesh.interpolate(vertices[:, 2], points[:, :2])
        inner = _worst(triangle, np.where(taken, 0, np.abs(height - points[:, 2])), tolerance)
        outer = _border_misses(border[:, 2], following, posts, mesh.triangles, tolerance)
        if not len(inner) and not len(outer):
            break
        taken[inner], chosen[outer] = True, True
    triangles = mesh.triangles[(mesh.triangles < len(vertices)).all(axis=1)]
    a, b, c = vertices[triangles.T, :2]
    (du, dv), (eu, ev) = (b - a).T, (c - a).T
    is_sliver = du * ev - dv * eu < 8 * mesh.step * (np.hypot(du, dv) + np.hypot(eu, ev))  # three posts in a line
    return vertices, triangles[shapely.contains_xy(region, *((a + b + c) / 3).T) & ~is_sliver]


def _border(rings: Rings, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places (n, 3) all along the rings, the next corner after each, and which places are corners."""
    start, way = rings.rows[:, :2], rings.rows[rings.following, :2] - rings.rows[:, :2]
    counts = np.ceil(np.linalg.norm(way, axis=1) / rings.rows[:, SPACING]).clip(1).astype(np.int64)
    side, first = np.repeat(np.arange(len(start)), counts), np.cumsum(counts) - counts
    share = (np.arange(len(side)) - first[side]) / counts[side]
    uv = start[side] + share[:, None] * way[side]
    nearest = cKDTree(points[:, :2], balanced_tree=False, compact_nodes=False).query(uv)[1]
    return np.column_stack([uv, points[nearest, 2]]), first[rings.following][side], share == 0


def _border_misses(
    heights: np.ndarray, following: np.ndarray, posts: np.ndarray, triangles: np.ndarray, tolerance: float
) -> np.ndarray:
    """The places to add between the posts: where the height is missed, or the triangles cross the border."""
    spans = np.diff(posts, append=len(heights))
    after = np.arange(1, len(posts) + 1) % len(posts)
    after = np.where(following[posts] == following[posts[after]], after, np.searchsorted(posts, following[posts]))
    span = np.repeat(np.arange(len(posts)), spans)
    share = (np.arange(len(heights)) - posts[span]) / spans[span]
    misses = np.abs(heights - heights[posts[span]] * (1 - share) - heights[posts[after[span]]] * share)
    sides = triangles.astype(np.int64) << 32 | np.roll(triangles, -1, axis=1)
    is_crossed = ~np.isin(np.arange(len(posts)) << 32 | after, sides) & (spans > 1)
    return np.append(_worst(span, misses, tolerance), (posts + spans // 2)[is_crossed])


def _worst(group: np.ndarray, misses: np.ndarray, tolerance: float) -> np.ndarray:
    """The member of each group that misses most, if by more than the tolerance."""
    rows = np.flatnonzero(misses > tolerance)
    most = np.zeros(group.max(initial=0) + 1)
    np.maximum.at(most, group[rows], misses[rows])
    rows = rows[misses[rows] == most[group[rows]]]
    return rows[np.unique(group[rows], return_index=True)[1]]
