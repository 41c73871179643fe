"""The stages that work on jobs: infer and merge each one, then stitch their pieces into instances."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.devices import Engine, open_engine, pick_device
from tile_segment.inference.job import score_edges
from tile_segment.merge.job.decisions import Centres, Inference, decide
from tile_segment.merge.job.merging import Ground, make_ground, merge_job
from tile_segment.merge.pieces import Pieces
from tile_segment.merge.scene.scale import Scale, job_scale, scene_scale
from tile_segment.merge.scene.stitch import District, Instances, stitch_district, stitch_scene
from tile_segment.pipeline.execution import handover
from tile_segment.pipeline.execution.resources import DISTRICT_BYTES_PER_POINT, JOB_BYTES_PER_POINT
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.survey import Jobs
from tile_segment.storage.weights import load_judge, load_scale_weights, load_weights
from tile_segment.storage.work import tables
from tile_segment.storage.work.labels import StoredLabels, write_labels
from tile_segment.storage.work.tiles import Selection
from tile_segment.tiling.job import JobPoints, within

_OPENING = threading.Lock()


@dataclass(frozen=True)
class MergedJob:
    pieces: Pieces
    cells: int  # halo included
    scale: Scale


@dataclass(frozen=True)
class JoinedDistrict:
    district: District
    counts: np.ndarray  # (jobs, 2): each one's pieces and cells
    scale: Scale


@dataclass(frozen=True)
class Stitched:
    instances: Instances
    pieces: np.ndarray  # (jobs,) how many each job has
    cells: np.ndarray  # (jobs,)
    scale: Scale

    def of_job(self, job: int) -> np.ndarray:
        """The instance of each of a job's pieces. Piece -1 finds a last 0."""
        first = self.pieces[:job].sum()
        return np.append(self.instances.of_piece[first : first + self.pieces[job]], np.uint32(0))


@dataclass(frozen=True)
class JobTasks:
    """The tasks of the infer and merge stages, and the names of what they write."""

    jobs: Jobs
    settings: Settings
    model_digest: str
    inferred: str  # folders
    merged: str
    threads: int

    def inference(self, job: int) -> str:
        return f"{self.inferred}/job-{job:05}.parquet"

    def pieces(self, job: int) -> str:
        return f"{self.merged}/job-{job:05}.parquet"

    def labels(self, job: int) -> str:
        return f"{self.merged}/job-{job:05}.labels"

    def infer(self, job: int) -> None:
        with _OPENING:
            engine = _engine(self.settings.device, self.settings.model, self.model_digest, self.threads)
        points, stored = self._read(job)
        scored = score_edges(points.xyz, engine, load_scale_weights(), self.settings.voxel_size)
        inference = decide(scored, self.settings.keep_edges)
        centres = Centres(self.jobs.tiles.frame.in_file_coordinates(inference.centres.xyz))
        tables.save(self.inference(job), replace(inference, centres=centres))
        # A GPU breaks ties between neighbours in another way, and the labels must not depend on where a job is merged.
        ground = Ground(scored.cloud, scored.cells, scored.neighbours) if isinstance(engine, CpuEngine) else None
        handover.leave(self.inference(job), (points, stored, inference, ground))

    def merge(self, job: int) -> None:
        url, settings = self.inference(job), self.settings
        points, stored, inference, ground = handover.take(url) or (*self._read(job), tables.load(url, Inference), None)
        ground = ground or make_ground(points.xyz, inference, settings.voxel_size, self.threads)
        labels, pieces = merge_job(points, ground, inference, settings.rule, settings.geometry, self.threads)
        core = np.flatnonzero(within(points.xyz, points.core[None]))
        normal, offset = (None if each is None else each[core] for each in (labels.normal, labels.offset))
        kept = StoredLabels(stored.places[core], labels.piece[core], normal, offset)
        write_labels(self.labels(job), len(self.jobs.tiles.source), stored.ranges[core], kept)
        scale = job_scale(inference.layout, settings.voxel_size)
        tables.save(self.pieces(job), MergedJob(pieces, len(inference.layout.points), scale))

    def _read(self, job: int) -> tuple[JobPoints, Selection]:
        plan = self.jobs.plan
        stored = self.jobs.tiles.read_box(plan.with_halo(job))
        return JobPoints(stored.xyz, plan.core(job), plan.district_of(job)), stored


