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
from tile_segment.tiling.job import MAX_JOB_VOXELS
from tile_segment.tiling.plan import LEAST_HALO, add_halos, is_too_wide, split_evenly, split_narrow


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
    cores = [part for core in cores for part in split_narrow(voxels[inside(voxels, core)])]
    assert (sum(inside(voxels, core) for core in cores) == 1).all()
    assert not any(map(is_too_wide, cores))


def test_halos_follow_the_spacing_and_shrink_in_a_crowd():
    sample = (tripod(50_000) + 21) * 100
    cores = split_evenly(sample.astype(np.int64), np.array([[0] * 3, [5000] * 3]), 2000)
    roomy = add_halos(cores, sample, rate=0.01, spacing=1, job_points=10**9)
    assert roomy.halo.min() == LEAST_HALO and roomy.halo.max() > 2 * LEAST_HALO
    crowded = add_halos(cores, sample, rate=0.01, spacing=1, job_points=40_000)
    assert crowded.halo.min() < LEAST_HALO and crowded.halo_points.max() <= 20_000


def test_a_sampled_scene_is_planned_alike_in_any_order_and_place(tmp_path):
    xyz = np.vstack([tripod(700_000), [[1e5, 0, 0], [0, 2e5, 9], [3e5, 3e5, 0], [3e5, 0, 0]]])
    jobs = survey(xyz, tmp_path / "one")
    other = survey(xyz[::-1] + np.array([4e5, 5e6, 100]), tmp_path / "other", tile_size=4, workers=1)
    assert jobs.scale == other.scale
    assert all(np.array_equal(column, getattr(other.plan, name)) for name, column in vars(jobs.plan).items())
    counts = [len(jobs.tiles.read_box(jobs.plan.core(job)).xyz) for job in range(len(jobs.plan))]
    assert sum(counts) == len(xyz) and max(counts) <= 100_000
    assert sum(count > 10 for count in counts) <= 9
    assert all(np.ptp(jobs.plan.with_halo(job), axis=0).max() <= MAX_JOB_VOXELS for job in range(len(jobs.plan)))


def test_memory_limits_how_many_jobs_run_and_must_hold_one():
    assert choose_resources(Settings(workers=16, memory_limit="4GB")).tasks_at_once(700_000_000) == 5
    assert choose_resources(Settings(workers=16, memory_limit="1GB")).tasks_at_once(600_000_000) == 1
    with pytest.raises(TileSegmentError, match="Allow 1000MB or more, or lower job_points"):
        choose_resources(Settings(memory_limit="800MB"))
