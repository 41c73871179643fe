"""Pieces: the part of each region that lies in a job's core, in the few numbers that stitching needs."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.algebra import accumulate, along, dot, minus, vector
from tile_segment.geometry.union_find import group_rows, relabel, renumber
from tile_segment.kernels import kernel
from tile_segment.merge.job.regions import CellGraph, Regions
from tile_segment.primitives import PLANE
from tile_segment.shapes.fit import pick
from tile_segment.shapes.surface import AXIS, CENTRE, KIND, distance, is_fitted
from tile_segment.tiling.job import JobPoints

SAMPLES = 64  # kept of a flat piece, at the least; a curved one keeps four times as many
FITTING = 768  # kept of a larger piece, for a precise fit
THINNING = 32  # of a very large piece, or of what is on none, one cell in this many
RIM = 8  # the cells on a seam are those with one of this many nearest neighbours across it


@dataclass(frozen=True)
class Summaries:
    """A row for each piece. Positions are in voxels on the scene's lattice."""

    shape: np.ndarray  # (k, SHAPE_WIDTH)
    points: np.ndarray  # int64
    cells: np.ndarray  # int64
    squares: np.ndarray  # the sum of the points' squared distances to the shape
    area: np.ndarray
    middle: np.ndarray  # (k, 3), the mean of the points
    low: np.ndarray  # (k, 3)
    high: np.ndarray  # (k, 3)
    ends: np.ndarray  # (k, 6), the two points that lie furthest each way along the axis


@dataclass(frozen=True)
class Samples:
    piece: np.ndarray  # int32; -1: none
    xyz: np.ndarray  # (s, 3) float64, on the scene's lattice
    rest: np.ndarray  # (s, 6) float32, the other columns of a sample


@dataclass(frozen=True)
class Rim:
    """The cells along the core's border, on both sides. The job across the border has labelled them too."""

    place: np.ndarray  # int64, a hash of the voxel
    piece: np.ndarray  # int32
    owned: np.ndarray  # bool: in this job's core


@dataclass(frozen=True)
class Pieces:
    summaries: Summaries
    samples: Samples
    rim: Rim

    def __len__(self) -> int:
        return len(self.summaries.points)


