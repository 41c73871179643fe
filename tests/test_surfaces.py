"""What users measure from: the shapes, their parameters, and which points belong together."""

import numpy as np
import pytest
from support.shapes import TURN, main_instances, noisy, revolved, sheet

from tile_segment import segment_points
from tile_segment.tiling import plan
from tile_segment.training.metrics import evaluate
from tile_segment.training.simulator import simulate

SHIFT = np.array([500_000.0, 5_000_000.0, 100.0])


SHAPES = {
    "plane": (sheet([-1, -0.5, 0], [2, 0, 0], [0, 1, 0]), {"area": 2}),
    "cylinder": (revolved(lambda v: (0.3, 2 * v - 1), (47, 100)), {"radius": 0.3, "length": 2, "area": 0.6 * np.pi}),
    "sphere": (revolved(lambda v: (0.5 * np.sin(0.5 + 2 * v), 0.5 * np.cos(0.5 + 2 * v)), (70, 50)), {"radius": 0.5}),
    "cone": (revolved(lambda v: (0.3 + 0.4 * v, v - 0.5), (80, 54)), {"radius": 0.5, "half_angle": 21.8, "length": 1}),
    "torus": (
        revolved(lambda v: (0.8 + 0.2 * np.cos(3.5 * v), 0.2 * np.sin(3.5 * v)), (65, 35), np.pi / 2),
        {"radius": 0.8, "minor_radius": 0.2},
    ),
}


@pytest.mark.parametrize("job_points", [1_000_000, 1500])
@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_is_measured(name, job_points):
    xyz, expected = SHAPES[name]
    labels = segment_points(noisy(xyz) @ TURN.T + SHIFT, job_points=job_points)
    (row,) = labels.table.to_pylist()
    assert row["primitive"] == name and row["points"] == (labels.instance == 1).sum() > 0.99 * len(xyz)
    assert row["rms"] == pytest.approx(0.002, rel=0.25)
    assert [row["x"], row["y"], row["z"]] == pytest.approx(SHIFT, abs=0.01)
    for key, value in expected.items():
        assert row[key] == pytest.approx(value, rel=0.06 if key == "area" else 0.01)
    if name != "sphere":
        assert abs(TURN[:, 2] @ [row["dx"], row["dy"], row["dz"]]) > np.cos(np.radians(0.5))
    assert np.linalg.norm(labels.denoised - SHIFT - xyz @ TURN.T, axis=1).mean() < 0.0027  # 0.0032 with the noise


def test_a_pipe_through_several_districts_is_measured_as_one():
    xyz = revolved(lambda v: (0.3, 12 * v), (47, 600))
    (row,) = segment_points(noisy(xyz) @ TURN.T, job_points=1000).table.to_pylist()
    assert len(xyz) / 1000 > plan.DISTRICT_JOBS
    assert (row["radius"], row["length"], row["points"]) == pytest.approx((0.3, 12, len(xyz)), rel=0.005)


def test_rolling_ground_is_free_form_and_a_slightly_bowed_wall_is_no_cylinder():
    ground = sheet([0, 0, 0], [3, 0, 0], [0, 3, 0])
    wall = ground + np.outer(0.002 * (ground[:, 0] - 1.5) ** 2, [0, 0, 1])
    ground[:, 2] = 0.15 * np.sin(3 * ground[:, 0]) * np.cos(2 * ground[:, 1])
    assert segment_points(noisy(ground)).table["primitive"].to_pylist() == ["free-form"]
    assert segment_points(noisy(wall)).table["primitive"].to_pylist() == ["plane"]


@pytest.mark.parametrize("districts", [1, 2])
def test_a_wall_is_joined_across_the_shadow_of_a_pillar(districts, monkeypatch):
    left, right = sheet([0, 0, 0], [1.5, 0, 0], [0, 0, 2]), sheet([1.9, 0, 0], [1.5, 0, 0], [0, 0, 2])
    pillar = revolved(lambda v: (0.16, 2 * v), (25, 100)) + np.array([1.7, 0.5, 0])
    parts = left, right, pillar, sheet([0, 0, 0], [3.4, 0, 0], [0, 2, 0])
    monkeypatch.setattr(plan, "DISTRICT_JOBS", 2 // districts)  # the two jobs meet in the shadow
    one, other, *rest = main_instances(segment_points(noisy(*parts), job_points=30_000), parts)
    assert one == other and one not in rest


@pytest.mark.parametrize("floor", [False, True])
@pytest.mark.parametrize("gap", [0.2, 0.8])
def test_two_desks_of_one_height_stay_two(gap, floor):
    desks = [sheet([x, 0, 0.75], [1.4, 0, 0], [0, 0.7, 0]) for x in (0, 1.4 + gap)]
    parts = desks + [sheet([-0.5, -1, 0], [4.6, 0, 0], [0, 2.7, 0])] * floor
    assert len(set(main_instances(segment_points(noisy(*parts)), parts))) == len(parts)


def test_points_beside_an_edge_go_to_their_own_face_even_in_coarse_cells():
    parts = sheet([0, 0, 0], [1, 0, 0], [0, 1, 0], 0.01), sheet([0, 0, 0], [1, 0, 0], [0, 0, 1], 0.01)
    labels = segment_points(noisy(*parts, noise=0.0005) @ TURN.T, voxel_size=0.04)
    wanted = np.repeat(main_instances(labels, parts), [len(part) for part in parts])
    assert (labels.instance != wanted).sum() < 20  # of about 600 points in the cells along the edge


@pytest.mark.parametrize(
    ("kind", "seeds", "noise", "least"),
    [("room", [11], 0.002, 0.72), ("plant", [11], 0.002, 0.7), ("town", [11], 0.02, 0.8), ("part", range(8), 0, 0.9)],
)
def test_the_shipped_model_scores_well_on_scans_that_it_never_saw(kind, seeds, noise, least):
    def quality(scan):
        labels = segment_points(scan.xyz)
        return evaluate(scan.instance, scan.primitive, labels.instance, labels.primitive).pq

    assert np.mean([quality(simulate(kind, seed, noise=noise)) for seed in seeds]) > least
