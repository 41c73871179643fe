"""Disjoint sets over an array of parents. The lowest member is the root, so the order of unions has no say."""

import numpy as np

from tile_segment.kernels import inline, kernel


@inline
def find(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@inline
def union(parent: np.ndarray, a: int, b: int) -> None:
    a, b = find(parent, a), find(parent, b)
    parent[max(a, b)] = min(a, b)


@kernel
def number_sets(parent: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A dense number for each node's set, in order of first appearance; -1 for nodes that are not wanted."""
    numbers, of_root = np.full(len(parent), -1, np.int32), np.full(len(parent), -1, np.int32)
    count = 0
    for node in range(len(parent)):
        if wanted[node]:
            root = find(parent, node)
            if of_root[root] < 0:
                of_root[root] = count
                count += 1
            numbers[node] = of_root[root]
    return numbers


def components(nodes: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A dense number for the connected component of each node."""
    parent = np.arange(nodes, dtype=np.int32)
    _unite(parent, first.astype(np.int32), second.astype(np.int32))
    return number_sets(parent, np.ones(nodes, bool))


@kernel
def _unite(parent: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for edge in range(len(first)):
        union(parent, first[edge], second[edge])


@kernel
def group_rows(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of label g are `rows[starts[g] : starts[g + 1]]`, in order. Negative labels are left out."""
    starts = np.zeros(count + 2, np.int64)
    for label in labels:
        if label >= 0:
            starts[label + 2] += 1
    for label in range(count):
        starts[label + 2] += starts[label + 1]
    rows = np.empty(starts[-1], np.int32)
    for row in range(len(labels)):
        if labels[row] >= 0:
            rows[starts[labels[row] + 1]] = row
            starts[labels[row] + 1] += 1
    return starts[:-1], rows


def label_count(labels: np.ndarray) -> int:
    return int(labels.max(initial=-1)) + 1


def renumber(wanted: np.ndarray) -> np.ndarray:
    """Dense int32 numbers for the wanted rows, in order, and -1 for the others."""
    return np.where(wanted, np.cumsum(wanted, dtype=np.int32) - 1, np.int32(-1))


def relabel(labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """`new[labels]`, where -1 stays -1."""
    return np.append(new, -1).astype(np.int32)[labels]
