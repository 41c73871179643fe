"""Pairs of regions that lie on one shape without touching, and the gap between them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from tile_segment.geometry.algebra import Vector, along, cross, dot, length, minus, put, unit, vector
from tile_segment.kernels import kernel, subroutine
from tile_segment.merge.join import within_reach
from tile_segment.primitives import FREE_FORM
from tile_segment.shapes.fit import Groups, draw
from tile_segment.shapes.guesses import spread_of
from tile_segment.shapes.surface import KIND, NORMAL, REACH, distance, is_fitted

NEAREST = 4096  # samples of a region that are searched for its closest point
QUERY = 4096  # regions at a time


@dataclass(frozen=True)
class Outlines:
    """A row for each region, in voxels."""

    middle: np.ndarray  # (k, 3), the sample nearest to the centroid
    normal: np.ndarray  # (k, 3), there
    heading: np.ndarray  # (k, 3), the direction in which it is longest
    length: np.ndarray
    width: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True)
class Gaps:
    """A row for each pair, in voxels. The first region is the larger."""

    first: np.ndarray
    second: np.ndarray
    middle: np.ndarray  # (p, 3), halfway across
    normal: np.ndarray  # (p, 3), of the first region's shape there
    span: np.ndarray
    reach: np.ndarray  # the distance to a cell's neighbours, on the sparser side
    miss: np.ndarray  # the mean distance of the second region from that shape


def outline(groups: Groups, shapes: np.ndarray, cells: np.ndarray) -> Outlines:
    rows = _outline(groups.pool, groups.starts, groups.rows, shapes)
    return Outlines(rows[:, :3], rows[:, 3:6], rows[:, 6:9], rows[:, 9], rows[:, 10], cells)


def find_gaps(groups: Groups, shapes: np.ndarray, outlines: Outlines) -> Gaps:
    """Every region that the shape of a larger one nearby might explain."""
    tree, cells, found = cKDTree(outlines.middle), outlines.cells, [np.empty((0, 11))]
    seekers = np.flatnonzero(shapes[:, KIND] != FREE_FORM)
    for some in np.array_split(seekers, 1 + len(seekers) // QUERY):
        near = tree.query_ball_point(outlines.middle[some], 3 * outlines.length[some], return_sorted=True)
        first = np.repeat(some, [len(rows) for rows in near])
        second = np.concatenate([[], *near]).astype(np.int64)
        smaller = (cells[second] < cells[first]) | ((cells[second] == cells[first]) & (second > first))
        found.append(
            _measure(groups.pool, groups.starts, groups.rows, shapes, outlines.middle, first[smaller], second[smaller])
        )
    rows = np.concatenate(found)
    return Gaps(rows[:, 0].astype(np.int64), rows[:, 1].astype(np.int64), rows[:, 2:5], rows[:, 5:8], *rows[:, 8:].T)


@subroutine
def _nearest(sample: np.ndarray, point: Vector) -> np.ndarray:
    best, least = 0, np.inf
    for k in range(len(sample)):
        offset = minus(vector(sample[k], 0), point)
        if dot(offset, offset) < least:
            best, least = k, dot(offset, offset)
    return sample[best]


@kernel
def _outline(pool: np.ndarray, starts: np.ndarray, rows: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    out = np.zeros((len(shapes), 11))
    for g in range(len(shapes)):
        sample = draw(pool, rows[starts[g] : starts[g + 1]], 128)
        if not len(sample):
            continue
        centroid, thinnest, longest = spread_of(sample)
        central = _nearest(sample, centroid)
        put(out[g], 0, vector(central, 0))
        put(out[g], 3, distance(shapes[g], vector(central, 0))[1] if is_fitted(shapes[g]) else vector(central, NORMAL))
        put(out[g], 6, longest)
        for column, way in ((9, longest), (10, cross(thinnest, longest))):
            for row in sample:
                out[g, column] += 12 * dot(minus(vector(row, 0), centroid), way) ** 2 / len(sample)
            out[g, column] = np.sqrt(out[g, column])
    return out


@kernel
def _measure(
    pool: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    shapes: np.ndarray,
    middles: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> np.ndarray:
    out, count = np.empty((len(first), 11)), 0
    loaded, one, few = -1, draw(pool, rows[:0], 0), draw(pool, rows[:0], 0)
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        if a != loaded:
            few = draw(pool, rows[starts[a] : starts[a + 1]], 8)
            loaded, one = a, draw(pool, rows[starts[a] : starts[a + 1]], NEAREST)
        others = rows[starts[b] : starts[b + 1]]
        if not len(others) or not within_reach(shapes[a], few, draw(pool, others, 8)):
            continue
        two = draw(pool, others, NEAREST)
        facing = vector(_nearest(one, vector(middles[b], 0)), 0)
        there = _nearest(two, facing)
        here = _nearest(one, vector(there, 0))
        # The gap is probed opposite the smaller region's middle, and not at a corner where it happens to be narrowest.
        span = length(minus(vector(there, 0), vector(here, 0)))
        middle = along(facing, 0.5 * span, unit(minus(vector(middles[b], 0), facing)))
        residual, normal = distance(shapes[a], middle)
        out[count, 0], out[count, 1], out[count, 8], out[count, 9] = a, b, span, max(here[REACH], there[REACH])
        out[count, 10] = 0.0
        for row in two[:: 1 + len(two) // 32]:
            out[count, 10] += abs(distance(shapes[a], vector(row, 0))[0]) / len(two[:: 1 + len(two) // 32])
        put(out[count], 2, along(middle, -residual, normal))
        put(out[count], 5, normal)
        count += 1
    return out[:count]
