"""The GPU engines: on CUDA where there is a GPU, and otherwise on CPU tensors in Triton's interpreter."""

import os
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from support.cells import (
    SHAPES,
    as_cells,
    assert_mostly_close,
    assert_nearest,
    features,
    plain_convolution,
    random_weights,
    scatter,
    scatters,
    seeded,
    unsigned,
)

import tile_segment
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.geometry.pyramid import make_pyramid
from tile_segment.inference.cpu.engine import CpuEngine, make_graph
from tile_segment.inference.gpu import choice, pyramid
from tile_segment.inference.gpu import engine as gpu
from tile_segment.inference.gpu.halves import GpuFullError
from tile_segment.inference.job import score_edges
from tile_segment.inference.network import predict
from tile_segment.storage.weights import load_scale_weights, load_weights
from tile_segment.training.metrics import evaluate
from tile_segment.training.simulator import simulate

DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"  # before Triton is imported
pytest.importorskip("triton")

from tile_segment.inference.gpu.triton_engine import TritonEngine  # noqa: E402

WEIGHTS = random_weights()
COMPILE = """
import sys, types, numpy, triton
from triton.backends.compiler import GPUTarget
from tile_segment.geometry.cells import Cells
from tile_segment.inference.gpu.triton_engine import TritonEngine
from tile_segment.inference.network import predict
from tile_segment.storage.weights import load_scale_weights, load_weights
from tile_segment.inference.job import score_edges

class Compiling(TritonEngine):
    def launch(self, kernel, block, *tensors, **constants):
        compiled = kernel.warmup(*tensors, len(tensors[-1]), BLOCK=block, grid=(1,), **constants)
        assert compiled.asm["cubin"] and compiled.metadata.shared <= 48 * 1024
        print(compiled.name)

target = GPUTarget("cuda", int(sys.argv[1]), 32)
driver = dict(get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target)
triton.runtime.driver.set_active(types.SimpleNamespace(**driver))
xyz = numpy.arange(150, dtype="f4").reshape(-1, 3)
with (engine := Compiling(load_weights().tensors, ["cpu"])).turn():
    predict(engine, engine.graph(Cells(xyz, numpy.arange(50), numpy.ones((50, 6), "f4"))))
"""


class Interpreted(TritonEngine):
    """The interpreter's time goes by the number of programs, so blocks are large and searches are left to the CPU."""

    def launch(self, kernel, block, *tensors, **constants):
        super().launch(kernel, 512, *tensors, **constants)

    def find_neighbours(self, xyz):
        return torch.from_numpy(find_neighbours(xyz.numpy(), np.arange(len(xyz))))


Quick = Interpreted if DEVICE == "cpu" else TritonEngine


def send(array):
    return torch.from_numpy(array).to(DEVICE)


def run(engine, xyz):
    with engine.turn():
        return {
            name: engine.to_host(value) for name, value in vars(predict(engine, engine.graph(as_cells(xyz)))).items()
        }


def assert_like_the_cpu(engine, xyz, tolerance, share):
    found, expected = run(engine, xyz), run(CpuEngine(WEIGHTS), xyz)
    assert_mostly_close(unsigned(found.pop("planes")), unsigned(expected["planes"]), tolerance, share)
    for name in found:
        assert_mostly_close(found[name], expected[name], tolerance, share)


@seeded
@given(scatters(3000))
def test_the_pyramid_equals_the_cpus(xyz):
    keys = as_cells(xyz).keys
    for ours, theirs in zip(pyramid.make_pyramid(send(keys)), make_pyramid(keys), strict=True):
        for name, array in vars(theirs).items():
            np.testing.assert_array_equal(getattr(ours, name).cpu().numpy(), array, strict=True)


@pytest.mark.parametrize(("shape", "count"), [*((shape, 170) for shape in SHAPES), *(("line", n) for n in (1, 9, 40))])
def test_neighbours_are_the_nearest(shape, count):
    xyz = as_cells(scatter(shape, count)).xyz
    assert_nearest(xyz, TritonEngine(WEIGHTS, [DEVICE]).find_neighbours(send(xyz), fan=2).cpu().numpy())


@pytest.mark.skipif(DEVICE == "cpu", reason="too slow in the interpreter")
@pytest.mark.parametrize("shape", SHAPES)
def test_neighbours_of_many_cells(shape):
    xyz = as_cells(scatter(shape, 20_000 if shape == "line" else 200_000)).xyz
    assert_nearest(xyz, TritonEngine(WEIGHTS, [DEVICE]).find_neighbours(send(xyz)).cpu().numpy())


def test_convolution():
    engine, level = TritonEngine(WEIGHTS, [DEVICE]), make_graph(as_cells(scatter("cloud", 600))).pyramid[0]
    x = features(len(level.table))
    with engine.turn():
        found = engine.to_host(engine.convolve("up0", send(x), type(level)(None, send(level.table))))
    expected = plain_convolution(x, level.table, WEIGHTS["up0.weight"], WEIGHTS["up0.bias"])
    np.testing.assert_allclose(found, expected, atol=3e-3)


