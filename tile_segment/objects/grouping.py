"""AS-Net's grouping: sample candidates, suppress the redundant ones, and assign every other fragment to one.

The paper compares everything with 50 candidates. A block here holds thousands of objects, so it has candidates in
proportion, and a fragment is compared only with those near it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from tile_segment.geometry.arrays import Array
from tile_segment.geometry.union_find import components
from tile_segment.kernels import kernel
from tile_segment.objects import network
from tile_segment.objects.fragments import Contacts, Fragments, decide, link_patches, make_fragments
from tile_segment.objects.graph import Graph
from tile_segment.objects.operations import Operations

FEWEST, MOST_CANDIDATES = 24, 6000  # candidates; between these, two thirds of the fragments
NEAREST = 8  # candidates that a fragment is compared with, by centroid, besides those that it touches
LARGE = 30  # the area above which all fragments are equally welcome as candidates
SMALL, LENIENCE = 200, 0.2  # below this area, a fragment needs so much less of a logit for each factor of e


@dataclass(frozen=True)
class Comparisons:
    """Fragments paired with candidates, and a module's logit that each pair lies on one object."""

    fragment: np.ndarray  # int32
    candidate: np.ndarray  # int32, a fragment too
    logits: Array

    def settled(self, ops: Operations, caution: float | np.ndarray = 0) -> "Comparisons":
        """With plain numbers for logits, less the caution."""
        return replace(self, logits=ops.to_host(self.logits) - caution)


def grow_fragments(
    ops: Operations, graph: Graph, said: network.Prediction, classes: int, contacts: Contacts, cautions: Sequence[float]
) -> Fragments:
    """Link the patches, and then group the fragments in rounds, so that a later round judges whole parts.

    Each step has a caution, which is taken off its logits. The fragments of the last round are the objects.
    """
    fragments = make_fragments(ops, graph, said, classes, contacts, link_patches(graph, contacts, cautions[0]))
    for caution in cautions[1:]:
        chosen = sample_candidates(fragments)
        similar, scores = compare(ops, said, fragments, chosen)
        # A speck is seldom an object of its own, and costs little in the wrong one.
        ease = LENIENCE * np.log(SMALL / fragments.blobs.area).clip(0)
        similar = similar.settled(ops, caution - np.maximum(ease[similar.fragment], ease[similar.candidate]))
        scores = scores.settled(ops, caution - ease[scores.fragment])
        objects = assign(suppress(fragments, similar), chosen, scores)
        fragments = make_fragments(ops, graph, said, classes, contacts, objects[fragments.of_patch])
    return fragments


def sample_candidates(fragments: Fragments) -> np.ndarray:
    """Whether each fragment is one: farthest-point sampling by instance-aware features and centroids."""
    features = np.column_stack([fragments.embedding, (fragments.centroid - fragments.centroid[0]) / network.STRIDE])
    count = min(max(FEWEST, 2 * len(fragments) // 3), MOST_CANDIDATES, len(fragments))
    # Specks would be the farthest in any space, so distances are weighted by area.
    weight = np.square(np.minimum(fragments.blobs.area, LARGE))
    return _farthest(np.ascontiguousarray(features.T, np.float32), weight.astype(np.float32), count)


def compare(
    ops: Operations, said: network.Prediction, fragments: Fragments, chosen: np.ndarray, everything: bool = False
) -> tuple[Comparisons, Comparisons]:
    """The suppression module on pairs of candidates, and the assignment module on the rest or on `everything`."""
    a, b = _pairs(fragments, chosen)
    x = network.encode_fragments(ops, said, fragments.of_patch, fragments.share, fragments.shapes())
    relations, rivals = fragments.relations(a, b), chosen[a]

    def run(module: str, rows: np.ndarray) -> Comparisons:
        return Comparisons(a[rows], b[rows], network.compare(ops, module, x, a[rows], b[rows], relations[rows]))

    return run("suppress", rivals), run("assign", ~rivals | everything)


def suppress(fragments: Fragments, similar: Comparisons) -> np.ndarray:
    """A group for each fragment, which a candidate shares with those that are redundant beside it.

    The paper takes the connected components of all similar pairs. Here a candidate follows only the most similar larger
    one, so that a speck between two objects cannot join them.
    """
    area = fragments.blobs.area
    pairs = decide(similar.fragment, similar.candidate, similar.logits).between(np.arange(len(area), dtype=np.int32))
    smaller = np.where(area[pairs.first] < area[pairs.second], pairs.first, pairs.second)
    best = best_rows(smaller, pairs.mean)
    best = best[pairs.mean[best] > 0.5]
    return components(len(area), pairs.first[best], pairs.second[best])


def assign(groups: np.ndarray, chosen: np.ndarray, scores: Comparisons) -> np.ndarray:
    """Each fragment's object: the group of its best candidate. With none above 0, it is an object of its own."""
    best = best_rows(scores.fragment, scores.logits)
    best = best[(scores.logits[best] > 0) & ~chosen[scores.fragment[best]]]
    objects = groups.copy()
    objects[scores.fragment[best]] = groups[scores.candidate[best]]
    return np.unique(objects, return_inverse=True)[1].astype(np.int32)


def best_rows(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The row with the highest score in each group that has any, in the order of the groups."""
    order = np.lexsort((-scores, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


def _pairs(fragments: Fragments, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each fragment with the candidates of a near centroid, those that it touches, and the largest on its surface."""
    own, candidates, contacts = np.arange(len(fragments)), np.flatnonzero(chosen), fragments.contacts
    count = min(NEAREST + 1, len(candidates))
    near = candidates[KDTree(fragments.centroid[candidates]).query(fragments.centroid, count)[1]]
    cover = fragments.surfaces.tocoo()
    fragment, surface = cover.coords
    largest = fragment[best_rows(surface, cover.data * (fragments.blobs.area * chosen)[fragment])]
    chief = largest[surface[best_rows(fragment, cover.data)]]
    a = np.concatenate([np.repeat(own, count), own, contacts.first, contacts.second])
    b = np.concatenate([near.ravel(), chief, contacts.second, contacts.first])
    keys = np.unique((a << 32 | b)[chosen[b] & (a != b)])
    return (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)


@kernel
def _farthest(columns: np.ndarray, weight: np.ndarray, count: int) -> np.ndarray:
    chosen, nearest = np.zeros(len(weight), np.bool_), np.full(len(weight), 100, np.float32)
    squares, newest = np.zeros_like(nearest), int(np.argmax(weight))
    for _ in range(count):
        chosen[newest], nearest[newest] = True, -1
        for axis in range(len(columns)):
            column, origin = columns[axis], columns[axis, newest]
            for row in range(len(squares)):
                squares[row] += (column[row] - origin) * (column[row] - origin)
        farthest = -1.0
        for row in range(len(squares)):
            nearest[row], squares[row] = min(nearest[row], squares[row]), 0
            if nearest[row] * weight[row] > farthest:
                farthest, newest = nearest[row] * weight[row], row
    return chosen
