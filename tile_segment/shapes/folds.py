"""Shallow creases. Under heavy noise the network misses them, and a hipped roof then passes for a dome."""

import numpy as np

from tile_segment.geometry.algebra import Vector, along, dot, minus, perpendiculars, put, times, vector
from tile_segment.geometry.spreads import centred, flattest
from tile_segment.kernels import inline, subroutine, vectorised
from tile_segment.shapes.refine import QUIETEST
from tile_segment.shapes.samples import means_of, positions

NODES = 16  # of a tree of folds, in which node k has the children 2k and 2k + 1: up to eight planes
LEAST_POINTS = 12  # on each side of a fold
LEAST_FOLD = np.cos(np.radians(5))  # a plane that bends by less is only uneven
# Of a further plane, in log-likelihood: for its parameters, and for unevenness.
FOLD_PRICE, FOLD_PRICE_PER_POINT = 9.0, 0.04
FOLD_STARTS, FOLD_TURNS = 6, 5


@inline
def leaf_of(cuts: np.ndarray, point: Vector) -> int:
    """Row k of `cuts` is the plane that parts the children of node k, as a normal and an offset. A leaf's is zero."""
    node = 1
    while node < NODES // 2 and dot(vector(cuts[node], 0), vector(cuts[node], 0)):
        node = 2 * node + (dot(vector(cuts[node], 0), point) > cuts[node, 3])
    return node


@subroutine
def find_folds(sample: np.ndarray, cuts: np.ndarray) -> tuple[float, float]:
    """Fills in the `cuts` that pay their price. Returns the rms distance from the planes, and the price per point."""
    floor, xyz = QUIETEST * means_of(sample).noise, positions(sample).T
    node, squares, cost = np.ones(len(xyz), np.int64), np.zeros(NODES), np.zeros(NODES)
    cuts.fill(0.0)
    for k in range(1, NODES):
        own = np.ascontiguousarray(xyz[node == k].T)
        count = own.shape[1]
        if count:
            middle, normal, variance, _ = _plane(own, cuts[0], False)
            squares[k], cost[k] = count * variance, 0.5 * count * np.log(max(variance, floor * floor))
            if k < NODES // 2 and variance > floor * floor and _fold(own, middle, normal, cuts[k]):
                for p in range(len(xyz)):
                    node[p] = leaf_of(cuts, vector(xyz[p], 0)) if node[p] == k else node[p]
    price, planes = FOLD_PRICE + FOLD_PRICE_PER_POINT * len(xyz), np.ones(NODES)
    for k in range(NODES // 2 - 1, 0, -1):
        if cuts[k].any() and cost[2 * k] + cost[2 * k + 1] + price < cost[k]:
            cost[k], squares[k] = cost[2 * k] + cost[2 * k + 1] + price, squares[2 * k] + squares[2 * k + 1]
            planes[k] = planes[2 * k] + planes[2 * k + 1]
        else:
            cuts[k] = 0.0
    return max(np.sqrt(squares[1] / len(xyz)), floor), (planes[1] - 1) * price / len(xyz)


@vectorised
def _plane(xyz: np.ndarray, cut: np.ndarray, side: bool) -> tuple[Vector, Vector, float, float]:
    """Through the (3, n) points on one side of a cut: their middle, normal, variance along it, and count."""
    origin, way, offset = (xyz[0, 0], xyz[1, 0], xyz[2, 0]), vector(cut, 0), cut[3]
    count = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
    for p in range(xyz.shape[1]):
        point = xyz[0, p], xyz[1, p], xyz[2, p]
        taken = 1.0 if (dot(way, point) > offset) == side else 0.0
        a, b, c = times(minus(point, origin), taken)
        count, x, y, z = count + taken, x + a, y + b, z + c
        xx, yy, zz, xy, xz, yz = xx + a * a, yy + b * b, zz + c * c, xy + a * b, xz + a * c, yz + b * c
    middle, covariance = centred(origin, max(count, 1), (x, y, z), (xx, yy, zz, xy, xz, yz))
    variances, normal = flattest(covariance)
    return middle, normal, variances[0] * count / max(count - 3, 1), count


@subroutine
def _fold(xyz: np.ndarray, middle: Vector, normal: Vector, best: np.ndarray) -> bool:
    """The cut between the two planes that fit best. In turns, planes follow the cut, and the cut their crease."""
    (east, north), cut, least = perpendiculars(normal), np.empty(4), np.inf
    for start in range(FOLD_STARTS):
        way = along(times(east, np.cos(np.pi * start / FOLD_STARTS)), np.sin(np.pi * start / FOLD_STARTS), north)
        put(cut, 0, way)
        cut[3] = dot(way, middle)
        for turn in range(FOLD_TURNS):
            (a, one, first, m), (b, other, second, n) = _plane(xyz, cut, False), _plane(xyz, cut, True)
            if min(m, n) < LEAST_POINTS:
                break
            if turn and m * first + n * second < least and abs(dot(one, other)) < LEAST_FOLD:
                least, best[:] = m * first + n * second, cut
            other = times(other, np.copysign(1.0, dot(one, other)))
            put(cut, 0, minus(one, other))
            cut[3] = dot(one, a) - dot(other, b)
    return least < np.inf