def make_pieces(points: JobPoints, region: np.ndarray, graph: CellGraph, regions: Regions) -> tuple[np.ndarray, Pieces]:
    """The piece of each point, and the pieces. `region` is that of each point."""
    region = np.where(points.owns(points.xyz), region, np.int32(-1))
    owned = points.owns(graph.cells[:, :3])
    present = np.bincount(region + 1, minlength=len(regions.shapes) + 1)[1:] > 0
    numbers = renumber(present)
    piece, of_cell, shapes = relabel(region, numbers), relabel(regions.labels, numbers), regions.shapes[present]

    counts, sums = _sum_points(np.ascontiguousarray(points.xyz), piece, shapes)
    starts, rows = group_rows(np.where(owned, of_cell, np.int32(-1)), len(shapes))
    area = _areas(graph.cells, graph.neighbours, of_cell, starts, rows)
    shapes[:, CENTRE : CENTRE + 3] += points.corner
    middle, low, high, *ends = (sums[:, k : k + 3] + points.corner for k in range(1, 16, 3))
    summaries = Summaries(shapes, counts, np.diff(starts), sums[:, 0], area, middle, low, high, np.hstack(ends))

    # A piece that is a sliver of its region is still fitted well, from the region's cells in the halo.
    least = np.where(shapes[:, KIND] == PLANE, SAMPLES, 4 * SAMPLES)
    wanted = np.maximum((summaries.cells // 4).clip(least, FITTING), summaries.cells // THINNING)
    drawn = np.append(
        draw_rows(*group_rows(of_cell, len(shapes)), wanted), np.flatnonzero(owned & (of_cell < 0))[::THINNING]
    )
    samples = Samples(of_cell[drawn], graph.cells[drawn, :3] + points.corner, graph.cells[drawn, 3:].astype(np.float32))

    seam = np.flatnonzero(_on_seam(graph.neighbours, owned) & (of_cell >= 0))
    place = (graph.cells[seam, :3].astype(np.int64) + points.corner) @ np.array(
        [0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 1]
    )
    return piece, Pieces(summaries, samples, Rim(place, of_cell[seam], owned[seam]))


@kernel
def _sum_points(xyz: np.ndarray, piece: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's count, then its squares, mean, low, high and two ends. Integer sums ignore the points' order."""
    counts, sums = np.zeros(len(shapes), np.int64), np.zeros((len(shapes), 16))
    whole = np.zeros((len(shapes), 4), np.int64)
    for p in range(len(xyz)):
        g = piece[p]
        if g < 0:
            continue
        point, row, axis = vector(xyz[p], 0), sums[g], vector(shapes[g], AXIS)
        counts[g] += 1
        if is_fitted(shapes[g]):
            whole[g, 3] += int(min(distance(shapes[g], point)[0] ** 2, 1e3) * 2.0**30)
        for k in range(3):
            whole[g, k] += int(point[k] * 2.0**16)
            row[4 + k] = min(row[4 + k], point[k]) if counts[g] > 1 else point[k]
            row[7 + k] = max(row[7 + k], point[k])
        for end, way in ((10, -1.0), (13, 1.0)):
            lead = way * (dot(point, axis) - dot(vector(row, end), axis))
            if counts[g] == 1 or lead > 0 or (lead == 0 and point > vector(row, end)):
                row[end], row[end + 1], row[end + 2] = point
    for g in range(len(shapes)):
        sums[g, 0] = whole[g, 3] / 2.0**30
        for k in range(3):
            sums[g, 1 + k] = whole[g, k] / 2.0**16 / counts[g]
    return counts, sums


@kernel
def _areas(
    cells: np.ndarray, neighbours: np.ndarray, labels: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Points spread evenly over an area A have a covariance with sqrt(det) near A / 4 pi, also at a border."""
    areas, m = np.zeros(len(starts) - 1), np.empty((3, 3))
    for g in range(len(areas)):
        size = starts[g + 1] - starts[g]
        drawn = min(size, 64 + size // 16)
        for k in range(drawn):
            i = rows[starts[g] + pick(k, drawn, size)]
            m.fill(0.0)
            mean, count = (0.0, 0.0, 0.0), 1
            for j in neighbours[i]:
                if labels[j] == g:
                    edge = minus(vector(cells[j], 0), vector(cells[i], 0))
                    accumulate(m, edge, 1.0)
                    mean, count = along(mean, 1.0, edge), count + 1
            accumulate(m, mean, -1 / count)
            minors = (
                m[0, 0] * m[1, 1] + m[0, 0] * m[2, 2] + m[1, 1] * m[2, 2] - m[0, 1] ** 2 - m[0, 2] ** 2 - m[1, 2] ** 2
            )
            areas[g] += 4 * np.pi * np.sqrt(max(minors, 0.0)) / count**2 * size / drawn
    return areas


@kernel
def draw_rows(starts: np.ndarray, rows: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Up to `most[g]` evenly spread rows of each group."""
    drawn, count = np.empty(len(rows), np.int32), 0
    for g in range(len(most)):
        size = starts[g + 1] - starts[g]
        for k in range(min(size, most[g])):
            drawn[count] = rows[starts[g] + pick(k, min(size, most[g]), size)]
            count += 1
    return drawn[:count]


@kernel
def _on_seam(neighbours: np.ndarray, owned: np.ndarray) -> np.ndarray:
    seam = np.zeros(len(owned), np.bool_)
    for i in range(len(owned)):
        for j in neighbours[i, :RIM]:
            if owned[j] != owned[i]:
                seam[i] = seam[j] = True
    return seam
