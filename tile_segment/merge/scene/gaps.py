"""Pairs of regions that lie on one shape without touching, and the gap between them."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.algebra import Vector, along, cross, dot, length, minus, put, unit, vector
from tile_segment.geometry.boxes import STACK, BoxTree, box_tree, points_within
from tile_segment.kernels import kernel, subroutine
from tile_segment.merge.join import could_join, within_reach
from tile_segment.shapes.fit import Groups, draw
from tile_segment.shapes.guesses import spread_of
from tile_segment.shapes.surface import NORMAL, REACH, distance, is_fitted

NEAREST = 4096  # samples of a region that are searched for its closest point
SOUGHT = 3.0  # of its length: how far from its middle a region looks for others
SLACK = 1.3  # see `join_explained`
CANDIDATES = 12  # larger regions that a region is tried against: those with the narrowest gaps


@dataclass(frozen=True)
class Outlines:
    """A row for each region, in metres."""

    middle: np.ndarray  # (k, 3), the sample nearest to the centroid
    normal: np.ndarray  # (k, 3), there
    heading: np.ndarray  # (k, 3), the direction in which it is longest
    length: np.ndarray
    width: np.ndarray
    points: np.ndarray


@dataclass(frozen=True)
class Gaps:
    """A row for each pair, in metres. The first region is the larger."""

    first: np.ndarray
    second: np.ndarray
    middle: np.ndarray  # (p, 3), halfway across
    normal: np.ndarray  # (p, 3), of the first region's shape there
    here: np.ndarray  # (p, 3), where the first region comes closest to the second
    there: np.ndarray  # (p, 3), and the second to the first
    span: np.ndarray
    reach: np.ndarray  # the distance to a cell's neighbours, on the sparser side
    miss: np.ndarray  # the mean distance of the second region from that shape


def outline(groups: Groups, shapes: np.ndarray, points: np.ndarray) -> Outlines:
    rows = _outline(groups.pool, groups.starts, groups.rows, shapes)
    return Outlines(rows[:, :3], rows[:, 3:6], rows[:, 6:9], rows[:, 9], rows[:, 10], points)


def find_gaps(groups: Groups, shapes: np.ndarray, outlines: Outlines) -> Gaps:
    """Every region that the shape of a larger one nearby explains."""
    pool, middles = (groups.pool, groups.starts, groups.rows), np.ascontiguousarray(outlines.middle)
    first, second = _pairs(*pool, shapes, box_tree(middles), middles, SOUGHT * outlines.length, outlines.points)
    rows = _measure(*pool, shapes, middles, first, second)
    order = np.lexsort((first, rows[:, 6], second))
    order = order[np.arange(len(order)) - np.searchsorted(second[order], second[order]) < CANDIDATES]
    order = order[could_join(*pool, shapes, first[order], second[order], SLACK)]
    middle, normal, (span, reach, miss), here, there = np.split(rows[order].T, 5)
    return Gaps(
        first[order],
        second[order],
        *(np.ascontiguousarray(each.T) for each in (middle, normal, here, there)),
        span,
        reach,
        miss,
    )


@subroutine
def _nearest(pool: np.ndarray, rows: np.ndarray, point: Vector) -> np.ndarray:
    best, least = 0, np.inf
    for k in rows[:: 1 + len(rows) // NEAREST]:
        offset = minus(vector(pool[k], 0), point)
        if dot(offset, offset) < least:
            best, least = k, dot(offset, offset)
    return pool[best]


@kernel
def _outline(pool: np.ndarray, starts: np.ndarray, rows: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    out = np.zeros((len(shapes), 11))
    for g in range(len(shapes)):
        sample = draw(pool, rows[starts[g] : starts[g + 1]], 128)
        if not len(sample):
            continue
        centroid, thinnest, longest = spread_of(sample)
        central = _nearest(pool, rows[starts[g] : starts[g + 1]], centroid)
        put(out[g], 0, vector(central, 0))
        put(out[g], 3, distance(shapes[g], vector(central, 0))[1] if is_fitted(shapes[g]) else vector(central, NORMAL))
        put(out[g], 6, longest)
        for column, way in ((9, longest), (10, cross(thinnest, longest))):
            for row in sample:
                out[g, column] += 12 * dot(minus(vector(row, 0), centroid), way) ** 2 / len(sample)
            out[g, column] = np.sqrt(out[g, column])
    return out


@kernel
def _pairs(
    pool: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    shapes: np.ndarray,
    tree: BoxTree,
    middles: np.ndarray,
    reach: np.ndarray,
    points: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    near, stack = np.empty(len(shapes), np.int64), np.empty(STACK, np.int64)
    first, second = [0][:0], [0][:0]
    for a in range(len(shapes)):
        own = rows[starts[a] : starts[a + 1]]
        if is_fitted(shapes[a]) and len(own):
            for b in near[: points_within(tree, vector(middles[a], 0), reach[a], stack, near)]:
                other = rows[starts[b] : starts[b + 1]]
                if (points[b], a) < (points[a], b) and len(other) and within_reach(shapes[a], pool, own, other):
                    first.append(a)
                    second.append(b)
    return np.array(first), np.array(second)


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
    """For each pair: the middle, the normal, the span, reach and miss, and the two closest points."""
    out = np.empty((len(first), 15))
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        one, two = rows[starts[a] : starts[a + 1]], rows[starts[b] : starts[b + 1]]
        facing = vector(_nearest(pool, one, vector(middles[b], 0)), 0)
        there = _nearest(pool, two, facing)
        here = _nearest(pool, one, vector(there, 0))
        # The gap is probed opposite the smaller region's middle, and not at a corner where it happens to be narrowest.
        span = length(minus(vector(there, 0), vector(here, 0)))
        middle = along(facing, 0.5 * span, unit(minus(vector(middles[b], 0), facing)))
        residual, normal = distance(shapes[a], middle)
        some, miss = two[:: 1 + len(two) // 32], 0.0
        for row in some:
            miss += abs(distance(shapes[a], vector(pool[row], 0))[0]) / len(some)
        put(out[pair], 0, along(middle, -residual, normal))
        put(out[pair], 3, normal)
        put(out[pair], 6, (span, max(here[REACH], there[REACH]), miss))
        put(out[pair], 9, vector(here, 0))
        put(out[pair], 12, vector(there, 0))
    return out
