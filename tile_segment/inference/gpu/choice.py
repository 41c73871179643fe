"""Which GPUs to use, and which kernels."""

import warnings
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import torch

from tile_segment.geometry.cells import Layout, make_cells
from tile_segment.geometry.cloud import sort_points
from tile_segment.inference.gpu.engine import GpuEngine
from tile_segment.inference.gpu.halves import GpuFullError
from tile_segment.inference.network import Engine, predict

LEAST_FREE_BYTES = 2**29


def open_gpu(weights: Mapping[str, np.ndarray], most: int | None = None) -> Engine:
    """The fastest engine that works here, on up to `most` GPUs. Triton can be installed and yet lack a C compiler."""
    devices = _devices(most)
    for name, load in (("Triton", _triton), ("spconv", _spconv)):
        try:
            engine = load()(weights, devices)
            _warm_up(engine, len(devices))
            return engine
        except GpuFullError:
            raise
        except Exception as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name == name.lower()):
                warnings.warn(f"{name} does not work here, so slower GPU code runs: {error!r:.300}", stacklevel=2)
    return GpuEngine(weights, devices)


def _devices(most: int | None) -> list[str]:
    """The GPUs that other programs have not filled, or else the first."""
    devices = []
    for index in range(torch.cuda.device_count())[:most]:
        with suppress(RuntimeError):  # too full even to ask
            if torch.cuda.mem_get_info(index)[0] >= LEAST_FREE_BYTES:
                devices.append(f"cuda:{index}")
    return devices or ["cuda:0"]


def _triton() -> type[GpuEngine]:
    from tile_segment.inference.gpu.triton_engine import TritonEngine

    return TritonEngine


def _spconv() -> type[GpuEngine]:
    from tile_segment.inference.gpu.spconv_engine import SpconvEngine

    return SpconvEngine


def _warm_up(engine: Engine, turns: int) -> None:
    """Compile and run every kernel. Turns go round the GPUs."""
    cloud = sort_points(np.random.default_rng(0).uniform(0, 6, (100, 3)))
    cells = make_cells(cloud, Layout(np.ones(100, np.int32), np.zeros(100, np.uint8), np.zeros((100, 3), np.int16)))
    for _ in range(turns):
        with engine.turn():
            if not np.isfinite(engine.to_host(predict(engine, engine.graph(cells)).edges)).all():
                raise ArithmeticError("the scores of a trial scene are not finite")
