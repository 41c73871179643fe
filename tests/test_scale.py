"""Every place has its own scale: the fields, the cells, and whole runs on rough and mixed scans."""

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.labels import same_partition
from support.shapes import TURN, main_instances, noisy, revolved, sheet

import tile_segment
from tile_segment import segment_points
from tile_segment.geometry.cloud import sort_points
from tile_segment.inference.scale.fields import lay_out
from tile_segment.storage.weights import load_scale_weights
from tile_segment.training.metrics import evaluate
from tile_segment.training.simulator import FAULTS, simulate

FLOOR = sheet([0, 0, 0], [3, 0, 0], [0, 3, 0], 0.015)
WALL = sheet([0, 3, 0], [3, 0, 0], [0, 0, 2], 0.015)
COLUMN = revolved(lambda v: (0.3, 2 * v), (63, 133)) + np.array([1.5, 1.5, 0])
ROOM = FLOOR, WALL, COLUMN


def scale_at(xyz, finest=None):
    """Of each point: the spacing, the noise, the unevenness, and the size of its cell."""
    cloud = sort_points(xyz, finest)
    layout = lay_out(cloud, load_scale_weights(), finest)
    columns = *layout.fields, cloud.step * 2.0**layout.level
    return [cloud.unsorted(np.repeat(column, layout.points)) for column in columns]


def kinds_of(xyz, parts=ROOM):
    labels = segment_points(xyz)
    ids = main_instances(labels, parts)
    assert len(set(ids)) == len(parts) and (np.sort(np.bincount(labels.instance)[1:])[: -len(parts)] < 100).all()
    return [labels.table["primitive"][each - 1].as_py() for each in ids]


@pytest.mark.parametrize("noise", [0.05, 0.3, 2.0])
def test_the_noise_is_measured_and_the_cells_follow_it(noise):
    _, found, _, size = scale_at(noisy(sheet([0, 0, 0], [200, 0, 0], [0, 200, 0], 1), noise=noise))
    assert np.median(found) == pytest.approx(noise, rel=0.25) and np.median(size) >= 2 * noise


def test_each_part_of_one_surface_has_its_own_spacing_and_noise():
    dense = noisy(sheet([0, 0, 0], [2, 0, 0], [0, 2, 0], 0.01), noise=0.0005)
    sparse = noisy(sheet([2, 0, 0], [10, 0, 0], [0, 10, 0], 0.1), noise=0.02)
    spacing, noise, _, _ = scale_at(np.vstack([dense, sparse]))
    for part, expected in ((slice(len(dense)), [0.01, 0.0005]), (slice(len(dense), None), [0.1, 0.02])):
        assert [np.median(spacing[part]), np.median(noise[part])] == pytest.approx(expected, rel=0.4)


def test_a_thin_wall_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    faces = [np.column_stack([rng.random((3600, 2)) * 60, np.full(3600, z)]) for z in (0, 1.2)]
    assert np.median(scale_at(np.vstack(faces))[1]) < 0.01


def test_rounding_counts_as_noise_even_where_it_leaves_a_floor_perfectly_flat():
    noise = scale_at(np.round(noisy(*ROOM, noise=0.001) / 0.02) * 0.02)[1]
    assert np.median(noise[: len(FLOOR)]) == pytest.approx(0.02 / 12**0.5, rel=0.3)


def test_the_spacing_of_scan_lines_is_that_across_them():
    lines = np.array([(x, y, 0) for y in np.arange(0, 4, 0.1) for x in np.arange(0, 4, 0.01)])
    assert np.median(scale_at(noisy(lines))[0]) == pytest.approx(0.1, rel=0.3)


def test_cells_are_fine_at_creases_and_coarse_on_flat_and_curved_surfaces():
    xyz = noisy(*ROOM, noise=0.001)
    size = scale_at(xyz @ TURN.T)[3]
    floor, _, column = np.split(size, np.cumsum([len(FLOOR), len(WALL)]))
    assert np.median(size[np.hypot(xyz[:, 1] - 3, xyz[:, 2]) < 0.02]) <= 0.016
    assert np.median(floor) >= 0.06 and np.median(column) >= 0.03
    assert segment_points(xyz).instance.all()


def test_foliage_takes_fewer_cells_than_points():
    scan = simulate("woods", 0, 100_000)
    cloud = sort_points(scan.xyz)
    points = lay_out(cloud, load_scale_weights()).points
    assert (1 / np.repeat(points, points))[scan.instance[cloud.order] < 0].mean() < 0.4


def test_the_voxel_size_is_the_finest_cell():
    size = scale_at(noisy(*ROOM), finest=0.05)[3]
    assert size.min() == pytest.approx(0.05) and size.max() >= 0.1


