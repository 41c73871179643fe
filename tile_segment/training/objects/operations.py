"""The object network's operations with gradients. The one over edges keeps its kernel, as torch is slow at it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tile_segment.geometry.lanes import WIDTH, bits_at_most, first_bit, load, store
from tile_segment.geometry.union_find import label_count
from tile_segment.kernels import kernel
from tile_segment.objects.graph import NODE_PAIR_WIDTH, Level
from tile_segment.objects.operations import CHANNELS, edge_values, strongest_edges


class TorchOperations:
    """See `objects.operations.Operations` for what each does."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.weights = weights

    def to_host(self, x: Tensor) -> np.ndarray:
        return x.detach().contiguous().numpy()

    def linear(self, name: str, *inputs: Tensor | np.ndarray, relu: bool = True) -> Tensor:
        parts = list(map(torch.as_tensor, inputs))
        x = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        out = torch.addmm(self.weights[f"{name}.bias"], x, self.weights[f"{name}.weight"])
        return out.relu_() if relu else out

    def gather(self, name: str, level: Level, near: Tensor, far: Tensor) -> Tensor:
        return _Gather.apply(level, self.weights[f"{name}.pair"], near, far)

    def pool(self, x: Tensor, group: np.ndarray, share: np.ndarray) -> Tensor:
        sums = x.new_zeros(label_count(group), x.shape[1])
        return sums.index_add(0, torch.as_tensor(group).long(), x * torch.as_tensor(share)[:, None])

    def take(self, x: Tensor, rows: np.ndarray) -> Tensor:
        return x.index_select(0, torch.as_tensor(rows).long())


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, level: Level, *tensors: Tensor) -> Tensor:
        inputs = level.neighbours, level.pairs, *(tensor.detach().numpy() for tensor in tensors)
        out = strongest_edges(*inputs)
        context.arrays = *inputs, out
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        weight, near, far = map(torch.from_numpy, _gradients(*context.arrays, gradients[0].contiguous().numpy()))
        return None, weight.T, near, far


@kernel
def _gradients(
    neighbours: np.ndarray,
    pairs: np.ndarray,
    weight: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    out: np.ndarray,
    gradient: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A channel's gradient goes to the first edge that reached its maximum."""
    of_weight, of_near, of_far = (
        np.zeros((CHANNELS, NODE_PAIR_WIDTH), np.float32),
        np.zeros_like(near),
        np.zeros_like(far),
    )
    for i in range(len(near)):
        waiting = 0
        for part in range(4):
            waiting |= bits_at_most(1e-12 - load(out, i * CHANNELS + part * WIDTH), 0.0) << part * WIDTH
        for k in range(neighbours.shape[1]):
            j, hits = neighbours[i, k], 0
            values = edge_values(pairs[i, k], weight, far, j)
            for part in range(4):
                at = i * CHANNELS + part * WIDTH
                hits |= bits_at_most(load(out, at), values[part] + load(near, at)) << part * WIDTH
            hits &= waiting
            waiting &= ~hits
            pair = load(pairs, (i * neighbours.shape[1] + k) * NODE_PAIR_WIDTH)
            while hits:
                c = first_bit(hits)
                hits &= hits - 1
                of_near[i, c] = gradient[i, c]
                of_far[j, c] += gradient[i, c]
                store(of_weight, c * NODE_PAIR_WIDTH, load(of_weight, c * NODE_PAIR_WIDTH) + pair * gradient[i, c])
    return of_weight, of_near, of_far
