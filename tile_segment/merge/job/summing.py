"""From a job's labelled points to its pieces."""

import numpy as np

from tile_segment.geometry.algebra import dot, put, vector
from tile_segment.geometry.cloud import Cloud
from tile_segment.geometry.union_find import group_rows, relabel, renumber
from tile_segment.kernels import kernel
from tile_segment.merge.job.areas import areas
from tile_segment.merge.job.graph import CellGraph
from tile_segment.merge.job.regions import Regions
from tile_segment.merge.pieces import Pieces, Rim, Samples, Summaries
from tile_segment.primitives import PLANE
from tile_segment.shapes.fit import draw_rows
from tile_segment.shapes.surface import AXIS, CENTRE, KIND, distance, is_fitted
from tile_segment.tiling.job import JobPoints, within

SAMPLES = 64  # kept of a flat piece, at the least; a curved one keeps four times as many
FITTING = 768  # kept of a larger piece, for a precise fit
THINNING = 16  # of a very large piece, or of what is on none, one witness in this many
RIM = 2.0  # spacings: the points on a seam are those this close to it
_HASH = np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])


def make_pieces(
    points: JobPoints, cloud: Cloud, region: np.ndarray, graph: CellGraph, regions: Regions
) -> tuple[np.ndarray, Pieces]:
    """The piece of each point, and the pieces. `region` is that of each point. Both are in the cloud's order."""
    owned = within(points.xyz, points.core[None]).take(cloud.order)
    counts, sums = _sum_points(cloud.xyz, region, owned, regions.shapes)
    numbers, shapes, sums = renumber(counts > 0), regions.shapes[counts > 0], sums[counts > 0]
    piece, of_cell, counts = relabel(region, numbers), relabel(regions.labels, numbers), counts[counts > 0]

    starts, rows = group_rows(of_cell, len(shapes))
    area = areas(cloud.xyz, piece, owned, graph.starts, graph.cells, graph.neighbours, graph.spacing, starts, rows)
    shapes[:, CENTRE : CENTRE + 3] += cloud.origin
    middle, low, high, *ends = (sums[:, k : k + 3] + cloud.origin for k in range(1, 16, 3))
    summaries = Summaries(shapes, counts, sums[:, 0], area, middle, low, high, np.hstack(ends))

    # A piece that is a sliver of its region is still fitted well, from the region's points in the halo.
    of_witness, is_own = piece[graph.witness_point], owned[graph.witness_point]
    held = np.bincount(of_witness[is_own] + 1, minlength=len(shapes) + 1)[1:]
    least = np.where(shapes[:, KIND] == PLANE, SAMPLES, 4 * SAMPLES)
    wanted = np.maximum((counts // 4).clip(least, FITTING), held // THINNING)
    loose = np.flatnonzero(is_own & (of_witness < 0))[::THINNING]
    drawn = np.append(draw_rows(*group_rows(of_witness, len(shapes)), wanted), loose)
    kept = graph.witnesses[drawn]
    samples = Samples(of_witness[drawn], kept[:, :3] + cloud.origin, kept[:, 3:].astype(np.float32))
    return piece, Pieces(summaries, samples, _rim(points, cloud, graph, piece, owned))


def _rim(points: JobPoints, cloud: Cloud, graph: CellGraph, piece: np.ndarray, owned: np.ndarray) -> Rim:
    """Two jobs cut a seam into different cells, so they meet on its points."""
    core = points.core - cloud.origin
    has_halo = np.array([core[0] > 0, core[1] <= cloud.extent])
    seam, across = _near_faces(cloud.xyz, graph.starts, RIM * graph.spacing, piece, np.where(has_halo, core, np.inf))
    xyz = points.xyz[cloud.order[seam]]
    outer = ~within(np.where(owned[seam, None], across + cloud.origin, xyz), points.district)
    return Rim(_hash(xyz), piece[seam], owned[seam], outer)


def _hash(xyz: np.ndarray) -> np.ndarray:
    bits = xyz.view(np.int64)
    return (bits ^ bits >> 29) @ _HASH


@kernel
def _near_faces(
    xyz: np.ndarray, starts: np.ndarray, reach: np.ndarray, piece: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The points on a piece that lie within their cell's `reach` of a face's plane, and their mirror images in it."""
    rows, images, count = np.empty(len(xyz), np.int32), np.empty((len(xyz), 3)), 0
    for side in range(2):
        for axis in range(3):
            for c in range(len(reach) if np.isfinite(faces[side, axis]) else 0):
                for p in range(starts[c], starts[c + 1]):
                    if abs(xyz[p, axis] - faces[side, axis]) < reach[c] and piece[p] >= 0 and count < len(xyz):
                        put(images[count], 0, vector(xyz[p], 0))
                        images[count, axis] = 2 * faces[side, axis] - xyz[p, axis]
                        rows[count], count = p, count + 1
    return rows[:count].copy(), images[:count].copy()


@kernel
def _sum_points(
    xyz: np.ndarray, region: np.ndarray, owned: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's count in the core, then its squares, mean, low, high and two ends."""
    counts, sums = np.zeros(len(shapes), np.int64), np.zeros((len(shapes), 16))
    heights = np.empty((len(shapes), 2))
    for p in range(len(xyz)):
        g = region[p]
        if g < 0 or not owned[p]:
            continue
        point, row, is_first = vector(xyz[p], 0), sums[g], counts[g] == 0
        counts[g] += 1
        if is_fitted(shapes[g]):
            row[0] += distance(shapes[g], point)[0] ** 2
        for k in range(3):
            row[1 + k] += point[k]
            row[4 + k], row[7 + k] = point[k] if is_first else min(row[4 + k], point[k]), max(row[7 + k], point[k])
        height = dot(point, vector(shapes[g], AXIS))
        if is_first or height < heights[g, 0]:
            heights[g, 0] = height
            put(row, 10, point)
        if is_first or height > heights[g, 1]:
            heights[g, 1] = height
            put(row, 13, point)
    for g in range(len(shapes)):
        for k in range(3):
            sums[g, 1 + k] /= max(counts[g], 1)
    return counts, sums
