"""Choosing where the network runs. torch is imported only if it may find a GPU, as the import takes seconds."""

import ctypes
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.extras import install_command, require
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.network import Engine


@dataclass(frozen=True)
class Device:
    kind: str  # "cpu" or "cuda"
    description: str


_most_gpus: int | None = None


def keep_to_one_gpu() -> None:
    """For a process that sees all GPUs, but is one of several that share them."""
    global _most_gpus
    _most_gpus = 1


def has_driver() -> bool:
    """Whether NVIDIA's driver loads. Asking the linker's cache would miss it in many containers."""
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    except OSError:
        return False


def pick_device(wanted: str = "auto") -> Device:
    if wanted not in ("auto", "cpu", "cuda"):
        raise TileSegmentError(f"There is no device '{wanted}'. Choose auto, cpu or cuda.")
    if wanted == "cuda":
        require("torch", "gpu", "--device cuda")
    if wanted == "cuda" or (wanted == "auto" and has_driver()):
        if not find_spec("torch"):
            return Device("cpu", f"CPU (to use the NVIDIA GPU, run: {install_command('gpu')})")
        import torch

        if torch.cuda.is_available():
            names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
            return Device("cuda", f"GPU ({', '.join(names)})")
        if wanted == "cuda":
            raise TileSegmentError("torch finds no CUDA GPU. Install a CUDA build of torch, or use --device cpu.")
    return Device("cpu", "CPU")


def open_engine(device: Device, weights: Mapping[str, np.ndarray], threads: int = 1) -> Engine:
    """`threads` is the number of cores that one job may use."""
    if device.kind == "cpu":
        return CpuEngine(weights, threads)
    from tile_segment.inference.gpu.choice import open_gpu

    return open_gpu(weights, _most_gpus)
