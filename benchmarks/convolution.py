"""Time one 3x3x3 convolution of 32 channels in Triton, spconv and plain torch, and a whole job.

    python benchmarks/convolution.py --voxels 1.5M

Without a GPU, `TRITON_INTERPRET=1` and `--device cpu --voxels 200` check that it runs.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from scenes import point_count

from tile_segment.geometry.cells import TRAIT_WIDTH, Cells
from tile_segment.geometry.morton import morton_keys
from tile_segment.geometry.pyramid import Level
from tile_segment.inference.gpu.engine import GpuEngine
from tile_segment.inference.gpu.triton_engine import TritonEngine
from tile_segment.inference.network import predict
from tile_segment.storage.weights import load_weights

LAYER = "down0"


def milliseconds(work: Callable[[], object], device: torch.device) -> float:
    """The median, after a first call that compiles and tunes."""
    times = []
    for _ in range(21 if device.type == "cuda" else 2):
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[1:])


def hills(voxels: int) -> Cells:
    """A cell in each voxel of a rolling surface."""
    x, y = np.divmod(np.arange(voxels), int(voxels**0.5))
    xyz = np.column_stack([x, y, 12 + 5 * np.sin(x / 9) + 5 * np.sin(y / 13)]) + 0.5
    keys, order = np.unique(morton_keys(xyz), return_index=True)
    return Cells(xyz[order].astype(np.float32), keys, np.ones((len(keys), TRAIT_WIDTH), np.float32))


def adjacency(voxels: torch.Tensor) -> torch.Tensor:
    """The (v, 27) table of `Level`, for voxels of one size."""
    strides, steps = voxels.new_tensor([1 << 40, 1 << 20, 1]), voxels.new_tensor([-1, 0, 1])
    own = (voxels * strides).sum(1)
    keys, order = own.sort()
    wanted = own[:, None] + (torch.cartesian_prod(steps, steps, steps) * strides).sum(1)
    found = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
    return torch.where(keys[found] == wanted, order[found], -1).int()


def spconv_layer(engine: GpuEngine, x: torch.Tensor, voxels: torch.Tensor) -> Callable[[], torch.Tensor]:
    """spconv at its best: its own submanifold layer in half precision, with the pairs found beforehand."""
    import spconv.pytorch as spconv

    dtype = torch.float16 if x.is_cuda else torch.float32
    layer = spconv.SubMConv3d(32, 32, 3, bias=False, indice_key="pairs").to(x.device, dtype).eval()
    layer.weight.copy_(engine.weights[f"{LAYER}.weight"].T.reshape(32, 3, 3, 3, 32))
    places = torch.nn.functional.pad(voxels, (1, 0)).int().contiguous()
    sparse = spconv.SparseConvTensor(x.to(dtype), places, (voxels.amax(0) + 1).tolist(), 1)
    sparse = layer(sparse).replace_feature(sparse.features)
    return lambda: layer(sparse).features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--voxels", type=point_count, default="1.5M")
    parser.add_argument("--device", default="cuda:0")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA GPU")
    engine, cells = TritonEngine(load_weights().tensors, [options.device]), hills(options.voxels)
    with engine.turn():
        device, graph = engine.device, engine.graph(cells)
        print(f"{len(cells.keys):,} voxels on {torch.cuda.get_device_name() if device.type == 'cuda' else 'the CPU'}")
        edges = predict(engine, graph).edges
        steps: dict[str, Callable[[], object]] = {
            "whole graph": lambda: engine.graph(cells),
            "its neighbours": lambda: engine.find_neighbours(graph.cells.xyz),
            "whole network": lambda: predict(engine, graph),
            "edges to the host": lambda: engine.to_host(edges),
        }
        for name, work in steps.items():
            print(f"{name:20} {milliseconds(work, device):9.2f} ms")
        if device.type == "cuda":
            print(f"{'peak memory':20} {torch.cuda.max_memory_allocated() / 2**30:9.2f} GiB")

        voxels = graph.cells.xyz.long()
        x, level = torch.randn(len(voxels), 32, device=device), Level(None, adjacency(voxels))
        expected = GpuEngine.convolve(engine, LAYER, x, level)

        def report(name: str, work: Callable[[], torch.Tensor], result: torch.Tensor) -> None:
            error = (result - expected).norm() / expected.norm()
            print(f"{name:20} {milliseconds(work, device):9.2f} ms, relative error {error:.1e}")

        report("convolution: Triton", lambda: engine.convolve(LAYER, x, level), engine.convolve(LAYER, x, level))
        report("convolution: torch", lambda: GpuEngine.convolve(engine, LAYER, x, level), expected)
        try:
            sums = spconv_layer(engine, x, voxels)
        except Exception as error:  # not installed, or not built for this GPU
            print(f"spconv does not run here: {error!r:.200}")
        else:  # its time leaves out the bias, the ReLU and the residual
            report("convolution: spconv", sums, x + (sums() + engine.weights[f"{LAYER}.bias"]).relu())


if __name__ == "__main__":
    main()
