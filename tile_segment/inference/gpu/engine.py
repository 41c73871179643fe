"""The engine for CUDA GPUs: who may use which GPU."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from queue import SimpleQueue

import numpy as np
import torch
from torch import Tensor

from tile_segment.geometry.cells import Cells
from tile_segment.geometry.pyramid import Level
from tile_segment.inference.cpu.engine import make_graph
from tile_segment.inference.gpu.halves import GpuFullError
from tile_segment.inference.network import Graph
from tile_segment.inference.tensors import TorchEngine


@dataclass
class _Card:
    device: torch.device
    weights: Mapping[str, Tensor] | None = None  # uploaded in its first turn


class GpuEngine(TorchEngine):
    """Plain torch on whichever GPU is free, with the graph made on the CPU. Subclasses bring faster kernels."""

    def __init__(self, weights: Mapping[str, np.ndarray], devices: Sequence[str]) -> None:
        self._stored = weights
        self._thread = threading.local()  # holds the card of the thread's turn
        self._free: SimpleQueue[_Card] = SimpleQueue()
        for device in devices:
            self._free.put(_Card(torch.device(device)))

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._thread.card.device

    @property
    def weights(self) -> Mapping[str, Tensor]:  # type: ignore[override]
        return self._thread.card.weights

    @contextmanager
    def turn(self) -> Iterator[None]:
        card = self._thread.card = self._free.get()
        try:
            with (
                torch.inference_mode(),
                torch.cuda.device(card.device) if card.device.type == "cuda" else nullcontext(),
            ):
                if card.weights is None:
                    card.weights = {name: torch.tensor(w, device=card.device) for name, w in self._stored.items()}
                yield
        except RuntimeError as error:
            # The driver, cuBLAS, Triton and spconv each report a full GPU in their own words.
            if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error) or "ALLOC_FAIL" in str(error):
                raise GpuFullError("The GPU has no free memory. Stop what else uses it, or use --device cpu.") from None
            raise
        finally:
            del self._thread.card
            self._free.put(card)

    def graph(self, cells: Cells) -> Graph:
        return self.upload(make_graph(cells, torch.get_num_threads()))

    def linear(self, name: str, *inputs: Tensor, relu: bool = True) -> Tensor:
        """Takes the inputs one by one, to spare the memory of a joined copy."""
        weights = self.weights[f"{name}.weight"].split([x.shape[1] for x in inputs])
        out = torch.addmm(self.weights[f"{name}.bias"], inputs[0], weights[0])
        for x, weight in zip(inputs[1:], weights[1:], strict=True):
            out.addmm_(x, weight)
        return out.relu_() if relu else out

    def pool(self, x: Tensor, level: Level) -> Tensor:
        """Adds each voxel's rows in order. Atomic additions would round differently from run to run."""
        if not len(x):
            return x
        voxels = torch.arange(len(level.table) + 1, dtype=level.parent.dtype, device=x.device)
        return torch.segment_reduce(x, "mean", lengths=torch.searchsorted(level.parent, voxels).diff(), unsafe=True)

    def unpool(self, x: Tensor, coarse: Tensor, level: Level) -> Tensor:
        return x.add_(coarse.index_select(0, level.parent))
