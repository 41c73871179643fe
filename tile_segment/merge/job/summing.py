"""From a job's labelled points to its pieces."""

import numpy as np

from tile_segment.geometry.algebra import along, put, times, vector
from tile_segment.geometry.cloud import PARTS, Cloud
from tile_segment.geometry.union_find import group_rows, relabel, renumber
from tile_segment.kernels import kernel
from tile_segment.merge.job.areas import areas
from tile_segment.merge.job.contexts import Contexts
from tile_segment.merge.job.graph import CellGraph
from tile_segment.merge.job.regions import Regions
from tile_segment.merge.pieces import Pieces, Rim, Samples, Summaries
from tile_segment.primitives import PLANE
from tile_segment.shapes.samples import draw_rows
from tile_segment.tiling.job import JobPoints, within

SAMPLES = 64  # kept of a flat piece, at the least; a curved one keeps four times as many
FITTING = 768  # kept of a larger piece, for a precise fit
THINNING = 16  # of a very large piece, or of what is on none, one witness in this many
RIM = 2.0  # spacings: the points on a seam are those this close to it
_PLACES = ("middle", "low", "high")
_SUMS = np.dtype([("points", "i8"), *((name, "f8", 3) for name in _PLACES)])
_HASH = np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])


def make_pieces(
    points: JobPoints, cloud: Cloud, region: np.ndarray, graph: CellGraph, regions: Regions, context: Contexts
) -> tuple[np.ndarray, Pieces]:
    """The piece of each point, and the pieces. `region` is that of each point. Both are in the cloud's order."""
    owned = within(points.xyz, points.core).take(cloud.order)
    sums = _sum_points(cloud.xyz, region, owned, len(regions.shapes))
    present = sums["points"] > 0
    numbers, shapes, sums = renumber(present), regions.shapes[present], sums[present]
    piece, of_cell, counts = relabel(region, numbers), relabel(regions.labels, numbers), sums["points"]

    starts, rows = group_rows(of_cell, len(shapes))
    area = areas(cloud.xyz, piece, owned, graph.starts, graph.cells, graph.neighbours, graph.spacing, starts, rows)
    origin = np.rint((cloud.origin - points.corner) * PARTS) / PARTS
    shapes["centre"] += origin
    middle, low, high = (sums[name] + origin for name in _PLACES)
    heir = relabel(context.heir[present], numbers)
    onward = np.where(heir < 0, 0, heir - np.arange(len(heir)))
    summaries = Summaries(shapes, counts, np.ones_like(counts), area, middle, low, high, context.sums[present], onward)

    # A piece that is a sliver of its region is still fitted well, from the region's points in the halo.
    of_witness, is_own = piece[graph.witness_point], owned[graph.witness_point]
    held = np.bincount(of_witness[is_own] + 1, minlength=len(shapes) + 1)[1:]
    least = np.where(shapes["kind"] == PLANE, SAMPLES, 4 * SAMPLES)
    wanted = np.maximum((counts // 4).clip(least, FITTING), held // THINNING)
    loose = np.flatnonzero(is_own & (of_witness < 0))[::THINNING]
    drawn = np.append(draw_rows(*group_rows(of_witness, len(shapes)), wanted), loose)
    samples = Samples(of_witness[drawn], graph.witnesses.take(drawn))
    samples.pool["xyz"] += origin
    return piece, Pieces(summaries, samples, _rim(points, cloud, graph, piece, owned))


def _rim(points: JobPoints, cloud: Cloud, graph: CellGraph, piece: np.ndarray, owned: np.ndarray) -> Rim:
    """Two jobs cut a seam into different cells, so they meet on its points."""
    core = points.core - cloud.origin
    has_halo = np.array([core[0] > 0, core[1] <= cloud.extent])
    seam = _near_faces(cloud.xyz, graph.starts, RIM * graph.spacing, piece, np.where(has_halo, core, np.inf))
    return Rim(_hash(points.xyz[cloud.order[seam]]), piece[seam], owned[seam])


def _hash(xyz: np.ndarray) -> np.ndarray:
    bits = xyz.view(np.int64)
    return (bits ^ bits >> 29) @ _HASH


@kernel
def _near_faces(
    xyz: np.ndarray, starts: np.ndarray, reach: np.ndarray, piece: np.ndarray, faces: np.ndarray
) -> np.ndarray:
    """The points on a piece that lie within their cell's `reach` of a face's plane."""
    rows, count = np.empty(len(xyz), np.int32), 0
    for side in range(2):
        for axis in range(3):
            for c in range(len(reach) if np.isfinite(faces[side, axis]) else 0):
                for p in range(starts[c], starts[c + 1]):
                    if abs(xyz[p, axis] - faces[side, axis]) < reach[c] and piece[p] >= 0 and count < len(xyz):
                        rows[count], count = p, count + 1
    return rows[:count].copy()


@kernel
def _sum_points(xyz: np.ndarray, region: np.ndarray, owned: np.ndarray, count: int) -> np.ndarray:
    """The _SUMS of each region's points in the core. They come in runs of one region, which are summed in registers."""
    sums, p = np.zeros(count, _SUMS), 0
    while p < len(xyz):
        g = region[p]
        if g < 0 or not owned[p]:
            p += 1
            continue
        out, total, start = sums[g], (0.0, 0.0, 0.0), p
        low, high = (vector(out.low), vector(out.high)) if out.points else (vector(xyz[p]), vector(xyz[p]))
        while p < len(xyz) and region[p] == g and owned[p]:
            point, p = vector(xyz[p]), p + 1
            total = along(total, 1.0, point)
            low = min(low[0], point[0]), min(low[1], point[1]), min(low[2], point[2])
            high = max(high[0], point[0]), max(high[1], point[1]), max(high[2], point[2])
        out.points += p - start
        put(out.low, 0, low)
        put(out.high, 0, high)
        put(out.middle, 0, along(vector(out.middle), 1.0, total))
    for g in range(len(sums)):
        put(sums[g].middle, 0, times(vector(sums[g].middle), 1 / max(sums[g].points, 1)))
    return sums
