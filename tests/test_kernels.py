"""Each CPU kernel against a plain reference."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from tile_segment.geometry.cells import TRAIT_WIDTH, Cells
from tile_segment.geometry.morton import KEY_LEVELS
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.geometry.planes import Planes
from tile_segment.geometry.pyramid import VOXEL_CELLS, Level, make_pyramid
from tile_segment.inference.cpu.engine import CpuEngine, make_graph
from tile_segment.inference.network import predict, weight_shapes
from tile_segment.inference.tensors import TorchEngine, local_planes

SHAPES = ("cloud", "grid", "line", "outliers", "station", "corner")
OFFSETS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def scatter(shape, count, seed=0):
    """Points in steps."""
    rng = np.random.default_rng(seed)
    xyz = rng.random((count, 3))
    if shape == "grid":  # every distance ties with others
        return np.column_stack(np.unravel_index(np.arange(count), (10_000, 13, 3))) + 0.5
    if shape == "line":
        return xyz * [3 * count, 0, 0] + 7
    if shape == "outliers":
        return np.where(rng.random((count, 1)) < 0.03, xyz * 65_535, xyz * 12 + 32_760)
    if shape == "station":  # the spacing grows a thousandfold
        angle, radius = 2 * np.pi * xyz[:, 0], 3 * 3000 ** xyz[:, 1]
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), xyz[:, 2]]) + 10_000
    if shape == "corner":  # a floor and a wall
        flat = np.where(rng.random((count, 1)) < 0.5, [1, 1, 0], [0, 1, 1])
        return xyz * flat * np.sqrt(count) + rng.normal(5.5, 0.02, (count, 3))
    return xyz * 2 * np.cbrt(count)


def as_cells(xyz):
    """A cell for each step that has points, with traits at random."""
    keys, rows = np.unique(plain_key(xyz.astype(int)), return_index=True)
    traits = np.exp(features(len(keys), TRAIT_WIDTH))
    return Cells(xyz[rows].astype(np.float32), keys, traits)


def scatters(most):
    counts = st.integers(1, 40) | st.integers(41, most)
    return st.builds(scatter, st.sampled_from(SHAPES), counts, st.integers(0, 1000))


def random_weights():
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, max(s[0], 16) ** -0.5, s).astype(np.float32) for name, s in weight_shapes().items()}


def features(rows, width=32, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float32)


def plain_key(voxels):
    return sum((voxels[:, axis] >> bit & 1) << 3 * bit + axis for bit in range(KEY_LEVELS) for axis in range(3))


def plain_convolution(x, table, weight, bias):
    around = np.where(table[:, :, None] >= 0, x[table], 0).astype(float)
    return x + np.maximum(around.reshape(len(x), -1) @ weight + bias, 0)


def assert_nearest(xyz, neighbours):
    """Ties may go either way, so this compares distances."""
    count, xyz = len(xyz), xyz.astype(float)
    real = min(16, count - 1)
    expected = KDTree(xyz).query(xyz, list(range(1, real + 2)))[0][:, 1:]
    np.testing.assert_allclose(np.linalg.norm(xyz[neighbours[:, :real]] - xyz[:, None], axis=2), expected, rtol=1e-5)
    assert all(len({cell, *row}) == real + 1 for cell, row in enumerate(neighbours[:, :real].tolist()))
    assert (neighbours[:, real:] == np.arange(count)[:, None]).all()


def assert_mostly_close(found, expected, tolerance, share=0.99):
    """Where a cell's two best trial planes nearly tie, rounding picks one, so a few cells may differ."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape and np.isfinite(found).all()
    assert np.isclose(found, expected, tolerance, tolerance).mean() >= share


def unsigned(planes):
    planes = np.array(planes)
    planes[:, :4] *= np.sign(planes[:, :3] @ [0.8, 0.7, 1])[:, None]
    return planes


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


@pytest.fixture
def one_thread():
    """With more, the CPU build of spconv gives wrong results."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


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
