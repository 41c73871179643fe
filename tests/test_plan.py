"""The sample, and the jobs that are cut from it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError
from tile_segment.pipeline.execution.progress import Reporter, Tracker
from tile_segment.pipeline.execution.resources import choose_resources
from tile_segment.pipeline.execution.runner import Runner
from tile_segment.pipeline.stages.survey import plan_jobs
from tile_segment.pipeline.stages.tile import split_into_tiles
from tile_segment.storage.scans.scene import array_scene
from tile_segment.storage.work.directory import open_work
from tile_segment.tiling.islands import find_islands
from tile_segment.tiling.plan import HALO_SPACINGS, Island, plan_island, split_evenly, split_narrow


def inside(xyz, box):
    return ((xyz >= box[0]) & (xyz < box[1])).all(axis=1)


def survey(xyz, folder, **changes):
    chosen, scene = Settings(job_points=100_000, **changes), array_scene(xyz)
    with open_work(str(folder)) as work:
        runner = Runner(work, choose_resources(chosen), Tracker(Reporter()), None)
        return plan_jobs(scene, split_into_tiles(scene, chosen, runner), chosen, runner)


def tripod(count):
    """A floor whose spacing grows with the range."""
    rng = np.random.default_rng(0)
    reach, angle = np.exp(rng.uniform(0, 3, count)), rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([reach * np.cos(angle), reach * np.sin(angle), rng.normal(0, 0.002, count)]).round(3)


@given(st.integers(0, 2**32), st.integers(1, 400), st.sampled_from([1, 3, 1000, 10**7]), st.integers(2, 100))
@settings(deadline=None)
def test_cores_hold_every_voxel_once(seed, count, width, capacity):
    voxels = np.random.default_rng(seed).integers(0, width, (count, 3))
    cores = split_evenly(voxels[::2], np.array([[0] * 3, [width] * 3]), capacity)
    for core in cores:
        held = voxels[::2][inside(voxels[::2], core)]
        assert len(held) <= capacity or (held == held[0]).all()
    cores = [part for core in cores for part in split_narrow(voxels[inside(voxels, core)], 60_000)]
    assert (sum(inside(voxels, core) for core in cores) == 1).all()
    assert all(np.ptp(core, axis=0).max() <= 60_000 for core in cores)


def test_halos_follow_the_spacing_and_shrink_in_a_crowd():
    random = np.random.default_rng(0)
    dense, sparse = (random.random((150_000, 3)) * [length, 4, 0] for length in (4, 64))
    xyz = random.permutation(np.vstack([dense, sparse + np.array([4, 0, 0])]))

    def plan(job_points):
        found = plan_island(Island(np.zeros(3), xyz.max(axis=0), len(xyz), xyz, 1), 0, job_points, None)
        return found, np.abs(found.halos - found.cores).max(axis=1) / HALO_SPACINGS

    _, spacing = plan(45_000)
    assert [spacing[0], spacing[-1]] == pytest.approx(np.sqrt(np.array([16, 256]) / 150_000), rel=0.4)
    crowded, spacing = plan(3000)
    assert np.median(spacing[-20:]) < 0.8 * np.sqrt(256 / 150_000) and crowded.halo_points.max() <= 1500


def test_islands_part_only_at_gaps_that_are_wider_than_one_side():
    floor = np.random.default_rng(0).random((5000, 3)) * [10, 10, 0]
    for shift, islands in (([25, 0, 0], 2), ([15, 0, 0], 1), ([0, 0, 3], 1), ([0, 0, -1e6], 2)):
        assert len(find_islands(np.vstack([floor, floor + shift]), 1)) == islands
    assert len(find_islands(np.vstack([floor, [12, 5, 0]]), 1)) == 1  # an outlier is no island
    assert len(find_islands(np.vstack([floor, [1e3, 5, 0], [0, -1e5, 0]]), 1)) == 3


def test_a_sampled_scene_is_planned_alike_in_any_order_and_place(tmp_path):
    xyz = np.vstack([tripod(700_000), [[1e5, 0, 0], [0, 2e5, 9], [3e5, 3e5, 0], [3e5, 0, 0]]])
    jobs = survey(xyz, tmp_path / "one")
    other = survey(xyz[::-1] + np.array([4e5, 5e6, 100]), tmp_path / "other", tile_size=4, workers=1)
    assert all(
        np.allclose(column, getattr(other.plan, name), rtol=0, atol=1e-6) for name, column in vars(jobs.plan).items()
    )
    counts = [len(jobs.tiles.read_box(jobs.plan.core(job)).xyz) for job in range(len(jobs.plan))]
    assert sum(counts) == len(xyz) and max(counts) <= 100_000
    assert sum(count > 10 for count in counts) <= 9
    assert all(np.ptp(jobs.plan.with_halo(job), axis=0).max() < 100 for job in np.flatnonzero(np.array(counts) > 10))


def test_memory_limits_how_many_jobs_run_and_must_hold_one():
    assert choose_resources(Settings(workers=16, memory_limit="4GB")).tasks_at_once(700_000_000) == 5
    assert choose_resources(Settings(workers=16, memory_limit="1GB")).tasks_at_once(600_000_000) == 1
    with pytest.raises(TileSegmentError, match="Allow 1000MB or more, or lower job_points"):
        choose_resources(Settings(memory_limit="800MB"))
