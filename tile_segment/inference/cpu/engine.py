"""The engine for a CPU. It needs no torch, which keeps start-up short."""

import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from tile_segment.geometry.cells import Cells
from tile_segment.geometry.lanes import WIDTH
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.geometry.planes import CELL_WIDTH, PLANE_WIDTH
from tile_segment.geometry.pyramid import Level, make_pyramid
from tile_segment.inference.cpu import dense, edges
from tile_segment.inference.network import Graph
from tile_segment.kernels import spread


class _Buffers(threading.local):
    """A thread's memory for layers' outputs. It is used again, as fresh pages cost as much as a layer."""

    def __init__(self) -> None:
        self.free: list[np.ndarray] = []

    def lend(self, rows: int, width: int) -> np.ndarray:
        """The memory comes back once the array and all its views are gone."""
        size = rows * width
        fitting = [i for i, each in enumerate(self.free) if size <= len(each) <= 2 * size]
        if not fitting:  # what is nearly large enough would stay unused for good
            self.free[:] = [each for each in self.free if not size > len(each) > size // 2]
        buffer = self.free.pop(fitting[0]) if fitting else np.empty(size + size // 8, np.float32)
        lent = np.frombuffer(buffer.data, np.float32, size)  # views of a slice would hold `buffer`, and not the slice
        weakref.finalize(lent, self.free.append, buffer)
        return lent.reshape(rows, width)


_BUFFERS = _Buffers()


def make_graph(cells: Cells, threads: int = 1) -> Graph:
    neighbours = find_neighbours(cells.xyz, cells.keys, threads)
    smooth, sharp = np.empty((2, len(neighbours), PLANE_WIDTH), np.float32)
    spread(edges.local_planes, len(neighbours), threads, cells.xyz, neighbours, smooth, sharp)
    return Graph(cells, neighbours, make_pyramid(cells.keys, threads), smooth, sharp)


@dataclass(frozen=True)
class CpuEngine:
    """See `network.Engine` for what each operation does."""

    weights: Mapping[str, np.ndarray]
    threads: int = 1

    def turn(self) -> AbstractContextManager[object]:
        return nullcontext()

    def graph(self, cells: Cells) -> Graph:
        return make_graph(cells, self.threads)

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def linear(self, name: str, *inputs: np.ndarray, relu: bool = True) -> np.ndarray:
        x, y = (*inputs, np.empty((len(inputs[0]), 0), np.float32))[:2]
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self._run(dense.linear, len(bias), x, y, weight, bias, 0.0 if relu else -np.inf)

    def convolve(self, name: str, x: np.ndarray, level: Level) -> np.ndarray:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self._run(dense.convolve, len(bias), x, level.table, weight, bias)

    def pool(self, x: np.ndarray, level: Level) -> np.ndarray:
        out = np.empty((len(level.table), x.shape[1]), np.float32)
        dense.pool(x, level.parent, out)
        return out

    def unpool(self, x: np.ndarray, coarse: np.ndarray, level: Level) -> np.ndarray:
        spread(dense.unpool, len(x), self.threads, x, coarse, level.parent)
        return x

    def describe(self, graph: Graph, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return self._run(edges.describe, CELL_WIDTH, one, other, graph.cells.traits)

    def orientation(self, planes: np.ndarray) -> np.ndarray:
        return self._run(edges.orientation, 6, planes)

    def pairs(self, graph: Graph, planes: np.ndarray) -> np.ndarray:
        return planes

    def pointnet(self, name: str, graph: Graph, pairs: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
        layer = graph.cells.xyz, graph.neighbours, pairs, near, far, self.weights[f"{name}.pair"]
        return self._run(edges.pair_layer, 2 * near.shape[1], *layer, np.empty(0, np.float32), 0.0)

    def score(self, name: str, graph: Graph, pairs: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
        layer = graph.cells.xyz, graph.neighbours, pairs, near, far, self.weights[f"{name}.pair"]
        readout = self.weights[f"{name}.out"], float(self.weights[f"{name}.bias"][0])
        return self._run(edges.pair_layer, WIDTH, *layer, *readout)

    def refit(self, graph: Graph, logits: np.ndarray) -> np.ndarray:
        return self._run(edges.refit, PLANE_WIDTH, graph.cells.xyz, graph.neighbours, logits)

    def _run(self, work: Callable[..., None], width: int, *inputs: Any) -> np.ndarray:
        out = _BUFFERS.lend(len(inputs[0]), width)
        spread(work, len(out), self.threads, *inputs, out)
        return out
