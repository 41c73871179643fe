"""Fragments: small sets of cells that surely lie on one surface, and the discriminator's decisions between them."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.morton import octree_nodes
from tile_segment.geometry.union_find import group_rows, label_count, number_sets, union
from tile_segment.kernels import kernel

CERTAIN = 255  # the score of an edge whose ends surely lie on one instance
BLOCK_CELLS = 512  # a fragment stays within an octree node of at most this many cells, which confines a wrong edge
CONFIDENT = int(0.9 * CERTAIN)
CLOSEST = 6


@dataclass(frozen=True)
class Decisions:
    """A row for each pair of nodes that has edges between them. The sums are integers, so their order has no say."""

    first: np.ndarray  # int32
    second: np.ndarray  # int32
    edges: np.ndarray  # int32, how many
    score: np.ndarray  # int64, their sum, from 0 to CERTAIN each

    @property
    def mean(self) -> np.ndarray:
        return self.score / (self.edges * float(CERTAIN))

    def between(self, groups: np.ndarray) -> "Decisions":
        """The decisions between groups of nodes. Nodes of group -1 drop out."""
        return Decisions(*_sum_pairs(groups, label_count(groups), self.first, self.second, self.edges, self.score))


def contract(keys: np.ndarray, neighbours: np.ndarray, scores: np.ndarray, on_surface: np.ndarray) -> np.ndarray:
    """The fragment of each cell, or -1."""
    first, _ = octree_nodes(keys, BLOCK_CELLS)
    return number_sets(_join_confident(first, neighbours, scores, on_surface), on_surface)


def sum_decisions(groups: np.ndarray, neighbours: np.ndarray, scores: np.ndarray) -> Decisions:
    """The scores of the cells' edges, summed for each pair of groups."""
    directed = Decisions(*_leaving(*group_rows(groups, label_count(groups)), groups, neighbours, scores))
    return directed.between(np.arange(label_count(groups), dtype=np.int32))


def single_edges(neighbours: np.ndarray, scores: np.ndarray) -> Decisions:
    cells = np.repeat(np.arange(len(neighbours), dtype=np.int32), neighbours.shape[1])
    return Decisions(cells, neighbours.ravel(), np.ones_like(cells), scores.ravel().astype(np.int64))


@kernel
def _join_confident(first: np.ndarray, neighbours: np.ndarray, scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Inner cells, whose closest edges are all confident, join each other. Any other cell joins its best neighbour."""
    parent, inner = np.arange(len(neighbours), dtype=np.int32), wanted.copy()
    for i in range(len(neighbours)):
        for k in range(CLOSEST):
            inner[i] &= scores[i, k] >= CONFIDENT
    for block in range(len(first) - 1):
        for i in range(first[block], first[block + 1]):
            best, best_score = i, CONFIDENT - 1
            for k in range((CLOSEST if inner[i] else neighbours.shape[1]) * wanted[i]):
                j = neighbours[i, k]
                if first[block] <= j < first[block + 1] and wanted[j]:
                    if inner[i] and inner[j]:
                        union(parent, i, j)
                    elif scores[i, k] > best_score and not inner[i]:
                        best, best_score = j, scores[i, k]
            union(parent, i, best)
    return parent


@kernel
def _leaving(
    starts: np.ndarray, rows: np.ndarray, groups: np.ndarray, neighbours: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each group, its edges to each other group."""
    room = len(rows) * neighbours.shape[1]  # only the part that is filled takes memory
    first, second, edges = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    score, slot = np.empty(room, np.int64), np.full(len(starts), -1, np.int64)
    count = 0
    for group in range(len(starts) - 1):
        begin = count
        for i in rows[starts[group] : starts[group + 1]]:
            for k in range(neighbours.shape[1]):
                other = groups[neighbours[i, k]]
                if other != group and other >= 0:
                    if slot[other] < begin:
                        slot[other], first[count], second[count], edges[count], score[count] = count, group, other, 0, 0
                        count += 1
                    edges[slot[other]] += 1
                    score[slot[other]] += scores[i, k]
    return first[:count], second[:count], edges[:count], score[:count]


@kernel
def _sum_pairs(
    groups: np.ndarray, count: int, first: np.ndarray, second: np.ndarray, edges: np.ndarray, score: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Add up the rows that lie between the same two groups. The lower group comes first."""
    low, high = np.empty(len(first), np.int32), np.empty(len(first), np.int32)
    for row in range(len(first)):
        a, b = groups[np.uint32(first[row])], groups[np.uint32(second[row])]
        low[row], high[row] = min(a, b) if a != b else -1, max(a, b)
    starts, rows = group_rows(low, count)
    ones, others, slot = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32), np.full(count, -1, np.int32)
    counts, sums, pairs = np.zeros(len(rows), np.int32), np.zeros(len(rows), np.int64), 0
    for group in range(count):
        begin = pairs
        for k in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
            at_row = np.uint32(rows[k])
            other = np.uint32(high[at_row])
            is_new = slot[other] < begin  # no branch: it would be mispredicted half the time
            at = np.uint64(pairs if is_new else slot[other])
            slot[other], ones[at], others[at], pairs = at, group, other, pairs + is_new
            counts[at] += edges[at_row]
            sums[at] += score[at_row]
    return ones[:pairs], others[:pairs], counts[:pairs], sums[:pairs]
