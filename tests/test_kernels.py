"""Each CPU kernel against a plain reference."""

import itertools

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
    plain_key,
    random_weights,
    scatter,
    scatters,
    seeded,
    unsigned,
)

from tile_segment.geometry.morton import KEY_LEVELS
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.geometry.planes import Planes
from tile_segment.geometry.pyramid import VOXEL_CELLS, Level, make_pyramid
from tile_segment.inference.cpu.engine import CpuEngine, make_graph
from tile_segment.inference.network import predict
from tile_segment.inference.tensors import TorchEngine, local_planes

OFFSETS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))


@pytest.fixture(scope="module")
def weights():
    return random_weights()


@pytest.fixture(scope="module")
def plain(weights):
    return TorchEngine({name: torch.from_numpy(weight) for name, weight in weights.items()})


@pytest.fixture(scope="module")
def graph():
    return make_graph(as_cells(scatter("corner", 3000)))


@seeded
@given(scatters(500))
def test_voxels_are_the_largest_nodes_with_few_enough_cells(xyz):
    voxels = np.unique(xyz.astype(int), axis=0)
    voxels = voxels[np.argsort(plain_key(voxels))]
    keys, of_cell = plain_key(voxels), np.arange(len(voxels))
    crowds = np.array([(keys[:, None] >> 3 * depth == keys >> 3 * depth).sum(1) for depth in range(KEY_LEVELS)])
    for most, level in zip(VOXEL_CELLS, make_pyramid(keys), strict=True):
        sides = 1 << (crowds <= most).sum(0) - 1
        _, first, expected = np.unique(keys & -(sides**3), return_index=True, return_inverse=True)
        of_cell = level.parent[of_cell]
        assert np.array_equal(of_cell, expected)
        side = sides[first, None]
        low = voxels[first] & -side
        for column, offset in zip(level.table.T, OFFSETS, strict=True):
            beside = (low + offset * side)[:, None]
            overlaps = ((beside < low + side) & (beside + side[:, None] > low)).all(2)
            assert np.array_equal(column, np.where(overlaps.any(1), overlaps.argmax(1), -1))


@seeded
@given(scatters(6000))
def test_neighbours_are_the_nearest(xyz):
    cells = as_cells(xyz)
    assert_nearest(cells.xyz, find_neighbours(cells.xyz, cells.keys))


def test_neighbours_of_a_cell_from_which_very_many_tie():
    around = np.array([p for p in itertools.product(range(-11, 12), repeat=3) if np.dot(p, p) in (0, 101)])
    cells = as_cells(around + 20.5)
    assert_nearest(cells.xyz, find_neighbours(cells.xyz, cells.keys))


def test_smooth_planes_are_least_squares(graph):
    xyz = graph.cells.xyz.astype(float)
    around = xyz[np.column_stack([np.arange(len(xyz)), graph.neighbours])] - xyz[:, None]
    centred = around - around.mean(1, keepdims=True)
    variances, axes = np.linalg.eigh(centred.mT @ centred / 17)
    flat = variances[:, 0] < 0.1 * variances[:, 1]  # elsewhere the normal is only approached
    planes = graph.smooth[flat]
    assert flat.mean() > 0.8
    np.testing.assert_allclose(abs((planes[:, :3] * axes[flat, :, 0]).sum(1)), 1, atol=1e-5)
    np.testing.assert_allclose(Planes(*planes.T).offset, -(planes[:, :3] * around[flat].mean(1)).sum(1), atol=1e-5)
    np.testing.assert_allclose(Planes(*planes.T).roughness, np.sqrt(variances[flat, 0]), rtol=5e-3)
    np.testing.assert_allclose(Planes(*planes.T).reach, np.sqrt(np.square(around[flat]).sum((1, 2)) / 16), rtol=1e-4)


def test_sharp_planes_keep_to_one_face_beside_a_crease(graph):
    blended = abs(graph.smooth[:, :3]).max(1) < 0.97
    assert blended.sum() > 50
    assert (abs(graph.sharp[blended, :3]).max(1) > 0.99).mean() > 0.7


def test_planes_agree_with_torch(graph):
    smooth, sharp = local_planes(torch.from_numpy(graph.cells.xyz), torch.from_numpy(graph.neighbours))
    assert_mostly_close(unsigned(graph.smooth), unsigned(smooth.numpy()), 1e-4, share=1)
    assert_mostly_close(unsigned(graph.sharp), unsigned(sharp.numpy()), 1e-3)


