import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from tile_segment.primitives import CYLINDER, PLANE
from tile_segment.training.metrics import LEFT_OUT, evaluate


def score(*runs):
    """Each run is (points, true instance, found instance), on planes."""
    points, truth, found = np.array(runs).T
    planes = np.full(points.sum(), PLANE)
    return evaluate(np.repeat(truth, points), planes, np.repeat(found, points), planes)


def shares(scores):
    return {value for name, value in asdict(scores).items() if not name.endswith("instances")}


def test_a_renamed_truth_is_perfect():
    assert shares(score((50, 0, 4_000_000_000), (40, 7, 1), (60, -1, 0))) == {1}


def test_nothing_found_or_nothing_to_find_scores_zero():
    assert shares(score((50, 0, 0))) == shares(score((50, -1, 1))) == shares(score((0, 0, 0))) == {0}


def test_a_split_instance():
    scores = score((62, 0, 1), (38, 0, 2))
    assert (scores.precision, scores.recall, scores.ap25, scores.ap50) == (0.5, 1, 1, 1)
    assert (scores.pq, scores.coverage, scores.ap) == pytest.approx((0.62 / 1.5, 0.62, 0.3))


def test_an_iou_of_one_half_is_no_match():
    scores = score((50, 0, 1), (50, 1, 1))
    assert (scores.pq, scores.ap50, scores.ap25, scores.segment_miou, scores.coverage) == (0, 0, 0.5, 0.25, 0.5)


def test_a_false_positive_on_no_instance_counts_and_is_ranked_by_size():
    assert score((50, 0, 1), (80, -1, 2)).ap50 == 0.5
    smaller = score((50, 0, 1), (40, -1, 2))
    assert (smaller.ap50, smaller.precision) == (1, 0.5)


def test_small_instances_cost_nothing():
    scores = score((50, 0, 1), (29, 1, 0), (29, -1, 2), (20, 2, 3), (20, 3, 3))
    assert (scores.pq, scores.truth_instances, scores.found_instances) == (1, 1, 1)


def test_correct_80_asks_for_small_instances_too_and_for_most_of_both():
    assert score((80, 0, 1), (20, 0, 0), (10, 1, 2), (79, 2, 3), (21, -1, 3), (5, 3, 0)).correct_80 == 0.5


def test_types_are_voted_and_unlabelled_points_are_left_out():
    sizes = [40, 10, 50, 500]
    scores = evaluate(
        np.repeat([0, 0, 1, -1], sizes),
        np.repeat([PLANE, PLANE, CYLINDER, LEFT_OUT], sizes),
        np.repeat([1, 1, 2, 2], sizes),
        np.repeat([PLANE, CYLINDER, PLANE, CYLINDER], sizes),
    )
    assert (scores.pq, scores.typed_pq, scores.type_accuracy, scores.label_miou) == (1, 0.5, 0.5, 0.5)


@pytest.mark.parametrize("seed", range(5))
def test_segment_miou_agrees_with_a_dense_assignment(seed):
    rng = np.random.default_rng(seed)
    truth, found = np.repeat(np.arange(12), rng.integers(30, 200, 12)), np.arange(1, 10)
    found = np.sort(rng.choice(found, len(truth), p=rng.dirichlet(np.ones(9))))
    iou = np.array(
        [
            [((truth == t) & (found == f)).sum() / ((truth == t) | (found == f)).sum() for f in range(1, 10)]
            for t in range(12)
        ]
    )
    planes = np.full(len(truth), PLANE)
    expected = iou[linear_sum_assignment(iou, maximize=True)].sum() / 12
    assert evaluate(truth, planes, found, planes).segment_miou == pytest.approx(expected)


def test_memory_follows_the_points():
    point = np.arange(5_000 * 30)
    planes = np.full(len(point), PLANE)
    tracemalloc.start()
    scores = evaluate(point // 30, planes, (point + 3) // 30 + 1, planes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.recall == 1
    assert peak < 150 * len(point)
