"""PrimitiveNet's three losses: geometry, primitive type and edges."""

import torch
from torch import Tensor
from torch.nn import functional

from tile_segment.geometry.planes import Planes
from tile_segment.inference.network import Graph, Prediction
from tile_segment.training.examples import Example
from tile_segment.training.metrics import LEFT_OUT


def losses(graph: Graph, prediction: Prediction, truth: Example, boundary_weight: float) -> dict[str, Tensor]:
    instance, primitive, normal, offset = (
        torch.from_numpy(column).to(graph.neighbours.device)
        for column in (truth.instance, truth.primitive, truth.normal, truth.offset)
    )
    return {
        "geometry": _geometry(prediction.planes, normal.float(), offset.float()),
        "type": _type(prediction.types, primitive.long()),
        "edges": _edges(graph.neighbours, prediction, instance, primitive != LEFT_OUT, boundary_weight),
    }


def _geometry(planes: Tensor, normal: Tensor, offset: Tensor) -> Tensor:
    """Distances and not their squares, so that the hopeless cells at corners do not rule the rest."""
    named, cosine = Planes(*planes.T), (planes[:, :3] * normal).sum(1)
    tilt = (1 - cosine * cosine).clamp(min=0).add(1e-3).sqrt()
    shift = (named.offset * cosine - offset).abs() / named.reach
    return ((tilt + 2 * shift.clamp(max=1)) * normal.any(1)).mean()


def _type(logits: Tensor, primitive: Tensor) -> Tensor:
    return 0.3 * functional.cross_entropy(logits, primitive, ignore_index=LEFT_OUT, reduction="none").mean()


def _edges(neighbours: Tensor, prediction: Prediction, instance: Tensor, known: Tensor, boundary: float) -> Tensor:
    here, there = instance[:, None], instance[neighbours]
    same = (here == there) & (here >= 0)
    weight = torch.where(same, 1.0, torch.where((here < 0) & (there < 0), 0.2, boundary))
    weight = weight * (known[:, None] & known[neighbours])
    draft, final = (
        functional.binary_cross_entropy_with_logits(logits, same.float(), weight)
        for logits in (prediction.drafts, prediction.edges)
    )
    return 0.4 * draft + final