@pytest.mark.parametrize("rows", [0, 1, 3, 128, 301])
def test_dense_layers(weights, rows):
    engine, x, y = CpuEngine(weights), features(rows), features(rows, 6, seed=1)
    expected = np.maximum(np.hstack([x, y]) @ weights["embed.weight"] + weights["embed.bias"], 0)
    np.testing.assert_allclose(engine.linear("embed", x, y), expected, atol=1e-5)
    expected = x @ weights["type.weight"] + weights["type.bias"]
    np.testing.assert_allclose(engine.linear("type", x, relu=False), expected, atol=1e-5)


@seeded
@given(scatters(2000))
def test_pooling_convolution_and_unpooling(weights, xyz):
    engine, level = CpuEngine(weights), make_pyramid(as_cells(xyz).keys)[0]
    x = features(len(level.parent))
    coarse = engine.pool(x, level)
    np.testing.assert_allclose(coarse, [x[level.parent == v].mean(0) for v in range(len(level.table))], atol=1e-5)
    expected = plain_convolution(coarse, level.table, weights["up0.weight"], weights["up0.bias"])
    np.testing.assert_allclose(engine.convolve("up0", coarse, level), expected, atol=1e-4)
    assert np.array_equal(engine.unpool(x.copy(), coarse, level), x + coarse[level.parent])


def test_convolution_agrees_with_spconv(weights, one_thread):
    spconv = pytest.importorskip("spconv.pytorch")
    grid = np.full((14, 14, 14), -1, np.int32)
    voxels = np.argwhere(np.random.default_rng(0).random((12, 12, 12)) < 0.3) + 1
    grid[*voxels.T] = np.arange(len(voxels))
    x, level = features(len(voxels)), Level(None, np.ascontiguousarray(grid[*(voxels[:, None] + OFFSETS).T].T))
    layer = spconv.SubMConv3d(32, 32, 3, bias=False, algo=spconv.ConvAlgo.Native)
    with torch.no_grad():
        layer.weight.copy_(torch.from_numpy(weights["up0.weight"]).T.reshape(32, 3, 3, 3, 32))
        places = torch.from_numpy(np.pad(voxels, ((0, 0), (1, 0)))).int().contiguous()
        sums = layer(spconv.SparseConvTensor(torch.from_numpy(x), places, grid.shape, 1)).features.numpy()
    expected = x + np.maximum(sums + weights["up0.bias"], 0)
    np.testing.assert_allclose(CpuEngine(weights).convolve("up0", x, level), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("operation", "name"), [("pointnet", "point1"), ("score", "draft"), ("score", "discriminator")]
)
def test_pair_layers_agree_with_torch(weights, plain, graph, operation, name):
    near, far = (features(len(graph.sharp), weights[f"{name}.pair"].shape[1], seed) for seed in range(2))
    found = getattr(CpuEngine(weights), operation)(name, graph, graph.sharp, near, far)
    twin = plain.upload(graph)
    expected = getattr(plain, operation)(name, twin, plain.pairs(twin, twin.sharp), *map(torch.from_numpy, (near, far)))
    np.testing.assert_allclose(found, expected.numpy(), atol=2e-3)


def test_network_agrees_with_torch(weights, plain, graph):
    found, expected = predict(CpuEngine(weights), graph), predict(plain, plain.upload(graph))
    assert_mostly_close(unsigned(found.planes), unsigned(expected.planes.numpy()), 1e-3)
    for name in ("types", "drafts", "edges"):
        assert_mostly_close(getattr(found, name), getattr(expected, name).numpy(), 2e-3, share=0.999)


@pytest.mark.parametrize("shape", SHAPES)
def test_threads_change_nothing(weights, shape):
    xyz, engines = scatter(shape, 20_000), (CpuEngine(weights, 1), CpuEngine(weights, 2))
    one, two = (predict(engine, engine.graph(as_cells(xyz))) for engine in engines)
    for name in ("planes", "types", "edges"):
        assert np.array_equal(getattr(one, name), getattr(two, name))


@pytest.mark.parametrize(("shape", "count"), list(itertools.product(("cloud", "line", "grid"), (0, 1, 2, 16, 17, 200))))
def test_few_or_degenerate_points_give_finite_scores(weights, shape, count):
    engine = CpuEngine(weights)
    prediction = predict(engine, engine.graph(as_cells(scatter(shape, count))))
    assert all(np.isfinite(array).all() for array in vars(prediction).values())