@pytest.mark.parametrize(
    ("operation", "name"), [("pointnet", "point1"), ("score", "draft"), ("score", "discriminator")]
)
def test_pair_layers(operation, name):
    engine, graph = TritonEngine(WEIGHTS, [DEVICE]), make_graph(as_cells(scatter("corner", 60)))
    near, far = (features(len(graph.sharp), WEIGHTS[f"{name}.pair"].shape[1], seed) for seed in range(2))
    with engine.turn():
        twin = engine.upload(graph)
        found = engine.to_host(getattr(engine, operation)(name, twin, twin.sharp, send(near), send(far)))
    expected = getattr(CpuEngine(WEIGHTS), operation)(name, graph, graph.sharp, near, far)
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("kind", [Quick, gpu.GpuEngine])
def test_network_agrees_with_the_cpu(kind):
    assert_like_the_cpu(kind(WEIGHTS, [DEVICE]), scatter("corner", 1500), 1e-2, 0.99)


@pytest.mark.usefixtures("one_thread")
def test_spconv_engine_agrees_with_the_cpu():
    pytest.importorskip("spconv")
    from spconv.cppconstants import CPU_ONLY_BUILD

    from tile_segment.inference.gpu.spconv_engine import SpconvEngine

    engine = SpconvEngine(WEIGHTS, ["cpu" if CPU_ONLY_BUILD else DEVICE])
    assert_like_the_cpu(engine, scatter("corner", 1500), 2e-3, 0.999)
    assert [len(run(engine, scatter("line", count))["edges"]) for count in (0, 1)] == [0, 1]


@pytest.mark.parametrize("count", [0, 1, 2, 16])
def test_few_cells(count):
    found = run(TritonEngine(WEIGHTS, [DEVICE]), scatter("grid", count))
    assert all(len(array) == count and np.isfinite(array).all() for array in found.values())


@pytest.mark.parametrize("architecture", [75, 90])
def test_every_kernel_compiles(architecture):
    """The interpreter accepts code that the compiler does not. Compiling needs no GPU."""
    command, environment = [sys.executable, "-c", COMPILE, str(architecture)], os.environ | {"TRITON_INTERPRET": "0"}
    compiled = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment, check=True).stdout
    assert set(compiled.split()) == {"search", "local_planes", "describe", "pointnet", "score", "refit", "convolve"}


@pytest.fixture(scope="module")
def label():
    """Labels a simulated room with a GPU engine, and returns the PQ against the CPU's labels."""
    from tile_segment.pipeline.stages import jobs

    xyz = simulate("room", 1, 30_000, noise=0.003).xyz
    expected = tile_segment.segment_points(xyz, device="cpu")
    assert expected.instance.max() >= 5

    def agreement(kind):
        engine = kind(load_weights().tensors, [DEVICE])
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(jobs, "_engine", lambda *_: engine)
            found = tile_segment.segment_points(xyz, device="cpu")
        return evaluate(expected.instance.astype(int) - 1, expected.primitive, found.instance, found.primitive).pq

    return agreement


def test_labels_agree_with_the_cpus(label):
    assert label(Quick) >= 0.98


def cramped(most_cells, tried):
    held = []

    class Cramped(gpu.GpuEngine):
        def graph(self, cells):
            assert not any(tensor() is not None for tensor in held), "an earlier attempt still holds memory"
            graph = super().graph(cells)
            held.append(weakref.ref(graph.sharp))
            return graph

        def pairs(self, graph, planes):
            tried.append(len(planes))
            if len(planes) > most_cells(tried[0]):
                raise torch.OutOfMemoryError
            return super().pairs(graph, planes)

    return Cramped


def test_a_job_that_does_not_fit_is_split():
    """The halves see less far than the whole, so a few doubtful edges turn."""
    xyz, tensors, tried = simulate("room", 1, 30_000, noise=0.003).xyz, load_weights().tensors, []
    engines = CpuEngine(tensors), cramped(lambda cells: 0.6 * cells, tried)(tensors, [DEVICE])
    whole, split = (score_edges(xyz, engine, load_scale_weights(), None) for engine in engines)
    assert len(set(tried)) >= 5 and (split.neighbours == whole.neighbours).mean() > 0.999
    assert ((split.edges > 0) == (whole.edges > 0)).mean() > 0.997
    assert (split.types.argmax(axis=1) == whole.types.argmax(axis=1)).mean() > 0.98


def test_a_gpu_with_no_memory_at_all_is_a_clear_error(label):
    with pytest.raises(GpuFullError, match="--device cpu"):
        label(cramped(lambda _: 0, []))


def test_as_many_jobs_have_a_turn_as_there_are_gpus():
    engine, pair, busy = gpu.GpuEngine(WEIGHTS, [DEVICE, DEVICE]), threading.Barrier(2, timeout=30), set()

    def job(_):
        with engine.turn():
            card = id(engine.weights)
            assert torch.is_inference_mode_enabled() and card not in busy
            busy.add(card)
            pair.wait()
            assert id(engine.weights) == card
            busy.remove(card)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(job, range(6)))


def test_a_triton_that_cannot_compile_gives_way_with_a_warning(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(choice, "_devices", lambda most: [DEVICE])
    monkeypatch.setattr(TritonEngine, "launch", fail)
    with pytest.warns(UserWarning) as caught:
        engine = choice.open_gpu(WEIGHTS)
    assert any("C compiler" in str(warning.message) for warning in caught)
    assert not isinstance(engine, TritonEngine)
    assert len(run(engine, scatter("grid", 30))["edges"]) == 30
