"""The engine for training on a CPU: torch, with the pair layers and their gradients as kernels.

Those layers are most of the work, and torch would store a hidden row for every edge.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from tile_segment.geometry.lanes import WIDTH, at_most, larger, load, repeat, store
from tile_segment.geometry.planes import PAIR_WIDTH
from tile_segment.inference.cpu import edges
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.network import Graph
from tile_segment.inference.tensors import TorchEngine
from tile_segment.kernels import kernel


class TrainingEngine(TorchEngine):
    """For one graph, on the host."""

    def __init__(self, weights: dict[str, Tensor], graph: Graph) -> None:
        super().__init__(weights)
        self.host = graph
        self.kernels = CpuEngine({name: weight.detach().numpy() for name, weight in weights.items()})

    def describe(self, graph: Graph, one: Tensor, other: Tensor) -> Tensor:
        return torch.from_numpy(self.kernels.describe(self.host, _array(one), _array(other)))

    def pairs(self, graph: Graph, planes: Tensor) -> Tensor:
        return planes.detach()

    def pointnet(self, name: str, graph: Graph, pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        return _PairLayer.apply(self.host, pairs, near, far, self.weights[f"{name}.pair"], torch.empty(0))

    def score(self, name: str, graph: Graph, pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        weight, readout, bias = (self.weights[f"{name}.{part}"] for part in ("pair", "out", "bias"))
        return _PairLayer.apply(self.host, pairs, near, far, weight, readout) + bias


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _PairLayer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, graph: Graph, *inputs: Tensor) -> Tensor:
        context.layer = graph.cells.xyz, graph.neighbours, *map(_array, inputs)
        _, near, _, _, readout = inputs
        out = np.empty((len(near), WIDTH if len(readout) else 2 * near.shape[1]), np.float32)
        edges.pair_layer(0, len(out), *context.layer, 0.0, out)
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *map(torch.from_numpy, _slopes(*context.layer, _array(slopes[0])))


@kernel
def _slopes(
    xyz: np.ndarray,
    ends: np.ndarray,
    planes: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    weight: np.ndarray,
    readout: np.ndarray,
    above: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Of the loss by `near`, `far`, `weight` and `readout`, from its slope by the output of `edges.pair_layer`."""
    by_near, by_far, by_weight = np.empty_like(near), np.zeros_like(far), np.zeros_like(weight)
    by_readout, width = np.zeros_like(readout), near.shape[1]
    features, hidden = np.empty((PAIR_WIDTH, WIDTH), np.float32), np.empty((WIDTH, WIDTH), np.float32)
    for i in range(len(near)):
        edges.store_features(xyz, ends, planes, i, features)
        for column in range(0, width, WIDTH):
            own, most, total = load(near, i * width + column), repeat(0.0), repeat(0.0)
            for k in range(WIDTH):
                units = edges.hidden_units(features, k, weight, column, own + load(far, ends[i, k] * width + column))
                store(hidden, k * WIDTH, units)
                most = larger(most, units)
            for k in range(WIDTH):
                units, there = load(hidden, k * WIDTH), ends[i, k] * width + column
                if len(readout):
                    slope = load(readout, column) * above[i, k]
                    store(by_readout, column, load(by_readout, column) + units * above[i, k])
                else:
                    slope = load(above, 2 * i * width + column) * at_most(most, units)
                    slope = slope + load(above, (2 * i + 1) * width + column) * (1.0 / WIDTH)
                slope = slope * (1.0 - at_most(units, 0.0))
                total = total + slope
                store(by_far, there, load(by_far, there) + slope)
                for f in range(PAIR_WIDTH):
                    store(by_weight, f * width + column, load(by_weight, f * width + column) + slope * features[f, k])
            store(by_near, i * width + column, total)
    return by_near, by_far, by_weight, by_readout