@pytest.mark.parametrize("turn", [np.eye(3), TURN], ids=["square", "turned"])
def test_rounded_coordinates_give_the_same_shapes(turn):
    assert kinds_of(np.round(noisy(*ROOM) @ turn.T / 0.025) * 0.025) == ["plane", "plane", "cylinder"]


def test_depth_in_steps_gives_the_same_shapes():
    xyz = np.vstack(ROOM) @ TURN.T
    xyz[:, 2] = np.round(xyz[:, 2] / 0.03) * 0.03
    assert kinds_of(xyz @ TURN) == ["plane", "plane", "cylinder"]


@pytest.mark.parametrize(("wavelength", "height"), [(0.25, 0.003), (2.0, 0.006)], ids=["ripples", "as built"])
def test_uneven_surfaces_keep_their_shapes(wavelength, height):
    xyz = noisy(*ROOM, noise=0.0003)
    waves = np.sin(xyz @ np.random.default_rng(0).normal(0, 4 / wavelength, (3, 8)) + np.arange(8)).sum(axis=1) / 2
    assert kinds_of(xyz + np.outer(height * waves, [0, 0.7, 0.7])) == ["plane", "plane", "cylinder"]


def test_a_levelled_lake_does_not_turn_the_planes_beside_it_free_form():
    lake = sheet([3, -4, -0.5], [7, 0, 0], [0, 7, 0], 0.02)
    assert kinds_of(np.vstack([noisy(*ROOM, noise=0.004), lake]), (*ROOM, lake))[:3] == ["plane", "plane", "cylinder"]


def test_one_turn_of_a_lidar_gives_the_ground_and_four_walls():
    azimuth, tilt = (
        each.ravel() for each in np.meshgrid(np.radians(np.arange(0, 360, 0.25)), np.radians(range(-16, 16, 2)))
    )
    ray = np.column_stack([np.cos(azimuth) * np.cos(tilt), np.sin(azimuth) * np.cos(tilt), np.sin(tilt)])
    facing = ray @ np.array([[0, 0, -1 / 1.5], [1 / 14, 0, 0], [-1 / 9, 0, 0], [0, 1 / 11, 0], [0, -1 / 10, 0]]).T
    xyz = ray * (1 / facing.max(axis=1) + np.random.default_rng(0).normal(0, 0.015, len(ray)))[:, None]
    labels = segment_points(xyz)
    assert labels.table["primitive"].to_pylist() == ["plane"] * 5
    assert evaluate(facing.argmax(axis=1), np.ones(len(xyz), np.uint8), labels.instance, labels.primitive).pq > 0.95


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_changes_a_simulated_scan_and_keeps_its_truth(fault):
    plain, rough = (simulate("room", 2, 40_000, 0.002, faults) for faults in ([], [fault]))
    assert plain.xyz.shape != rough.xyz.shape or not np.allclose(plain.xyz, rough.xyz, rtol=0, atol=1e-4)
    on_surface = rough.instance >= 0
    assert np.median(np.linalg.norm(rough.xyz - rough.clean, axis=1)[on_surface]) < 0.1
    assert np.array_equal(rough.surfaces.primitive[rough.instance[on_surface]], rough.primitive[on_surface])


@pytest.fixture(scope="module")
def alone():
    xyz = simulate("plant", 5, 40_000).xyz
    return xyz, {points: segment_points(xyz, job_points=points) for points in (400_000, 9000)}


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 1000), st.floats(-2, 2), st.floats(-4, -1), st.floats(0.7, 3), st.sampled_from([400_000, 9000]))
def test_a_distant_scan_of_any_density_and_noise_has_no_say(alone, seed, size, noise, distance, job_points):
    xyz, expected, random = alone[0], alone[1][job_points], np.random.default_rng(seed)
    other = simulate("gaps", seed, int(10 ** random.uniform(3, 5)), 10**noise).xyz * 10**size
    way = random.normal(size=3)
    other += way / np.linalg.norm(way) * max(np.ptp(xyz), np.ptp(other)) * 10**distance
    found = segment_points(np.vstack([other, xyz]), job_points=job_points)
    assert same_partition(found.instance[len(other) :], expected.instance)
    assert np.array_equal(found.primitive[len(other) :], expected.primitive)


def test_a_distant_file_on_a_finer_grid_has_no_say_either(tmp_path, write_scan, alone):
    write_scan(tmp_path / "in" / "plant.las", alone[0])
    write_scan(tmp_path / "in" / "part.las", noisy(*ROOM) / 20 - 300, offset=(-300,) * 3, scale=1e-6)
    both, one = (
        tile_segment.segment(tmp_path / name, tmp_path / f"{len(name)}/", job_points=9000)
        for name in ("in", "in/plant.las")
    )
    assert same_partition(*(np.array(laspy.read(result.outputs[-1]).instance) for result in (both, one)))