def find_pieces(jobs: Jobs, model_digest: str, settings: Settings, runner: Runner) -> JobTasks:
    inferred = runner.work.folder("infer", jobs.folder, model_digest, settings.voxel_size, settings.keep_edges)
    merged = runner.work.folder("merge", inferred, settings.rule, settings.geometry)
    numbers, sizes = range(len(jobs.plan)), jobs.plan.points.tolist()
    job_bytes = JOB_BYTES_PER_POINT * int((jobs.plan.points + jobs.plan.halo_points).max(initial=0))
    tasks = JobTasks(jobs, settings, model_digest, inferred, merged, runner.threads_per_task(len(numbers)))
    runner.run(
        Stage("infer", tasks.infer, [[tasks.inference(job)] for job in numbers], sizes, for_gpu=True),
        Stage("merge", tasks.merge, [[tasks.pieces(job), tasks.labels(job)] for job in numbers], sizes),
        task_bytes=job_bytes,
    )
    return tasks


def stitch_pieces(tasks: JobTasks, settings: Settings, runner: Runner) -> str:
    """Returns where the Stitched result is."""
    folder = runner.work.folder("stitch", tasks.merged, settings.min_points)
    districts, points = tasks.jobs.plan.districts, tasks.jobs.plan.points
    urls, result = [f"{folder}/district-{i:05}.parquet" for i in range(len(districts))], f"{folder}/stitched.parquet"
    sizes = [int(points[jobs].sum()) for jobs in districts]
    join = Stage("join", partial(_join, tasks, districts, urls), [[url] for url in urls], sizes)
    runner.run(join, task_bytes=DISTRICT_BYTES_PER_POINT * max(sizes, default=0))
    runner.run(Stage("stitch", partial(_stitch, tasks, urls, result), [[result]], [sum(sizes)]), task_bytes=0)
    return result


def _join(tasks: JobTasks, districts: list[range], urls: list[str], number: int) -> None:
    merged = [tables.load(tasks.pieces(job), MergedJob) for job in districts[number]]
    counts = np.array([(len(job.pieces), job.cells) for job in merged], np.int64)
    district = stitch_district([job.pieces for job in merged], load_judge())
    tables.save(
        urls[number],
        JoinedDistrict(
            district, counts, scene_scale([job.scale for job in merged], tasks.jobs.plan.points[districts[number]])
        ),
    )


def _stitch(tasks: JobTasks, urls: list[str], result: str, _: int) -> None:
    joined = [tables.load(url, JoinedDistrict) for url in urls]
    instances = stitch_scene([each.district for each in joined], tasks.settings.min_points)
    counts = np.concatenate([np.zeros((0, 2), np.int64), *(each.counts for each in joined)])
    points = np.array([tasks.jobs.plan.points[jobs].sum() for jobs in tasks.jobs.plan.districts])
    scale = scene_scale([each.scale for each in joined], points)
    tables.save(result, Stitched(instances, counts[:, 0], counts[:, 1], scale))


@lru_cache(maxsize=1)
def _engine(device: str, model: str | None, digest: str, threads: int) -> Engine:
    """One engine for all threads of a process. `digest` keeps a long-lived worker from using replaced weights."""
    weights = load_weights(model)
    if weights.digest != digest:
        raise TileSegmentError(f"{model or 'The shipped model'} differs between the run and a worker. Make them equal.")
    return open_engine(pick_device(device), weights.tensors, threads)
