"""The six losses of AS-Net, and one for the contacts that make fragments."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

from tile_segment.objects import grouping, network
from tile_segment.objects.fragments import Fragments
from tile_segment.objects.graph import Graph
from tile_segment.training.objects.examples import Truth, commonest
from tile_segment.training.objects.operations import TorchOperations

PULL, PUSH = 0.5, 1.5  # the paper's margins
SMALLEST = 3  # patch sizes: added to an object's radius, so that specks do not rule the losses


def losses(
    ops: TorchOperations, graph: Graph, truth: Truth, classes: int, cautions: Sequence[float]
) -> dict[str, Tensor]:
    """Without `cautions` to grow fragments with, the losses on fragments rest."""
    said, known = network.predict(ops, graph), truth.object >= 0
    owner = np.where(known, truth.object, truth.object.max() + 1 if known.any() else 0)
    objects = graph.blobs.pooled(owner)
    # A small object counts nearly as much as a large one.
    weight = graph.blobs.area.clip(0.05, 2) * known * (objects.area[owner] + 30) ** -0.4
    radius = np.linalg.norm(objects.extents, axis=1)[owner] + SMALLEST
    error = (said.offset - _tensor(objects.xyz[owner] - graph.blobs.xyz)).norm(dim=1) / _tensor(radius)
    semantic = functional.cross_entropy(said.classes[:, :classes], _index(truth.object_class), reduction="none")

    edges = graph.touching()
    (first, second), logits = graph.ends(edges), network.score_contacts(ops, graph, said, edges)
    same = owner[first] == owner[second]
    found = {
        "semantic": 0.3 * _mean(semantic, weight),
        "centroid": 0.6 * _mean(error + 0.3 * (said.radius - _tensor(np.log(radius))).abs(), weight),
        "distance": 0.1 * _mean((said.error - error.detach()).abs(), weight),
        "embedding": 0.1 * _embedding(ops, said.embedding, owner, graph.blobs.shares(owner), weight, first, second),
        "contact": 4 * _binary(logits, same, np.sqrt(weight[first] * weight[second]) * np.where(same, 1, 2)),
    }
    if not cautions:
        return found
    with torch.no_grad():
        fragments = grouping.grow_fragments(ops, graph, said, classes, (first, second, ops.to_host(logits)), cautions)
    return found | _on_fragments(ops, said, fragments, truth.object[commonest(fragments.of_patch, owner, weight)])


def _embedding(
    ops: TorchOperations,
    embedding: Tensor,
    owner: np.ndarray,
    share: np.ndarray,
    weight: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> Tensor:
    """The network cannot tell like objects apart by their place, so only those that touch are pushed apart."""
    means = ops.pool(embedding, owner, share)
    pull = ((embedding - ops.take(means, owner)).norm(dim=1) - PULL).relu().square()
    across = (owner[first] != owner[second]) & (weight[first] * weight[second] > 0)
    a, b = np.divmod(np.unique(owner[first[across]] * len(means) + owner[second[across]]), len(means))
    push = (2 * PUSH - (ops.take(means, a) - ops.take(means, b)).norm(dim=1)).relu().square()
    return _mean(pull, weight) + _mean(push, np.ones(len(a))) + 0.001 * means.norm(dim=1).mean()


def _on_fragments(
    ops: TorchOperations, said: network.Prediction, fragments: Fragments, owner: np.ndarray
) -> dict[str, Tensor]:
    chosen = grouping.sample_candidates(fragments)
    similar, scores = grouping.compare(ops, said, fragments, chosen, everything=True)
    a, b, weight = similar.fragment, similar.candidate, fragments.blobs.area.clip(0, 100) ** 0.5 * (owner >= 0)
    found = grouping.assign(grouping.suppress(fragments, similar.settled(ops)), chosen, scores.settled(ops))

    # The softmax is over a fragment's candidates and "none", which has the logit 0.
    matched = _match(owner, found, fragments.blobs.area)[owner]
    right = found[scores.candidate] == matched[scores.fragment]
    odds, rows = scores.logits.clamp(-20, 20).exp(), _index(scores.fragment)
    total = torch.ones(len(owner)).index_add(0, rows, odds)
    alone = np.bincount(scores.fragment, right, len(owner)) == 0
    hit = _tensor(alone).index_add(0, rows, odds * _tensor(right))
    lost = alone & (np.bincount(scores.fragment, owner[scores.fragment] == owner[scores.candidate], len(owner)) > 0)
    return {
        "similarity": _binary(similar.logits, owner[a] == owner[b], np.minimum(weight[a], weight[b])),
        "grouping": 0.3 * _mean((total / hit).log(), weight * (matched >= 0) * ~lost),
    }


def _match(owner: np.ndarray, found: np.ndarray, area: np.ndarray) -> np.ndarray:
    """The found object of each true one by the Hungarian algorithm on IoU; -1 for none, as in an extra last row."""
    known = owner >= 0
    shared = csr_array((area[known], (owner[known], found[known])), (owner.max() + 2, found.max() + 1)).toarray()
    iou = shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared + 1e-9)
    rows, columns = linear_sum_assignment(iou, maximize=True)
    matched = np.full(len(iou), -1)
    matched[rows] = np.where(iou[rows, columns] > 0, columns, -1)
    return matched


def _binary(logits: Tensor, truth: np.ndarray, weight: np.ndarray) -> Tensor:
    return _mean(functional.binary_cross_entropy_with_logits(logits, _tensor(truth), reduction="none"), weight)


def _mean(values: Tensor, weight: np.ndarray) -> Tensor:
    return values @ _tensor(weight / (weight.sum() + 1e-9))


def _tensor(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


def _index(values: np.ndarray) -> Tensor:
    return torch.as_tensor(values).long()
