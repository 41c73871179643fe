"""Rays against triangles. Embree would be faster, but it has no wheel for Linux on ARM, and the demo needs this."""

from typing import NamedTuple

import numpy as np

from tile_segment.geometry.algebra import Vector, cross, dot, minus, vector
from tile_segment.kernels import inline, kernel

BINS = 8  # along each side of a node, between which it may be divided
LEAF_TRIANGLES = 4
DEEPEST_NODE = 96
SEAL = 1e-9  # of a triangle, beyond its edges, so that no ray slips between two


class Target(NamedTuple):
    """A tree of boxes. A node with a `size` is a leaf, and any other has the children `first` and `first + 1`."""

    boxes: np.ndarray  # (nodes, 2, 3)
    first: np.ndarray
    size: np.ndarray
    triangles: np.ndarray  # their numbers, leaf by leaf
    corners: np.ndarray  # (t, 3, 3) in that order


def make_target(vertices: np.ndarray, triangles: np.ndarray) -> Target:
    corners = vertices.astype(float)[triangles]
    a, b, c = corners.transpose(1, 0, 2)
    boxes, first, count, order = _grow(np.stack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)], 1))
    return Target(boxes, first, count, order, corners[order])


@inline
def _empty(box: np.ndarray) -> None:
    for axis in range(3):
        box[0, axis], box[1, axis] = np.inf, -np.inf


@inline
def _widen(box: np.ndarray, other: np.ndarray) -> None:
    for axis in range(3):
        box[0, axis], box[1, axis] = min(box[0, axis], other[0, axis]), max(box[1, axis], other[1, axis])


@inline
def _area(box: np.ndarray) -> float:
    x, y, z = minus(vector(box[1]), vector(box[0]))
    return x * y + y * z + z * x


@inline
def _bin(box: np.ndarray, node: np.ndarray, axis: int) -> int:
    middle = (box[0, axis] + box[1, axis]) / 2
    return min(int(BINS * (middle - node[0, axis]) / (node[1, axis] - node[0, axis] + 1e-300)), BINS - 1)


@kernel
def _grow(around: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each node is divided where its parts' areas, weighted by their triangles, are least. `around` has their boxes."""
    room, order = 2 * len(around) + 1, np.arange(len(around))
    boxes, first, count = np.empty((room, 2, 3)), np.zeros(room, np.int64), np.zeros(room, np.int64)
    depth, bins, held, part = np.zeros(room, np.int64), np.empty((BINS, 2, 3)), np.empty(BINS), np.empty((2, 3))
    count[0], nodes, cost = len(around), 1, np.empty(BINS)
    for node in range(room):
        if node == nodes:
            break
        own, box = order[first[node] : first[node] + count[node]], boxes[node]
        _empty(box)
        for t in own:
            _widen(box, around[t])
        if len(own) <= LEAF_TRIANGLES or depth[node] == DEEPEST_NODE - 1:
            continue
        least, best_axis, best_cut = np.inf, 0, 0
        for axis in range(3):
            for k in range(BINS):
                _empty(bins[k])
                held[k] = cost[k] = 0.0
            for t in own:
                k = _bin(around[t], box, axis)
                _widen(bins[k], around[t])
                held[k] += 1
            for way in (0, 1):  # cost[k] is that of a cut after bin k, from the bins below it and then those above
                _empty(part)
                total = 0.0
                for k in range(BINS - 1):
                    taken = BINS - 1 - k if way else k
                    _widen(part, bins[taken])
                    total += held[taken]
                    cost[taken - way] += total * _area(part) if total else np.inf
            for k in range(BINS - 1):
                if cost[k] < least:
                    least, best_axis, best_cut = cost[k], axis, k
        below = 0 if least < np.inf else len(own) // 2
        for i in range(len(own) if least < np.inf else 0):
            if _bin(around[own[i]], box, best_axis) <= best_cut:
                own[i], own[below], below = own[below], own[i], below + 1
        first[nodes], count[nodes], first[nodes + 1], count[nodes + 1] = (
            first[node],
            below,
            first[node] + below,
            len(own) - below,
        )
        depth[nodes] = depth[nodes + 1] = depth[node] + 1
        first[node], count[node], nodes = nodes, 0, nodes + 2
    return boxes[:nodes], first[:nodes], count[:nodes], order


@inline
def _entry(boxes: np.ndarray, node: int, origin: Vector, inverse: Vector) -> float:
    """The range at which a ray enters a node's box, or infinity."""
    near, far = 0.0, np.inf
    for axis in range(3):
        a, b = (
            (boxes[node, 0, axis] - origin[axis]) * inverse[axis],
            (boxes[node, 1, axis] - origin[axis]) * inverse[axis],
        )
        near, far = max(near, min(a, b)), min(far, max(a, b))
    return near if near <= far * (1 + SEAL) else np.inf


@inline
def _range_to(corners: np.ndarray, origin: Vector, way: Vector) -> float:
    """Of a triangle, from either side (Möller and Trumbore, 1997); infinite if the ray misses it."""
    a = vector(corners[0])
    one, other, offset = minus(vector(corners[1]), a), minus(vector(corners[2]), a), minus(origin, a)
    p, q = cross(way, other), cross(offset, one)
    gain = 1 / dot(one, p)
    u, v, distance = dot(offset, p) * gain, dot(way, q) * gain, dot(other, q) * gain
    return distance if u >= -SEAL and v >= -SEAL and u + v <= 1 + SEAL and distance > 0 else np.inf


@kernel
def first_hits(target: Target, origins: np.ndarray, ways: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The triangle that each ray meets first, and its range, which is infinite if there is none."""
    met, ranges = np.zeros(len(ways), np.int64), np.full(len(ways), np.inf)
    nodes, entries = np.empty(DEEPEST_NODE + 1, np.int64), np.empty(DEEPEST_NODE + 1)
    boxes, first, count, triangles, corners = target
    for ray in range(len(ways) if len(triangles) else 0):
        origin, way = vector(origins[ray]), vector(ways[ray])
        inverse = 1 / (way[0] + 1e-300), 1 / (way[1] + 1e-300), 1 / (way[2] + 1e-300)
        nodes[0], entries[0], waiting, nearest = 0, 0.0, 1, np.inf
        while waiting:
            waiting -= 1
            node = nodes[waiting]
            if entries[waiting] >= nearest:
                continue
            for t in range(first[node], first[node] + count[node]):
                distance = _range_to(corners[t], origin, way)
                if distance < nearest:
                    met[ray], nearest = triangles[t], distance
            if not count[node]:
                a, b = _entry(boxes, first[node], origin, inverse), _entry(boxes, first[node] + 1, origin, inverse)
                nodes[waiting], entries[waiting] = first[node] + (a < b), max(a, b)
                nodes[waiting + 1], entries[waiting + 1] = first[node] + (a >= b), min(a, b)
                waiting += 2
        ranges[ray] = nearest
    return met, ranges
