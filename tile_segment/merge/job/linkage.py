"""The rules that turn the discriminator's decisions into regions. Each gives a dense region number for every node."""

from collections.abc import Callable

import numpy as np

from tile_segment.geometry.union_find import components, group_rows, label_count
from tile_segment.kernels import kernel
from tile_segment.merge.job.fragments import CERTAIN, Decisions

FLOORS = (0.9, 0.75, 0.6)


def mean_linkage(nodes: int, decisions: Decisions) -> np.ndarray:
    """In rounds, each region joins the neighbour with the best mean score. One wrong edge cannot join two surfaces."""
    region = np.arange(nodes, dtype=np.int32)
    for floor in FLOORS:
        while len(
            best := _best_pairs(nodes, decisions.first, decisions.second, decisions.edges, decisions.score, floor)
        ):
            joined = components(nodes, decisions.first[best], decisions.second[best])
            nodes = label_count(joined)
            region, decisions = joined[region], decisions.between(joined)
    return region


def flood_fill(nodes: int, decisions: Decisions) -> np.ndarray:
    """Every decision above one half joins, as in PrimitiveNet's released code."""
    same = decisions.mean > 0.5
    return components(nodes, decisions.first[same], decisions.second[same])


def region_growing(nodes: int, decisions: Decisions) -> np.ndarray:
    """The paper's Algorithm 1: a node is barred from a region once any member has a boundary with it."""
    starts, rows = group_rows(np.concatenate([decisions.first, decisions.second]), nodes)
    others = np.concatenate([decisions.second, decisions.first])[rows]
    return _grow(starts, others, np.tile(decisions.mean > 0.5, 2)[rows])


RULES: dict[str, Callable[[int, Decisions], np.ndarray]] = {
    "mean-linkage": mean_linkage,
    "region-growing": region_growing,
    "flood-fill": flood_fill,
}


@kernel
def _best_pairs(
    nodes: int, first: np.ndarray, second: np.ndarray, edges: np.ndarray, score: np.ndarray, floor: float
) -> np.ndarray:
    """The rows that are some node's best above the floor. Ties go to the earlier row."""
    best, record = np.full(nodes, -1, np.int64), np.full(nodes, floor)
    for row in range(len(first)):
        belief = (score[row] / CERTAIN + 0.25) / (edges[row] + 0.5)  # drawn towards one half where the edges are few
        for node in (first[row], second[row]):
            if belief > record[node]:
                best[node], record[node] = row, belief
    return best[best >= 0]


@kernel
def _grow(starts: np.ndarray, others: np.ndarray, same: np.ndarray) -> np.ndarray:
    nodes = len(starts) - 1
    region, barred, queue = np.full(nodes, -1, np.int32), np.full(nodes, -1, np.int32), np.empty(nodes, np.int32)
    count = 0
    for seed in range(nodes):
        if region[seed] >= 0:
            continue
        region[seed], queue[0], head, tail = count, seed, 0, 1
        while head < tail:
            edges = range(starts[queue[head]], starts[queue[head] + 1])
            for edge in edges:
                if not same[edge]:
                    barred[others[edge]] = count
            for edge in edges:
                other = others[edge]
                if region[other] < 0 and barred[other] != count:
                    region[other], queue[tail] = count, other
                    tail += 1
            head += 1
        count += 1
    return region
