"""The GPU engine at full speed: all stays on the GPU, and no hidden layer is stored for each edge."""

from typing import Any

import torch
import triton
from torch import Tensor

from tile_segment.geometry.cells import Cells
from tile_segment.geometry.lanes import WIDTH
from tile_segment.geometry.planes import CELL_WIDTH, PLANE_WIDTH, TRIALS
from tile_segment.geometry.pyramid import Level
from tile_segment.inference.gpu import kernels, neighbours
from tile_segment.inference.gpu.engine import GpuEngine
from tile_segment.inference.gpu.pyramid import make_pyramid
from tile_segment.inference.network import Graph


class TritonEngine(GpuEngine):
    def graph(self, cells: Cells) -> Graph:
        if not len(cells.keys):
            return super().graph(cells)
        cells = Cells(*(torch.from_numpy(array).to(self.device) for array in (cells.xyz, cells.keys, cells.traits)))
        ends = self.find_neighbours(cells.xyz)
        trials = torch.tensor(TRIALS, dtype=torch.int32, device=self.device)
        smooth, sharp = (cells.xyz.new_empty(len(ends), PLANE_WIDTH) for _ in range(2))
        self.launch(kernels.local_planes, 8, cells.xyz, ends, trials, smooth, sharp)
        return Graph(cells, ends, make_pyramid(cells.keys), smooth, sharp)

    def find_neighbours(self, xyz: Tensor, fan: int = 32) -> Tensor:
        """`fan` is the number of children of a box in the search tree."""
        out = xyz.new_empty(len(xyz), WIDTH, dtype=torch.int32)
        boxes = neighbours.box_tree(xyz, fan)
        self.launch(neighbours.search, neighbours.WARP_CELLS, xyz, *boxes, out, FAN=fan, num_warps=1)
        return out

    def convolve(self, name: str, x: Tensor, level: Level) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"].half(), self.weights[f"{name}.bias"]
        return self._run(kernels.convolve, 64, len(bias), x, x.half(), level.table, weight, bias, CHANNELS=len(bias))

    def describe(self, graph: Graph, one: Tensor, other: Tensor) -> Tensor:
        return self._run(kernels.describe, 128, CELL_WIDTH, one, other, graph.cells.traits)

    def pairs(self, graph: Graph, planes: Tensor) -> Tensor:
        return planes

    def pointnet(self, name: str, graph: Graph, pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        layer = graph.cells.xyz, graph.neighbours, pairs, near, far, self.weights[f"{name}.pair"]
        return self._run(kernels.pointnet, 8, 2 * near.shape[1], *layer, HIDDEN=near.shape[1])

    def score(self, name: str, graph: Graph, pairs: Tensor, near: Tensor, far: Tensor) -> Tensor:
        layer = graph.cells.xyz, graph.neighbours, pairs, near, far, self.weights[f"{name}.pair"]
        readout = self.weights[f"{name}.out"], self.weights[f"{name}.bias"]
        return self._run(kernels.score, 8, WIDTH, *layer, *readout, HIDDEN=near.shape[1])

    def refit(self, graph: Graph, logits: Tensor) -> Tensor:
        return self._run(kernels.refit, 8, PLANE_WIDTH, graph.cells.xyz, graph.neighbours, logits)

    def launch(self, kernel: Any, block: int, *tensors: Tensor, **constants: int) -> None:
        """One program for each `block` rows of the last tensor, which is an output."""
        if count := len(tensors[-1]):
            kernel[(triton.cdiv(count, block),)](*(t.contiguous() for t in tensors), count, BLOCK=block, **constants)

    def _run(self, kernel: Any, block: int, width: int, *inputs: Tensor, **constants: int) -> Tensor:
        out = inputs[0].new_empty(len(inputs[0]), width)
        self.launch(kernel, block, *inputs, out, **constants)
        return out
