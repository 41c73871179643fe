"""The parts of the object network, each against a plain version."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tile_segment.objects import network
from tile_segment.objects.block import BLOCK_PATCHES, split_blocks
from tile_segment.objects.boxes import fit_boxes, patch_hulls
from tile_segment.objects.graph import make_graph, nearest
from tile_segment.objects.operations import CpuOperations
from tile_segment.objects.patches import WIDEST_PATCH, make_patches
from tile_segment.storage.weights import load_object_weights
from tile_segment.training.metrics import evaluate_objects
from tile_segment.training.objects.operations import TorchOperations

seeded = settings(max_examples=20, deadline=None, derandomize=True)


def cloud(seed, count=3000):
    rng = np.random.default_rng(seed)
    xyz = rng.uniform(0, 1, (count, 3)) * rng.uniform(0.1, 30, 3) + rng.uniform(0, 1e4, 3)
    return xyz, (xyz[:, 0] // 7 % 3).astype(np.uint32), np.array([1, 2], np.uint8), np.array([1e4, 10])


@seeded
@given(st.integers(0, 1000), st.integers(1, 3000))
def test_a_patch_has_the_moments_of_its_points_in_any_order(seed, count):
    xyz, instance, *surfaces = cloud(seed, count)
    patches, patch = make_patches(xyz, instance, *surfaces)
    assert (patches.instance[patch] == instance).all() and (np.bincount(patch) == patches.points).all()
    assert (patches.high - patches.low).max() <= WIDEST_PATCH
    own = xyz[patch == patch[0]]
    assert np.allclose(patches.xyz[patch[0]], own.mean(axis=0), rtol=0, atol=2e-3)
    assert np.allclose(patches.covariance[patch[0]], np.cov(own.T, bias=True).ravel(), atol=5e-3)

    order = np.random.default_rng(seed).permutation(count)
    again, shuffled = make_patches(xyz[order], instance[order], *surfaces)
    assert (shuffled == patch[order]).all() and (again.covariance == patches.covariance).all()


@seeded
@given(st.integers(0, 1000))
def test_nearest_agrees_with_a_kd_tree(seed):
    xyz = cloud(seed, 500)[0]
    found = np.linalg.norm(xyz[nearest(xyz)] - xyz[:, None], axis=2)
    assert np.allclose(found, KDTree(xyz).query(xyz, 17)[0][:, 1:], atol=1e-3)


@seeded
@given(st.floats(1, 179), st.floats(10, 14))
def test_a_box_is_found_from_the_pieces_of_its_points(heading, length):
    local = np.random.default_rng(0).uniform(-0.5, 0.5, (20_000, 3)) * [length, 6, 2]
    xyz = Rotation.from_euler("z", heading, degrees=True).apply(local) + np.array([500, 700, 90])
    patches, _ = make_patches(xyz, np.ones(len(xyz), np.uint32), np.ones(1, np.uint8), np.ones(1))
    halves = patch_hulls(patches, (patches.xyz[:, 0] > 501).astype(np.int32))
    box = fit_boxes(halves.joined(np.zeros(2, np.int32)))
    assert np.allclose(box.centre, [500, 700, 90], atol=0.2) and np.allclose(box.size, [length, 6, 2], atol=0.45)
    assert abs((box.heading[0] - heading + 90) % 180 - 90) < 2.5


@seeded
@given(st.lists(st.integers(0, BLOCK_PATCHES // 2), min_size=1, max_size=40))
def test_blocks_hold_every_job_once_and_none_is_empty(counts):
    counts = np.array(counts)
    counts[0] += 1
    blocks = split_blocks(counts, np.zeros((len(counts), 2, 3)))
    assert [job for block in blocks for job in block] == list(range(len(counts)))
    assert all(counts[block].any() for block in blocks)
    assert not counts.all() or max(counts[block].sum() for block in blocks) <= BLOCK_PATCHES


@pytest.fixture(scope="module")
def graph():
    return make_graph(make_patches(*cloud(1))[0], 0.05)


def test_training_and_inference_compute_the_same(graph):
    weights = load_object_weights().tensors
    plain = network.predict(CpuOperations(weights), graph)
    trained = network.predict(TorchOperations({name: torch.tensor(each) for name, each in weights.items()}), graph)
    assert np.allclose(trained.classes, plain.classes, atol=1e-2) and np.allclose(
        trained.offset, plain.offset, atol=1e-2
    )


def test_the_edge_kernel_has_the_gradients_of_plain_torch(graph):
    level = graph.levels[1]
    torch.manual_seed(0)
    weight, near, far = (torch.randn(rows, 64, requires_grad=True) for rows in (16, *[len(level.pairs)] * 2))
    fast = TorchOperations({"edge.pair": weight}).gather("edge", level, near, far)
    slow = (torch.tensor(level.pairs) @ weight + near[:, None] + far[level.neighbours]).relu().amax(1)
    assert torch.allclose(fast, slow, atol=1e-4)
    upstream = torch.randn_like(fast)
    for ours, theirs in zip(
        *(torch.autograd.grad(out, [weight, near, far], upstream) for out in (fast, slow)), strict=True
    ):
        assert torch.allclose(ours, theirs, atol=1e-3)


def test_the_papers_scores_are_means_over_classes():
    # Class 1 has objects of 100 and 300 points, found as one. Class 2 has one, found with the wrong class.
    truth, truth_class = np.repeat([0, 1, 2], [100, 300, 50]), np.repeat([1, 2], [400, 50])
    scores = evaluate_objects(truth, truth_class, np.repeat([1, 2], [400, 50]), np.ones(450))
    assert (scores.coverage, scores.pq, scores.class_accuracy) == pytest.approx((2 / 3, 3.5 / 5, 0.5))
    assert (scores.mCov, scores.mwCov, scores.mPrec, scores.mRec) == pytest.approx((0.25, 0.3125, 0.25, 0.25))
