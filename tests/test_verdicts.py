"""Only shapes that are really there, and what the table says of how well they are known."""

import numpy as np
import pytest
from support.shapes import TURN, noisy, revolved, sheet

from tile_segment import segment_points
from tile_segment.primitives import FREE_FORM, NAMES, NONE, PLANE
from tile_segment.training.judges.truth import Matches
from tile_segment.training.simulator import simulate


def only_row(xyz, **settings):
    (row,) = segment_points(xyz, **settings).table.to_pylist()
    return row


def pipe(sweep, length=1.0):
    return revolved(lambda v: (0.2, length * v), (round(12 * sweep), round(60 * length)), sweep)


def test_points_on_a_line_are_no_instance():
    assert not len(segment_points(noisy(np.outer(np.linspace(0, 8, 400), [1, 0.5, 0.2]), noise=0.004)).table)


def test_hedges_and_crowns_get_no_shape_and_the_roofs_among_them_do():
    scans = [simulate("gardens", seed, 80_000) for seed in range(3, 7)]
    true, found = np.hstack([(scan.primitive, segment_points(scan.xyz).primitive) for scan in scans])
    assert np.isin(found[true == NONE], (NONE, FREE_FORM)).mean() > 0.88  # the flat top of a clipped hedge may pass
    assert (found[true == PLANE] == PLANE).mean() > 0.93


def test_most_shapes_among_machines_are_real_and_the_confidence_says_which():
    confidence, is_real = [], []
    for seed in range(4):
        scan = simulate("machines", seed, 100_000, faults=["smoothed"] * (seed % 2))
        labels = segment_points(scan.xyz)
        kind = np.array([NAMES.index(name) for name in labels.table["primitive"].to_pylist()])
        is_real += [*Matches.of(scan, labels.instance.astype(int) - 1, len(kind)).is_real(kind)]
        confidence += labels.table["confidence"].to_pylist()
    confidence, is_real = np.array(confidence), np.array(is_real)
    assert is_real.mean() > 0.75 and confidence.mean() == pytest.approx(is_real.mean(), abs=0.08)
    assert is_real[confidence > 0.9].mean() > is_real[confidence < 0.8].mean() + 0.1


def test_a_drained_roof_is_a_plane_that_says_how_far_it_is_from_flat():
    roof = sheet([0, 0, 0], [50, 0, 0], [0, 30, 0], 0.3)
    roof[:, 2] = 0.012 * np.hypot(roof[:, 0] % 25 - 12.5, roof[:, 1] - 15)
    row = only_row(noisy(roof, noise=0.015))
    assert row["primitive"] == "plane" and row["noise"] == pytest.approx(0.015, rel=0.3)
    assert row["rms"] == pytest.approx(np.hypot(roof[:, 2].std(), 0.015), rel=0.05)


def test_a_dented_pipe_is_a_cylinder():
    xyz = pipe(np.pi, 3)
    xyz[:, :2] *= 1 - 0.06 * np.exp(-np.square((xyz - [0, 0.2, 1.2]) / 0.12).sum(axis=1, keepdims=True))
    row = only_row(noisy(xyz, noise=0.0007))
    assert row["primitive"] == "cylinder" and (row["points"], row["radius"]) == pytest.approx((len(xyz), 0.2), rel=0.01)


@pytest.mark.parametrize("job_points", [1_000_000, 2000])
def test_rms_and_length_are_those_of_all_the_points(job_points):
    xyz = pipe(np.pi, 6) * [1.01, 1, 1]
    labels = segment_points(noisy(xyz) @ TURN.T, job_points=job_points)
    (row,), own = labels.table.to_pylist(), (noisy(xyz) @ TURN.T)[labels.instance == 1]
    offset, axis = own - [row["x"], row["y"], row["z"]], np.array([row["dx"], row["dy"], row["dz"]])
    misses = np.linalg.norm(np.cross(offset, axis), axis=1) - row["radius"]
    assert (row["rms"], row["length"]) == pytest.approx((np.sqrt(np.mean(misses**2)), np.ptp(offset @ axis)), rel=1e-5)


def test_the_arc_is_what_was_seen_and_a_narrow_one_is_less_sure_of_its_radius():
    rows = [only_row(noisy(pipe(np.radians(degrees)))) for degrees in (75, 180, 360)]
    assert [row["arc"] for row in rows] == pytest.approx([75, 180, 360], abs=5)
    assert rows[0]["radius_error"] > 3 * rows[1]["radius_error"] > 3 * rows[2]["radius_error"]


def test_the_truth_lies_within_two_errors_and_seldom_within_a_fifth_of_one():
    random, misses = np.random.default_rng(0), []
    for _ in range(30):
        xyz = pipe(random.uniform(2, 5), random.uniform(0.5, 2))
        row = only_row(xyz + random.normal(0, random.uniform(0.001, 0.004), xyz.shape))
        tilt = np.degrees(np.hypot(row["dx"], row["dy"]))
        misses += [abs(row["radius"] - 0.2) / row["radius_error"], tilt / row["direction_error"]]
    assert np.mean(np.array(misses) < 2) >= 0.9 and np.median(misses) > 0.2


def test_what_does_not_apply_is_null():
    plane, ball = (
        only_row(noisy(sheet([0, 0, 0], [2, 0, 0], [0, 1, 0]))),
        np.random.default_rng(0).normal(size=(4000, 3)),
    )
    ball = only_row(noisy(0.4 * ball / np.linalg.norm(ball, axis=1, keepdims=True)))
    assert (plane["arc"], plane["radius_error"], ball["direction_error"]) == (None, None, None)
    assert ball["arc"] > 340 and min(plane["confidence"], ball["confidence"]) > 0.8
