"""Clouds, cells of many sizes and trees of boxes, against plain references."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support.cells import scatters, seeded

from tile_segment.geometry.boxes import box_tree
from tile_segment.geometry.cells import Layout, Traits, cut_octree, make_cells
from tile_segment.geometry.cloud import sort_points
from tile_segment.geometry.morton import KEY_LEVELS, octree_nodes
from tile_segment.merge.scene.shadows import _clearances, _nearest

seeds = st.integers(0, 1000)


def cut_at_random(cloud, seed):
    first, _ = octree_nodes(cloud.keys, 8)
    wanted = np.random.default_rng(seed).integers(10, KEY_LEVELS, len(first) - 1)
    return np.repeat(wanted, np.diff(first)), *cut_octree(cloud.keys, first, wanted, np.full_like(wanted, KEY_LEVELS))


@seeded
@given(scatters(2000), seeds)
def test_a_cloud_is_the_same_in_any_order_and_place(xyz, seed):
    xyz = np.vstack([xyz, xyz[:50] + 1e-3, xyz[:50]]).round(3)
    cloud = sort_points(xyz)
    other = sort_points(np.random.default_rng(seed).permutation(xyz) + np.array([5e5, 5.4e6, 300]))
    assert np.array_equal(cloud.xyz, other.xyz) and np.array_equal(cloud.keys, other.keys)
    assert (np.diff(cloud.keys) >= 0).all()
    np.testing.assert_allclose(cloud.unsorted(cloud.xyz) + cloud.origin, xyz, atol=1e-8)


def test_many_points_within_one_step_are_ordered_too():
    xyz = np.vstack([np.random.default_rng(0).random((100_000, 3)) * 1e-3, [1e5, 0, 0]])
    assert np.array_equal(sort_points(xyz).xyz, sort_points(xyz[::-1]).xyz)


@seeded
@given(scatters(400), seeds)
def test_a_cell_is_the_largest_node_that_none_of_its_points_finds_too_large(xyz, seed):
    cloud = sort_points(xyz)
    wanted, starts, levels = cut_at_random(cloud, seed)

    def suits(point, level):
        return wanted[cloud.keys >> 3 * level == cloud.keys[point] >> 3 * level].min() >= level

    expected = np.array([max(n for n in range(KEY_LEVELS) if suits(point, n)) for point in range(len(xyz))])
    assert np.array_equal(np.repeat(levels, np.diff(starts)), expected)
    assert np.array_equal(starts[:-1], np.unique(cloud.keys >> 3 * expected << 3 * expected, return_index=True)[1])


@seeded
@given(scatters(1500), seeds)
def test_cells_have_the_mean_and_the_thickness_of_their_points(xyz, seed):
    cloud = sort_points(xyz)
    _, starts, levels = cut_at_random(cloud, seed)
    cells = make_cells(cloud, Layout(np.diff(starts), levels, np.zeros((len(levels), 3), np.int16)))
    for points, mean, traits in zip(
        np.split(cloud.xyz / cloud.step, starts[1:-1]), cells.xyz, cells.traits, strict=True
    ):
        np.testing.assert_allclose(mean, points.mean(axis=0), rtol=1e-6)
        if len(points) >= 5:
            least, middle, _ = np.linalg.eigvalsh(np.cov(points.T, ddof=3)).clip(0) ** 0.5
            assert abs(Traits(*traits).thickness - least) < (0.01 if least < 0.5 * middle else 0.1) * middle + 1e-2


@seeded
@given(scatters(1500), seeds)
def test_a_tree_of_boxes_finds_the_nearest_point_and_the_first_in_a_cone(xyz, seed):
    random, tree = np.random.default_rng(seed), box_tree(xyz)
    origin, way = random.choice(xyz, 20) + random.normal(size=(20, 3)), random.normal(size=(20, 3))
    way /= np.linalg.norm(way, axis=1, keepdims=True)
    offset = xyz - origin[:, None]
    assert np.array_equal(_nearest(tree, origin), np.linalg.norm(offset, axis=2).argmin(axis=1))
    height, sideways = (offset * way[:, None]).sum(axis=2), np.linalg.norm(np.cross(offset, way[:, None]), axis=2)
    expected = [np.where((h > 0.4) & (sideways < 1 + 0.3 * h), h, np.inf).min(axis=1) for h in (height, -height)]
    found = _clearances(tree, origin, way, np.full(20, 0.1), np.full(20, 2.0), np.array([[0.5, 0.3]]))
    np.testing.assert_allclose(found[0].T, expected)


@seeded
@given(scatters(400))
def test_a_coarse_cell_is_the_largest_node_whose_grandchildren_hang_together(xyz):
    cloud = sort_points(xyz)
    places = np.column_stack([sum((cloud.keys >> 3 * b + a & 1) << b for b in range(KEY_LEVELS)) for a in range(3)])
    starts, levels = cut_octree(cloud.keys, np.array([0, len(xyz)]), np.array([KEY_LEVELS]), np.array([2]))

    def is_whole(point, level):
        grid = np.zeros((4, 4, 4), bool)
        grid[*(places[(places >> level == places[point] >> level).all(axis=1)] >> level - 2 & 3).T] = True
        return ndimage.label(grid, np.ones((3, 3, 3)))[1] == 1

    for first, level in zip(starts, levels.tolist(), strict=False):
        assert level < 2 or is_whole(first, level)
        assert level == KEY_LEVELS - 1 or not is_whole(first, level + 1)
