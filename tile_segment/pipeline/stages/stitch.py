"""The join and stitch stages: from the jobs' pieces to the scene's instances, a district at a time."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tile_segment.merge.scene.judge import Judges
from tile_segment.merge.scene.scale import Scale, scene_scale
from tile_segment.merge.scene.stitch import District, Instances, stitch_district, stitch_scene
from tile_segment.pipeline.execution.resources import DISTRICT_BYTES_PER_POINT
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.jobs import Merged, MergedJob
from tile_segment.storage.weights import load_judges
from tile_segment.storage.work import tables
from tile_segment.tiling.plan import Plan

_WITH_SURROUNDINGS = 2  # times its own points: what a district has in view, about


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
        """The surface of each of a job's pieces. Piece -1 finds a last 0."""
        first = self.pieces[:job].sum()
        return np.append(self.instances.of_piece[first : first + self.pieces[job]], np.uint32(0))


def stitch_pieces(merged: Merged, plan: Plan, min_points: int, runner: Runner) -> tuple[Stitched, str]:
    """Also returns where the result is stored, which stands for it."""
    folder = runner.work.folder("stitch", merged.folder, min_points)
    urls, result = (
        [f"{folder}/district-{i:05}.parquet" for i in range(len(plan.districts))],
        f"{folder}/stitched.parquet",
    )
    sizes = [int(plan.points[jobs].sum()) for jobs in plan.districts]
    join = Stage("join", partial(_join, merged.pieces, plan, urls), [[url] for url in urls], sizes)
    runner.run(join, task_bytes=DISTRICT_BYTES_PER_POINT * max(sizes, default=0) * _WITH_SURROUNDINGS)
    runner.run(
        Stage(
            "stitch",
            partial(_stitch, urls, sizes, plan.corners[[jobs.start for jobs in plan.districts]], min_points, result),
            [[result]],
            [sum(sizes)],
        ),
        task_bytes=0,
    )
    return tables.load(result, Stitched), result


def _join(pieces: list[str], plan: Plan, urls: list[str], number: int) -> None:
    own = plan.districts[number]
    loaded = {job: tables.load(pieces[job], MergedJob) for job in plan.around(own)}
    jobs = [loaded[job] for job in own]
    counts = np.array([(len(job.pieces), job.cells) for job in jobs], np.int64)
    district = stitch_district({job: each.pieces for job, each in loaded.items()}, own, Judges(*load_judges()))
    scale = scene_scale([job.scale for job in jobs], plan.points[own])
    tables.save(urls[number], JoinedDistrict(district, counts, scale))


def _stitch(urls: list[str], sizes: list[int], corners: np.ndarray, min_points: int, result: str, _: int) -> None:
    joined = [tables.load(url, JoinedDistrict) for url in urls]
    counts = np.concatenate([np.zeros((0, 2), np.int64), *(each.counts for each in joined)])
    judge = Judges(*load_judges()).shapes
    instances = stitch_scene([each.district for each in joined], counts[:, 0], corners, min_points, judge)
    scale = scene_scale([each.scale for each in joined], np.array(sizes))
    tables.save(result, Stitched(instances, counts[:, 0], counts[:, 1], scale))
