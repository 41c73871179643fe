"""Creases between planes: finding those that the network missed, and putting each point on its side of one."""

import numpy as np

from tile_segment.geometry.algebra import along, dot, minus, vector
from tile_segment.kernels import inline, kernel
from tile_segment.primitives import FREE_FORM, PLANE
from tile_segment.shapes.choice import CLOSE
from tile_segment.shapes.folds import LEAST_POINTS, NODES, find_folds, leaf_of
from tile_segment.shapes.refine import rms
from tile_segment.shapes.samples import Groups, draw, means_of, members
from tile_segment.shapes.simplest import NEARLY_ALL
from tile_segment.shapes.surface import distance, read_shape

FOLDING_SAMPLE = 320
FOLDING_VOTES = 0.6  # the share of a region that the network must call plane, for folds to be sought in it
UNFOLDED = 1.15  # times the noise: a plane that fits this well has no fold
FARTHEST_MISS = 5.0  # sigmas of the folded planes: the most that a point counts against their rival
PARTNERS = 24  # creases that a region can have here; any further ones keep the points as they are
STEEPEST, SHALLOWEST = np.cos(np.radians(70)), np.cos(np.radians(3))  # at a square edge, the nearer plane is right
ONE_SIDED = 0.5  # the surplus of edges that cross a crease one way. Where planes cross, it is none
DOUBT = 1.0  # log-likelihood: a point that suits the other plane better by more keeps it, as real creases waver


@kernel
def split_at_folds(groups: Groups, shapes: np.ndarray, which: np.ndarray, cells: np.ndarray, labels: np.ndarray) -> int:
    """Give new `labels`, after the last shape, to the parts of regions that are folded. Returns the new count."""
    cuts, first = np.empty((len(shapes), NODES // 2, 4)), np.full(len(shapes), -1)
    count = len(shapes)
    for g in np.flatnonzero(which):
        shape, rows = read_shape(shapes[g]), members(groups, g)
        is_flat = shape.kind == PLANE and shape.sigma < UNFOLDED * shape.noise and shape.share > NEARLY_ALL
        if is_flat or shape.exact or len(rows) < 3 * LEAST_POINTS:
            continue
        sample = draw(groups.pool, rows, FOLDING_SAMPLE)
        if (sample["vote"] == PLANE).sum() > FOLDING_VOTES * len(sample):
            sigma, price = find_folds(sample, cuts[g])
            rival = np.inf if shape.kind == FREE_FORM else rms(shape, sample, FARTHEST_MISS * sigma)
            # A curved shape has paid for one further plane.
            price *= 1.0 if shape.kind == PLANE else 0.5
            if price > 0 and sigma < CLOSE * means_of(sample).unevenness and sigma * np.exp(price) < rival:
                first[g], count = count, count + NODES
    for c in range(len(labels) if count > len(shapes) else 0):
        if labels[c] >= 0 and first[labels[c]] >= 0:
            labels[c] = first[labels[c]] + leaf_of(cuts[labels[c]], vector(cells[c].xyz))
    return count


@inline
def _slot(partners: np.ndarray, region: int, other: int) -> int:
    """Where `other` stands among the region's partners, or the first free place, or the spare last one."""
    for slot in range(PARTNERS):
        if partners[region, slot] == other or partners[region, slot] < 0:
            return slot
    return PARTNERS


@inline
def _meet_shallowly(shapes: np.ndarray, a: int, b: int) -> bool:
    if a == b or min(a, b) < 0 or shapes[a].kind != PLANE or shapes[b].kind != PLANE:
        return False
    return STEEPEST < abs(dot(vector(shapes[a].axis), vector(shapes[b].axis))) < SHALLOWEST


@kernel
def follow_creases(
    xyz: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    neighbours: np.ndarray,
    shapes: np.ndarray,
    labels: np.ndarray,
    of_point: np.ndarray,
) -> None:
    """Update `of_point`. Planes end at their crease, so a point's side of it counts, and not the nearer plane."""
    partners = np.full((len(shapes), PARTNERS + 1), -1, np.int32)
    surplus, edges = np.zeros(partners.shape), np.zeros(partners.shape)
    beside = np.zeros(len(labels), np.bool_)
    for i in range(len(labels)):
        for j in neighbours[i]:
            if _meet_shallowly(shapes, labels[i], labels[j]):
                beside[i], a, b = True, min(labels[i], labels[j]), max(labels[i], labels[j])
                slot = _slot(partners, a, b)
                one, other = vector(shapes[a].axis), vector(shapes[b].axis)
                across = along(one, -np.copysign(1.0, dot(one, other)), other)
                towards_a = dot(minus(vector(cells[i].xyz), vector(cells[j].xyz)), across)
                towards_a *= 1 if labels[i] == a else -1
                partners[a, slot] = b
                surplus[a, slot], edges[a, slot] = surplus[a, slot] + np.sign(towards_a), edges[a, slot] + 1
    for i in range(len(labels)):
        for p in range(starts[i], starts[i + beside[i]]):
            point, last = vector(xyz[p], 0), -1
            for j in neighbours[i]:
                if labels[j] == last or not _meet_shallowly(shapes, of_point[p], labels[j]):
                    continue
                last, a, b = labels[j], min(of_point[p], labels[j]), max(of_point[p], labels[j])
                slot = _slot(partners, a, b)
                if slot < PARTNERS and abs(surplus[a, slot]) > ONE_SIDED * edges[a, slot]:
                    (above_a, one), (above_b, other) = distance(shapes[a], point), distance(shapes[b], point)
                    is_a = (above_a - np.copysign(1.0, dot(one, other)) * above_b) * surplus[a, slot] > 0
                    side, worse = (a, above_a**2 - above_b**2) if is_a else (b, above_b**2 - above_a**2)
                    if 0.5 * worse < DOUBT * max(shapes[side].sigma, cells[i].noise) ** 2:
                        of_point[p] = side
