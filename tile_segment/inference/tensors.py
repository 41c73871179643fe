"""The network's operations in plain torch: differentiable, and on any device. Training and the GPU engine use them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor

from tile_segment.geometry import planes as formulas
from tile_segment.geometry.cells import Cells
from tile_segment.geometry.lanes import WIDTH
from tile_segment.geometry.planes import TRIALS, Vector
from tile_segment.geometry.pyramid import Level
from tile_segment.inference.cpu.engine import make_graph
from tile_segment.inference.network import Graph


def edge_vectors(xyz: Tensor, ends: Tensor) -> Vector:
    x, y, z = (_at(column, ends) - column[:, None] for column in xyz.T.contiguous())
    return x, y, z


def local_planes(xyz: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """The smooth and the sharp plane of every cell."""
    edge = edge_vectors(xyz, neighbours)
    first, second = (edge_vectors(xyz, neighbours[:, list(ranks)]) for ranks in TRIALS)
    sharp = formulas.sharp_weights(edge, first, second, torch.arange(WIDTH, device=xyz.device))
    return torch.cat(formulas.fit_plane(edge, torch.ones_like(sharp)), 1), torch.cat(formulas.fit_plane(edge, sharp), 1)


def _at(x: Tensor, rows: Tensor) -> Tensor:
    return x.index_select(0, rows.flatten()).unflatten(0, tuple(rows.shape))


class TorchEngine:
    """See `network.Engine` for what each operation does."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights
        self.device = next(iter(weights.values())).device

    def turn(self) -> AbstractContextManager[object]:
        return nullcontext()

    def graph(self, cells: Cells) -> Graph:
        return self.upload(make_graph(cells))

    def upload(self, graph: Graph) -> Graph:
        def send(*arrays: np.ndarray) -> list[Tensor]:
            return [torch.from_numpy(a.astype(np.int64) if a.dtype == np.int32 else a).to(self.device) for a in arrays]

        cells = Cells(*send(graph.cells.xyz, graph.cells.keys, graph.cells.traits))
        neighbours, smooth, sharp = send(graph.neighbours, graph.smooth, graph.sharp)
        return Graph(cells, neighbours, [Level(*send(v.parent, v.table)) for v in graph.pyramid], smooth, sharp)

    def to_host(self, array: Tensor) -> np.ndarray:
        return array.detach().cpu().contiguous().numpy()

    def linear(self, name: str, *inputs: Tensor, relu: bool = True) -> Tensor:
        x = torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0]
        out = torch.addmm(self.weights[f"{name}.bias"], x, self.weights[f"{name}.weight"])
        return out.relu_() if relu else out

    def convolve(self, name: str, x: Tensor, level: Level) -> Tensor:
        padded = torch.nn.functional.pad(x, (0, 0, 1, 0))
        return x + self.linear(name, _at(padded, level.table + 1).flatten(1))

    def pool(self, x: Tensor, level: Level) -> Tensor:
        sums = x.new_zeros(len(level.table), x.shape[1]).index_add_(0, level.parent, x)
        return sums / torch.bincount(level.parent)[:, None]

    def unpool(self, x: Tensor, coarse: Tensor, level: Level) -> Tensor:
        return x + _at(coarse, level.parent)

    def describe(self, graph: Graph, one: Tensor, other: Tensor) -> Tensor:
        columns = (each.detach().split(1, 1) for each in (one, other, graph.cells.traits))
        return torch.cat(formulas.cell_features(*columns), 1)

    def orientation(self, planes: Tensor) -> Tensor:
        return planes[:, [0, 0, 0, 1, 1, 2]] * planes[:, [0, 1, 2, 1, 2, 2]]

    def pairs(self, graph: Graph, planes: Tensor) -> Tensor:
        planes = planes.detach()
        far = [_at(column, graph.neighbours) for column in planes.T[:5].contiguous()]
        features = formulas.pair_features(edge_vectors(graph.cells.xyz, graph.neighbours), planes.split(1, 1), far)
        return torch.stack(features).flatten(1).T

    def pointnet(self, name: str, graph: Graph, pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        hidden = self._hidden(name, graph, pairs, near, far)
        return torch.cat([hidden.max(1).values, hidden.sum(1) / WIDTH], 1)

    def score(self, name: str, graph: Graph, pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        return self._hidden(name, graph, pairs, near, far) @ self.weights[f"{name}.out"] + self.weights[f"{name}.bias"]

    def refit(self, graph: Graph, logits: Tensor) -> Tensor:
        edge = edge_vectors(graph.cells.xyz, graph.neighbours)
        return torch.cat(formulas.fit_plane(edge, formulas.trusted_weights(logits)), 1)

    def _hidden(self, name: str, graph: Graph, pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        hidden = torch.addmm(far.index_select(0, graph.neighbours.flatten()), pairs, self.weights[f"{name}.pair"])
        return (hidden.unflatten(0, (-1, WIDTH)) + near[:, None]).relu_()
