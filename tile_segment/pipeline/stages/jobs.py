"""The stages that work on jobs: infer and merge each one."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.devices import Engine, open_engine, pick_device
from tile_segment.inference.job import score_edges
from tile_segment.merge.job.decisions import Centres, Inference, decide
from tile_segment.merge.job.merging import Ground, make_ground, merge_job
from tile_segment.merge.pieces import Pieces
from tile_segment.merge.scene.scale import Scale, job_scale
from tile_segment.pipeline.execution import handover
from tile_segment.pipeline.execution.resources import JOB_BYTES_PER_POINT
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.survey import Jobs
from tile_segment.storage.weights import load_scale_weights, load_weights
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
class Merged:
    """Where each job's results are."""

    folder: str  # its name stands for everything here
    pieces: list[str]  # of MergedJob
    labels: list[str]
    geometry: bool  # whether the labels have it
    edges: str | None  # the folder of the edges, if they are kept


@dataclass(frozen=True)
class _Tasks:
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
        core = np.flatnonzero(within(points.xyz, points.core))
        normal, offset = (None if each is None else each[core] for each in (labels.normal, labels.offset))
        kept = StoredLabels(stored.places[core], labels.piece[core], normal, offset)
        write_labels(self.labels(job), len(self.jobs.tiles.source), stored.ranges[core], kept)
        scale = job_scale(inference.layout, settings.voxel_size)
        tables.save(self.pieces(job), MergedJob(pieces, len(inference.layout.points), scale))

    def _read(self, job: int) -> tuple[JobPoints, Selection]:
        plan = self.jobs.plan
        stored = self.jobs.tiles.read_box(plan.with_halo(job))
        return JobPoints(stored.xyz, plan.core(job), plan.corners[job]), stored


def find_pieces(jobs: Jobs, model_digest: str, settings: Settings, runner: Runner) -> Merged:
    inferred = runner.work.folder("infer", jobs.folder, model_digest, settings.voxel_size, settings.keep_edges)
    merged = runner.work.folder("merge", inferred, settings.rule, settings.geometry)
    numbers, sizes = range(len(jobs.plan)), jobs.plan.points.tolist()
    job_bytes = JOB_BYTES_PER_POINT * int((jobs.plan.points + jobs.plan.halo_points).max(initial=0))
    tasks = _Tasks(jobs, settings, model_digest, inferred, merged, runner.threads_per_task(len(numbers)))
    runner.run(
        Stage("infer", tasks.infer, [[tasks.inference(job)] for job in numbers], sizes, for_gpu=True),
        Stage("merge", tasks.merge, [[tasks.pieces(job), tasks.labels(job)] for job in numbers], sizes),
        task_bytes=job_bytes,
    )
    pieces, labels = [*map(tasks.pieces, numbers)], [*map(tasks.labels, numbers)]
    return Merged(merged, pieces, labels, settings.geometry, inferred if settings.keep_edges else None)


@lru_cache(maxsize=1)
def _engine(device: str, model: str | None, digest: str, threads: int) -> Engine:
    """One engine for all threads of a process. `digest` keeps a long-lived worker from using replaced weights."""
    weights = load_weights(model)
    if weights.digest != digest:
        raise TileSegmentError(f"{model or 'The shipped model'} differs between the run and a worker. Make them equal.")
    return open_engine(pick_device(device), weights.tensors, threads)
