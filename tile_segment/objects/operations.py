"""The operations that the object network is written in, on the CPU. Training has differentiable twins."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from tile_segment.geometry.arrays import Array
from tile_segment.geometry.lanes import WIDTH, larger, load, store
from tile_segment.geometry.union_find import label_count
from tile_segment.inference.cpu import dense
from tile_segment.kernels import inline, kernel
from tile_segment.objects.graph import NODE_PAIR_WIDTH, Level

CHANNELS = 4 * WIDTH


class Operations(Protocol):
    """`name` picks the weights."""

    def to_host(self, x: Array) -> np.ndarray: ...

    def linear(self, name: str, *inputs: Array, relu: bool = True) -> Array:
        """A dense layer over the inputs side by side. They may be NumPy arrays."""

    def gather(self, name: str, level: Level, near: Array, far: Array) -> Array:
        """The maximum over a node's edges of relu(pairs W + near[node] + far[neighbour])."""

    def pool(self, x: Array, group: np.ndarray, share: np.ndarray) -> Array:
        """The sum of each group's rows, each times its share."""

    def take(self, x: Array, rows: np.ndarray) -> Array: ...


class CpuOperations:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights

    def to_host(self, x: np.ndarray) -> np.ndarray:
        return x

    def linear(self, name: str, *inputs: np.ndarray, relu: bool = True) -> np.ndarray:
        x, y = inputs[0], inputs[1] if len(inputs) == 2 else np.hstack([inputs[0][:, :0], *inputs[1:]])
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        out = np.empty((len(x), len(bias)), np.float32)
        dense.linear(0, len(x), *map(np.ascontiguousarray, (x, y)), weight, bias, 0.0 if relu else -np.inf, out)
        return out

    def gather(self, name: str, level: Level, near: np.ndarray, far: np.ndarray) -> np.ndarray:
        return strongest_edges(level.neighbours, level.pairs, self.weights[f"{name}.pair"], near, far)

    def pool(self, x: np.ndarray, group: np.ndarray, share: np.ndarray) -> np.ndarray:
        return sum_rows(x, group, share, label_count(group))

    def take(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return x.take(rows, axis=0)


@inline
def edge_values(pair: np.ndarray, weight: np.ndarray, far: np.ndarray, row: int) -> tuple:
    """pair @ weight + far[row], in four sets of lanes."""
    at = row * CHANNELS
    a, b, c, d = load(far, at), load(far, at + WIDTH), load(far, at + 2 * WIDTH), load(far, at + 3 * WIDTH)
    for f in range(NODE_PAIR_WIDTH):
        at, value = f * CHANNELS, pair[f]
        a, b = a + load(weight, at) * value, b + load(weight, at + WIDTH) * value
        c, d = c + load(weight, at + 2 * WIDTH) * value, d + load(weight, at + 3 * WIDTH) * value
    return a, b, c, d


@kernel
def strongest_edges(
    neighbours: np.ndarray, pairs: np.ndarray, weight: np.ndarray, near: np.ndarray, far: np.ndarray
) -> np.ndarray:
    out = np.zeros_like(near)
    for i in range(len(near)):
        for k in range(neighbours.shape[1]):
            values = edge_values(pairs[i, k], weight, far, neighbours[i, k])
            for part in range(4):
                at = i * CHANNELS + part * WIDTH
                store(out, at, larger(values[part] + load(near, at), load(out, at)))
    return out


@kernel
def sum_rows(x: np.ndarray, group: np.ndarray, share: np.ndarray, count: int) -> np.ndarray:
    out = np.zeros((count, x.shape[1]), x.dtype)
    for row in range(len(x)):
        source, target, part = x[row], out[group[row]], share[row]
        for column in range(len(source)):
            target[column] += source[column] * part
    return out
