"""The survey and plan stages: sample the scene, measure its scale, and cut it into jobs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError
from tile_segment.inference.scale import Scale, estimate_scale
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.tile import range_bytes
from tile_segment.storage.scans.scene import Scene
from tile_segment.storage.work import tables
from tile_segment.storage.work.tiles import TileStore
from tile_segment.tiling.plan import Plan, add_halos, is_too_wide, split_evenly, split_narrow
from tile_segment.tiling.sample import SAMPLE_POINTS, Sample, patch_boxes, read_patch, sampling_rate, take_sample


@dataclass(frozen=True)
class Survey:
    scale: Scale
    plan: Plan


@dataclass(frozen=True)
class Jobs:
    """All that is needed to read any job's points."""

    folder: str  # of the survey; its name stands for everything here
    tiles: TileStore  # on the scene's lattice
    scale: Scale
    plan: Plan


def plan_jobs(scene: Scene, tiles: TileStore, settings: Settings, runner: Runner) -> Jobs:
    job_points = settings.job_points
    folder = runner.work.folder("survey", tiles.files.folder, settings.voxel_size, job_points)
    samples = [f"{folder}/sample-{number:05}.parquet" for number in range(len(scene.ranges))]
    result, threads = f"{folder}/survey.parquet", runner.threads_per_task(1)
    surveyor = _Surveyor(tiles, tiles.stored.points, settings.voxel_size, job_points, samples, result, threads)
    sizes = [len(part) for part in scene.ranges]
    runner.run(Stage("survey", surveyor.sample, [[url] for url in samples], sizes), task_bytes=range_bytes(scene))
    runner.run(Stage("plan", surveyor.plan, [[result]], [scene.points]), task_bytes=0)
    survey = tables.load(result, Survey)
    return Jobs(folder, tiles.in_voxels(survey.scale.voxel), survey.scale, survey.plan)


@dataclass(frozen=True)
class _Surveyor:
    tiles: TileStore
    points: int
    voxel_size: float | None
    job_points: int
    samples: list[str]
    result: str
    threads: int

    @property
    def rate(self) -> float:
        return sampling_rate(self.points, self.job_points)

    def sample(self, number: int) -> None:
        tables.save(self.samples[number], take_sample(self.tiles.read_range(number).xyz, self.rate))

    def plan(self, _: int) -> None:
        with ThreadPoolExecutor(self.threads) as pool:
            sample = Sample.join(list(pool.map(partial(tables.load, kind=Sample), self.samples)))
            scale = estimate_scale(self._patches(sample, pool), self.voxel_size)
            if scale.voxel < scale.spacing / 100 and len(sample.xyz) > 1000:  # each point would be a job of its own
                raise TileSegmentError(
                    f"A voxel of {scale.voxel:g} m is far too small for points {scale.spacing:g} m apart. "
                    "Leave out --voxel-size, or check --units."
                )
            lattice = self.tiles.in_voxels(scale.voxel)
            positions = sample.xyz / scale.voxel + lattice.frame.bias
            cores = self._cores(lattice, positions.astype(np.int64), pool)
        plan = add_halos(cores, positions, self.rate, scale.spacing / scale.voxel, self.job_points)
        tables.save(self.result, Survey(scale, plan))

    def _patches(self, sample: Sample, pool: ThreadPoolExecutor) -> list[np.ndarray]:
        if self.points <= SAMPLE_POINTS:
            return [sample.xyz] if len(sample.xyz) else []
        read = partial(read_patch, read=lambda box: self.tiles.read_box(box).xyz)
        return list(pool.map(read, patch_boxes(sample, self.points)))

    def _cores(self, lattice: TileStore, voxels: np.ndarray, pool: ThreadPoolExecutor) -> list[np.ndarray]:
        if not self.points:
            return []

        def narrowed(core: np.ndarray) -> list[np.ndarray]:
            # The sample cannot say where strays are, so a core that is too wide is read in full.
            return split_narrow(lattice.read_box(core).xyz.astype(np.int64)) if is_too_wide(core) else [core]

        whole = np.array([np.zeros(3), lattice.index.high.max(axis=0) + 1], np.int64)
        cores = split_evenly(voxels, whole, self.job_points * self.rate)
        return [core for parts in pool.map(narrowed, cores) for core in parts]
