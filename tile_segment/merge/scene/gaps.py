"""Pairs of regions that lie on one shape without touching, and the gap between them. Lengths are in metres."""

import numpy as np

from tile_segment.geometry.algebra import Vector, along, length, minus, put, squared_distance, unit, vector
from tile_segment.geometry.boxes import STACK, BoxTree, box_tree, points_within
from tile_segment.kernels import kernel, subroutine
from tile_segment.merge.join import could_join, within_reach
from tile_segment.shapes.samples import Groups, draw, members, sides_of, spread_of
from tile_segment.shapes.surface import distance, is_fitted, read_shape

SEARCHED = 4096  # samples of a region that are searched for its closest point
OUTLINED = 128  # and that give its outline
MEASURED = 32  # and that give its distance from the other's shape
SOUGHT = 3.0  # of its length: how far from its middle a region looks for others
GAP_SLACK = 1.3  # see `join_explained`
CANDIDATES = 12  # larger regions that a region is tried against: those with the narrowest gaps

OUTLINE = np.dtype(
    [
        ("middle", "f8", 3),  # the sample nearest to the centroid
        ("normal", "f8", 3),  # there
        ("heading", "f8", 3),  # the direction in which the region is longest
        ("length", "f8"),
        ("width", "f8"),
        ("points", "f8"),
    ]
)
GAP = np.dtype(
    [
        ("first", "i8"),  # the larger region
        ("second", "i8"),
        ("middle", "f8", 3),  # halfway across
        ("normal", "f8", 3),  # of the first region's shape there
        ("here", "f8", 3),  # where the first region comes closest to the second
        ("there", "f8", 3),  # and the second to the first
        ("span", "f8"),
        ("reach", "f8"),  # the distance to a point's neighbours, on the sparser side
        ("miss", "f8"),  # the mean distance of the second region from that shape
    ]
)


def find_gaps(groups: Groups, shapes: np.ndarray, outlines: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """A GAP for every region that the shape of a larger one nearby explains, if either `is_own`."""
    first, second = _pairs(groups, shapes, outlines, box_tree(outlines["middle"]))
    wanted = is_own[first] | is_own[second]
    gaps = _measure(groups, shapes, outlines, first[wanted], second[wanted])
    gaps = gaps[np.lexsort((gaps["first"], gaps["span"], gaps["second"]))]
    gaps = gaps[np.arange(len(gaps)) - np.searchsorted(gaps["second"], gaps["second"]) < CANDIDATES]
    return gaps[could_join(groups, shapes, gaps["first"].copy(), gaps["second"].copy(), GAP_SLACK)]


@kernel
def outline(groups: Groups, shapes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """An OUTLINE for each region, which has so many `points`."""
    outlines = np.zeros(len(shapes), OUTLINE)
    for g in range(len(shapes)):
        sample, out = draw(groups.pool, members(groups, g), OUTLINED), outlines[g]
        out.points = points[g]
        if len(sample):
            spread = spread_of(sample)
            central = groups.pool[_nearest(groups, g, spread.middle)]
            middle = vector(central.xyz)
            put(out.middle, 0, middle)
            put(out.normal, 0, distance(shapes[g], middle)[1] if is_fitted(shapes[g]) else vector(central.normal))
            put(out.heading, 0, spread.longest)
            out.length, out.width = sides_of(sample, spread)
    return outlines


@subroutine
def _nearest(groups: Groups, g: int, point: Vector) -> int:
    rows, best, least = members(groups, g), 0, np.inf
    for k in range(0, len(rows), 1 + len(rows) // SEARCHED):
        squared = squared_distance(vector(groups.pool[rows[k]].xyz), point)
        if squared < least:
            best, least = rows[k], squared
    return best


@kernel
def _pairs(groups: Groups, shapes: np.ndarray, outlines: np.ndarray, tree: BoxTree) -> tuple[np.ndarray, np.ndarray]:
    near, stack = np.empty(len(shapes), np.int64), np.empty(STACK, np.int64)
    first, second = [0][:0], [0][:0]
    for a in range(len(shapes)):
        shape, own = read_shape(shapes[a]), members(groups, a)
        if is_fitted(shape) and len(own):
            for b in near[: points_within(tree, vector(outlines[a].middle), SOUGHT * outlines[a].length, stack, near)]:
                is_smaller, other = (outlines[b].points, a) < (outlines[a].points, b), members(groups, b)
                if is_smaller and len(other) and within_reach(shape, groups.pool, own, other):
                    first.append(a)
                    second.append(b)
    return np.array(first), np.array(second)


@kernel
def _measure(
    groups: Groups, shapes: np.ndarray, outlines: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    gaps, pool = np.zeros(len(first), GAP), groups.pool
    for pair in range(len(first)):
        gap, a, b = gaps[pair], first[pair], second[pair]
        facing = vector(pool[_nearest(groups, a, vector(outlines[b].middle))].xyz)
        there = pool[_nearest(groups, b, facing)]
        here = pool[_nearest(groups, a, vector(there.xyz))]
        gap.first, gap.second, gap.reach = a, b, max(here.reach, there.reach)
        gap.span = length(minus(vector(there.xyz), vector(here.xyz)))
        # The gap is probed opposite the smaller region's middle, and not at a corner where it happens to be narrowest.
        middle = along(facing, 0.5 * gap.span, unit(minus(vector(outlines[b].middle), facing)))
        residual, normal = distance(shapes[a], middle)
        some = members(groups, b)[:: 1 + len(members(groups, b)) // MEASURED]
        for row in some:
            gap.miss += abs(distance(shapes[a], vector(pool[row].xyz))[0]) / len(some)
        put(gap.middle, 0, along(middle, -residual, normal))
        put(gap.normal, 0, normal)
        put(gap.here, 0, vector(here.xyz))
        put(gap.there, 0, vector(there.xyz))
    return gaps
