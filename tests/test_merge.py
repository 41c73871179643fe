"""Union-find, fragments, the linkage rules and the seams, against plain references."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from support.labels import same_partition

from tile_segment.geometry.union_find import components
from tile_segment.merge.job.fragments import CERTAIN, Decisions, contract, single_edges, sum_decisions
from tile_segment.merge.job.linkage import RULES, flood_fill, mean_linkage, region_growing
from tile_segment.merge.pieces import Rim
from tile_segment.merge.scene.seams import seam_links

seeded = settings(derandomize=True, deadline=None, max_examples=40)
seeds = st.integers(0, 2**31)


def plain_components(nodes, first, second):
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (nodes, nodes)), directed=False)[1]


def patchwork(seed, cells=1200):
    """Cells in a unit square, their neighbours, the true patch of each, and scores that tell the truth."""
    rng = np.random.default_rng(seed)
    xy = rng.random((cells, 2))
    neighbours = cKDTree(xy).query(xy, 17)[1][:, 1:].astype(np.int32)
    patch = cKDTree(rng.random((rng.integers(1, 9), 2))).query(xy)[1]
    same = patch[:, None] == patch[neighbours]
    scores = np.where(same, rng.integers(200, 256, same.shape), rng.integers(0, 40, same.shape)).astype(np.uint8)
    edges = single_edges(neighbours, scores)
    return xy, neighbours, plain_components(cells, edges.first[same.ravel()], edges.second[same.ravel()]), scores


@seeded
@given(seeds, st.integers(1, 60), st.integers(0, 80))
def test_components_agree_with_scipy(seed, nodes, edges):
    first, second = np.random.default_rng(seed).integers(nodes, size=(2, edges))
    assert same_partition(components(nodes, first, second), plain_components(nodes, first, second))


@seeded
@given(seeds)
def test_decisions_are_the_sums_of_their_edges(seed):
    _, neighbours, _, scores = patchwork(seed, 100)
    groups = np.random.default_rng(seed).integers(-1, 12, 100).astype(np.int32)
    counts, sums = Counter(), Counter()
    for (cell, k), other in np.ndenumerate(neighbours):
        pair = tuple(sorted((groups[cell], groups[other])))
        if 0 <= pair[0] < pair[1]:
            counts[pair] += 1
            sums[pair] += int(scores[cell, k])
    found = sum_decisions(groups, neighbours, scores)
    rows = zip(found.first, found.second, found.edges, found.score, strict=True)
    assert sorted(rows) == sorted((*pair, counts[pair], sums[pair]) for pair in counts)


@seeded
@given(seeds)
def test_fragments_never_cross_a_boundary(seed):
    _, neighbours, truth, scores = patchwork(seed, 500)
    wanted = np.arange(500) % 17 > 0
    fragment = contract(np.arange(500), neighbours, scores, wanted)
    assert np.array_equal(fragment >= 0, wanted)
    assert len(set(zip(fragment[wanted], truth[wanted], strict=True))) == fragment.max() + 1 < 250


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_follows_clear_decisions(rule):
    _, neighbours, truth, scores = patchwork(3)
    assert same_partition(RULES[rule](len(truth), single_edges(neighbours, scores)), truth)


def test_one_wrong_edge_fools_only_flood_fill():
    first, second = np.triu_indices(12, 1)
    same = (first < 6) == (second < 6)
    score = np.where(same, CERTAIN, np.where((first == 5) & (second == 6), int(0.95 * CERTAIN), 0))
    decisions = Decisions(first.astype(np.int32), second.astype(np.int32), np.ones(len(first), np.int32), score)
    assert flood_fill(12, decisions).tolist() == [0] * 12
    assert mean_linkage(12, decisions).tolist() == region_growing(12, decisions).tolist() == [0] * 6 + [1] * 6


@seeded
@given(seeds, st.integers(1, 4), st.integers(1, 4))
def test_tiled_merge_equals_the_untiled_one(seed, columns, rows):
    xy, neighbours, truth, scores = patchwork(seed)
    edges = single_edges(neighbours, scores)
    untiled = mean_linkage(len(xy), edges.between(np.arange(len(xy), dtype=np.int32)))
    cuts = np.random.default_rng(seed).uniform(0.1, 0.9, 6)
    owner = np.searchsorted(np.sort(cuts[: columns - 1]), xy[:, 0]) * 4
    owner += np.searchsorted(np.sort(cuts[3 : rows + 2]), xy[:, 1])
    piece, rims, firsts = np.empty(len(xy), int), [], [0]
    for job in np.unique(owner):
        owned = owner == job
        seen = np.flatnonzero(cKDTree(xy[owned]).query(xy)[0] < 0.2)
        local = np.full(len(xy), -1, np.int32)
        local[seen] = np.arange(len(seen))
        local[seen] = mean_linkage(len(seen), edges.between(local))
        crossing = owned[edges.first] != owned[edges.second]
        rim = np.intersect1d(seen, [edges.first[crossing], edges.second[crossing]])
        rims.append(Rim(rim, local[rim], owned[rim]))
        piece[owned] = local[owned] + firsts[-1]
        firsts.append(firsts[-1] + local.max() + 1)
    tiled = components(firsts[-1], *seam_links(rims, np.array(firsts)))[piece]
    assert same_partition(untiled, truth)
    assert same_partition(tiled, untiled)
