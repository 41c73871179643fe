"""Free-form surfaces: cut into pieces that are each a height over a plane, and those thinned to a few triangles."""

from collections.abc import Iterator

import numpy as np
import shapely
from scipy.spatial import cKDTree

from tile_segment.meshing.corners import close_corners
from tile_segment.meshing.cover import Cover
from tile_segment.meshing.delaunay import triangulate, z_order
from tile_segment.meshing.edges import straighten
from tile_segment.meshing.faces import Faces
from tile_segment.meshing.rings import SPACING, Rings

STEEP = 3.0  # spacings of height within one triangle: it joins two layers, or the surface turns away
MOST_STEEP = 0.04  # the share of such triangles in a piece
LAYERED = 0.7  # where triangles rise by this much of a piece's thickness, its layers are parted and not its ends
FEWEST_POINTS = 100  # in a piece that is cut again
OVERLAP = 2.0  # spacings
ALONG_BORDER = 2.0  # times the tolerance, as the heights there are those of the nearest points
MOST_ROUNDS = 40


def mesh_free_form(row: int, xyz: np.ndarray, core: np.ndarray, tolerance: float, usual: float) -> Iterator[Faces]:
    """Faces over the points in the `core`. The others only let neighbouring pieces overlap.

    Where the points lie wider apart than the `usual` spacing, the tolerance grows with their spacing.
    """
    if core.sum() < 3:
        return
    centre, axes = xyz[core].mean(axis=0), np.linalg.eigh(np.cov(xyz[core].T))[1].T[::-1]
    axes[2] = np.cross(axes[0], axes[1])
    local = (xyz - centre) @ axes.T
    order = z_order(local[:, :2])
    xyz, local, core = xyz.take(order, axis=0), local.take(order, axis=0), core[order]
    cover = Cover.of(local[:, :2], tolerance).touching(core)
    corners = cover.mesh.triangles[cover.covered].T.copy()
    rise = np.ptp(local[:, 2].take(corners), axis=0)
    is_steep = rise > STEEP * cover.spacing[corners[0]]
    if is_steep.sum() > MOST_STEEP * len(is_steep) and core.sum() > FEWEST_POINTS:
        across = local[:, 2 if rise.mean() > LAYERED * local[:, 2].std() else 0]
        for side in (across, -across):
            near = side < OVERLAP * cover.spacing
            yield from mesh_free_form(row, xyz[near], (core & (side < 0))[near], tolerance, usual)
        return
    # On a slope, a miss in height is a smaller miss across the surface.
    allowed = np.hypot(tolerance * np.maximum(cover.spacing[corners[0]] / max(usual, tolerance), 1), 0.7 * rise)
    points = _smoothed([*(axis.take(corners).mean(axis=0) for axis in local.T), allowed], corners, is_steep)
    region = close_corners(straighten(cover.rings(), tolerance)).region()
    if len(points) and not region.is_empty:
        vertices, triangles = _thin(points, region)
        yield Faces(row, vertices @ axes + centre, triangles)


def _smoothed(columns: list[np.ndarray], corners: np.ndarray, is_steep: np.ndarray) -> np.ndarray:
    """For the `corners` (3, t), the means of their triangles' values, which halves the noise. Spikes are left out."""
    uses = np.bincount(corners.ravel())
    sums = [np.bincount(corners.ravel(), np.tile(column, 3)) for column in columns]
    uses[corners[:, is_steep]] = 0
    return np.column_stack(sums)[uses > 0] / uses[uses > 0, None]


def _thin(points: np.ndarray, region: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """From the region's corners on, each triangle and each side of the region takes the point that it misses most.

    The points are (n, 4): a place, its height, and by how much that may be missed.
    """
    shapely.prepare(region)
    border, following, chosen = _border(Rings.of(region), points)
    points = points[shapely.contains_xy(region, points[:, 0], points[:, 1])]
    taken = np.zeros(len(points), bool)
    for _ in range(MOST_ROUNDS):
        posts = np.flatnonzero(chosen)
        vertices = np.concatenate([border[posts], points[taken]])
        mesh = triangulate(vertices[:, :2])
        triangle, height = mesh.interpolate(vertices[:, 2], points[:, :2])
        inner = _worst(triangle, np.where(taken, 0, np.abs(height - points[:, 2]) / points[:, 3]))
        outer = _border_misses(border[:, 2], border[:, 3], following, posts, mesh.triangles)
        if not len(inner) and not len(outer):
            break
        taken[inner], chosen[outer] = True, True
    triangles = mesh.triangles[(mesh.triangles < len(vertices)).all(axis=1)]
    a, b, c = vertices[triangles.T, :2]
    (du, dv), (eu, ev) = (b - a).T, (c - a).T
    is_sliver = du * ev - dv * eu < 8 * mesh.step * (np.hypot(du, dv) + np.hypot(eu, ev))  # three posts in a line
    return vertices[:, :3], triangles[shapely.contains_xy(region, *((a + b + c) / 3).T) & ~is_sliver]


def _border(rings: Rings, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places (n, 4) all along the rings, the next corner after each, and which places are corners."""
    start, way = rings.rows[:, :2], rings.rows[rings.following, :2] - rings.rows[:, :2]
    counts = np.ceil(np.linalg.norm(way, axis=1) / rings.rows[:, SPACING]).clip(1).astype(np.int64)
    side, first = np.repeat(np.arange(len(start)), counts), np.cumsum(counts) - counts
    share = (np.arange(len(side)) - first[side]) / counts[side]
    uv = start[side] + share[:, None] * way[side]
    nearest = cKDTree(points[:, :2], balanced_tree=False, compact_nodes=False).query(uv)[1]
    return np.column_stack([uv, points[nearest, 2:] * [1, ALONG_BORDER]]), first[rings.following][side], share == 0


def _border_misses(
    heights: np.ndarray, allowed: np.ndarray, following: np.ndarray, posts: np.ndarray, triangles: np.ndarray
) -> np.ndarray:
    """The places to add between the posts: where the height is missed, or the triangles cross the border."""
    spans = np.diff(posts, append=len(heights))
    after = np.arange(1, len(posts) + 1) % len(posts)
    after = np.where(following[posts] == following[posts[after]], after, np.searchsorted(posts, following[posts]))
    span = np.repeat(np.arange(len(posts)), spans)
    share = (np.arange(len(heights)) - posts[span]) / spans[span]
    misses = np.abs(heights - heights[posts[span]] * (1 - share) - heights[posts[after[span]]] * share)
    is_crossed = spans > 1
    start, end = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    is_crossed[start[end == np.append(after, -1).take(start, mode="clip")]] = False
    return np.append(_worst(span, misses / allowed), (posts + spans // 2)[is_crossed])


def _worst(group: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """The member of each group that misses most, if by more than 1."""
    rows = np.flatnonzero(misses > 1)
    most = np.zeros(group.max(initial=0) + 1)
    np.maximum.at(most, group[rows], misses[rows])
    rows = rows[misses[rows] == most[group[rows]]]
    return rows[np.unique(group[rows], return_index=True)[1]]
