"""Awkward sets of cells, random weights, and plain references for the kernels."""

import numpy as np
import pytest
import torch
from hypothesis import settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from tile_segment.geometry.cells import TRAIT_WIDTH, Cells
from tile_segment.geometry.morton import KEY_LEVELS
from tile_segment.inference.network import weight_shapes

SHAPES = ("cloud", "grid", "line", "outliers", "station", "corner")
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


@pytest.fixture
def one_thread():
    """With more, the CPU build of spconv gives wrong results."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
