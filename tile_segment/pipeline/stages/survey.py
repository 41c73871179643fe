"""The survey and plan stages: sample the scene, find its islands, and cut each into jobs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.geometry.arrays import concatenate
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.tile import range_bytes
from tile_segment.storage.scans.scene import Scene
from tile_segment.storage.work import tables
from tile_segment.storage.work.directory import METHOD
from tile_segment.storage.work.tiles import TileStore
from tile_segment.tiling.islands import find_islands
from tile_segment.tiling.plan import Island, Plan, plan_island
from tile_segment.tiling.sample import Sample, sampling_rate, take_sample


@dataclass(frozen=True)
class Jobs:
    """All that is needed to read any job's points."""

    folder: str  # of the survey; its name stands for everything here
    tiles: TileStore
    plan: Plan


def plan_jobs(scene: Scene, tiles: TileStore, settings: Settings, runner: Runner) -> Jobs:
    folder = runner.work.folder("survey", tiles.files.folder, METHOD, settings.job_points)
    samples = [f"{folder}/sample-{number:05}.parquet" for number in range(len(scene.ranges))]
    result = f"{folder}/plan.parquet"
    surveyor = _Surveyor(tiles, settings.job_points, samples, result, runner.threads_per_task(1))
    sizes = [len(part) for part in scene.ranges]
    runner.run(Stage("survey", surveyor.sample, [[url] for url in samples], sizes), task_bytes=range_bytes(scene))
    runner.run(Stage("plan", surveyor.plan, [[result]], [scene.points]), task_bytes=0)
    return Jobs(folder, tiles, tables.load(result, Plan))


@dataclass(frozen=True)
class _Surveyor:
    tiles: TileStore
    job_points: int
    samples: list[str]
    result: str
    threads: int

    @property
    def rate(self) -> float:
        return sampling_rate(self.tiles.stored.points, self.job_points)

    def sample(self, number: int) -> None:
        tables.save(self.samples[number], take_sample(self.tiles.read_range(number).xyz, self.rate))

    def plan(self, _: int) -> None:
        plans = [Plan.empty()]
        with ThreadPoolExecutor(self.threads) as pool:
            sample = Sample.join(list(pool.map(partial(tables.load, kind=Sample), self.samples)))
            boxes = find_islands(sample.xyz, self.rate) if self.tiles.stored.points else []
            for number, box in enumerate(boxes):
                island = self._whole(sample) if len(boxes) == 1 else self._island(box, pool)
                plans.append(plan_island(island, number, self.job_points, lambda box: self.tiles.read_box(box).xyz))
        tables.save(self.result, concatenate(plans))

    def _whole(self, sample: Sample) -> Island:
        return Island(np.zeros(3), self.tiles.index.high.max(axis=0), self.tiles.stored.points, sample.xyz, self.rate)

    def _island(self, box: np.ndarray, pool: ThreadPoolExecutor) -> Island:
        """It is sampled afresh from its own corner, so that the other islands have no say in its jobs."""

        def read(shard: int) -> np.ndarray:
            return self.tiles.read_traced(box, range(shard, shard + 1))[0]

        def measure(shard: int) -> tuple[int, np.ndarray, np.ndarray]:
            columns = np.ascontiguousarray(read(shard).T)
            return columns.shape[1], columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)

        shards = self.tiles.index.shards_in(box).tolist()
        counts, lows, highs = zip(*pool.map(measure, shards), strict=True)
        corner, rate = np.min(lows, axis=0), sampling_rate(sum(counts), self.job_points)
        sample = Sample.join(list(pool.map(lambda shard: take_sample(read(shard) - corner, rate), shards)))
        return Island(corner, np.max(highs, axis=0) - corner, sum(counts), sample.xyz, rate)
