"""A tree of boxes over points, for kernels that search them. Node k has the children 2k and 2k + 1."""

from typing import NamedTuple

import numpy as np

from tile_segment.geometry.algebra import Vector, dot, length, minus, vector
from tile_segment.geometry.cloud import sort_points
from tile_segment.kernels import inline, kernel

LEAF_POINTS = 16
STACK = 64  # room for a walk through any tree


class BoxTree(NamedTuple):
    xyz: np.ndarray  # (n, 3), leaf by leaf
    rows: np.ndarray  # where each was in the array that the tree is of
    boxes: np.ndarray  # (nodes, 6): the middle, and half the sides, which are negative if it is empty


def box_tree(xyz: np.ndarray) -> BoxTree:
    rows = sort_points(xyz).order
    xyz = np.ascontiguousarray(xyz).take(rows, axis=0)
    return BoxTree(xyz, rows, _boxes(xyz, 1 << (len(xyz) // LEAF_POINTS).bit_length()))


@kernel
def _boxes(xyz: np.ndarray, leaves: int) -> np.ndarray:
    boxes = np.empty((2 * leaves, 6))
    for axis in range(3):
        low, high = np.full(2 * leaves, 1e30), np.full(2 * leaves, -1e30)
        for p in range(len(xyz)):
            leaf = leaves + p // LEAF_POINTS
            low[leaf], high[leaf] = min(low[leaf], xyz[p, axis]), max(high[leaf], xyz[p, axis])
        for node in range(2 * leaves - 1, 0, -1):
            low[node // 2], high[node // 2] = min(low[node // 2], low[node]), max(high[node // 2], high[node])
            boxes[node, axis], boxes[node, 3 + axis] = (low[node] + high[node]) / 2, (high[node] - low[node]) / 2
    return boxes


@inline
def _points_of(tree: BoxTree, node: int) -> range:
    """Empty unless the node is a leaf."""
    first = (node - len(tree.boxes) // 2) * LEAF_POINTS
    return range(max(first, 0), min(first + LEAF_POINTS, len(tree.xyz)))


@inline
def _squared_distance(box: np.ndarray, point: Vector) -> float:
    x, y, z = minus(point, vector(box, 0))
    return max(abs(x) - box[3], 0.0) ** 2 + max(abs(y) - box[4], 0.0) ** 2 + max(abs(z) - box[5], 0.0) ** 2


@inline
def _descend(tree: BoxTree, node: int, point: Vector, stack: np.ndarray, depth: int) -> int:
    """Put the node's children on the stack, the nearer on top."""
    if 2 * node >= len(tree.boxes):
        return depth
    swap = _squared_distance(tree.boxes[2 * node], point) < _squared_distance(tree.boxes[2 * node + 1], point)
    stack[depth], stack[depth + 1] = 2 * node + swap, 2 * node + 1 - swap
    return depth + 2


@inline
def nearest_point(tree: BoxTree, point: Vector, stack: np.ndarray) -> int:
    best, least, depth, stack[0] = 0, np.inf, 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if _squared_distance(tree.boxes[node], point) < least:
            for p in _points_of(tree, node):
                offset = minus(vector(tree.xyz[p], 0), point)
                if dot(offset, offset) < least:
                    best, least = p, dot(offset, offset)
            depth = _descend(tree, node, point, stack, depth)
    return tree.rows[best]


@inline
def points_within(tree: BoxTree, point: Vector, radius: float, stack: np.ndarray, found: np.ndarray) -> int:
    """Fills `found` with their rows, and returns their number."""
    count, depth, stack[0] = 0, 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if _squared_distance(tree.boxes[node], point) <= radius * radius:
            for p in _points_of(tree, node):
                if length(minus(vector(tree.xyz[p], 0), point)) <= radius:
                    found[count], count = tree.rows[p], count + 1
            depth = _descend(tree, node, point, stack, depth)
    return count


@inline
def first_in_cone(
    tree: BoxTree, origin: Vector, way: Vector, above: float, radius: float, slope: float, stack: np.ndarray
) -> float:
    """The least height along `way`, over `above`, of a point within `radius + slope x height` of the axis."""
    first, depth, stack[0] = np.inf, 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        offset, half = minus(vector(tree.boxes[node], 0), origin), vector(tree.boxes[node], 3)
        middle, reach = dot(offset, way), dot(half, (abs(way[0]), abs(way[1]), abs(way[2])))
        if half[0] < 0 or middle + reach <= above or middle - reach >= first:
            continue
        if dot(offset, offset) - middle * middle > (length(half) + radius + slope * min(middle + reach, first)) ** 2:
            continue
        for p in _points_of(tree, node):
            offset = minus(vector(tree.xyz[p], 0), origin)
            height = dot(offset, way)
            if above < height < first and dot(offset, offset) - height * height < (radius + slope * height) ** 2:
                first = height
        depth = _descend(tree, node, origin, stack, depth)
    return first
