"""The GPU engine where Triton is missing: spconv does the convolutions."""

import torch
from spconv.pytorch.ops import indice_conv
from torch import Tensor

from tile_segment.geometry.pyramid import Level
from tile_segment.inference.gpu.engine import GpuEngine


class SpconvEngine(GpuEngine):
    def convolve(self, name: str, x: Tensor, level: Level) -> Tensor:
        if not len(x):
            return x
        filters = self.weights[f"{name}.weight"].T.reshape(-1, 3, 3, 3, x.shape[1]).contiguous()
        # Not spconv's submanifold mode, which takes adjacency to be mutual. Between voxels of two sizes it is not.
        sums = indice_conv(x, filters, *spconv_pairs(level.table), len(x), subm=False)
        return x + (sums + self.weights[f"{name}.bias"]).relu_()


def spconv_pairs(table: Tensor) -> tuple[Tensor, Tensor]:
    """The (2, 27, v) source and target voxels at each offset, and how many of them, from the front, exist."""
    sources = table.T.contiguous()
    targets = torch.argsort((sources < 0).to(torch.uint8), dim=1, stable=True)
    return torch.stack([sources.gather(1, targets).int(), targets.int()]), (sources >= 0).sum(1).int()
