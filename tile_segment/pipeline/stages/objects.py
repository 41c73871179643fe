"""The stages of --objects: cut each job into patches, group the patches of each block, and stitch the blocks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.geometry.arrays import concatenate, take
from tile_segment.objects.block import HALO, HALO_PATCHES, ObjectPieces, core_and_halo, find_objects, split_blocks
from tile_segment.objects.patches import Patches, make_patches, patch_size
from tile_segment.objects.stitch import Objects, stitch_objects
from tile_segment.pipeline.execution.resources import RANGE_BYTES_PER_POINT
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.jobs import Merged
from tile_segment.pipeline.stages.stitch import Stitched
from tile_segment.pipeline.stages.survey import Jobs
from tile_segment.storage.weights import Weights, load_object_weights
from tile_segment.storage.work import tables
from tile_segment.storage.work.labels import read_all_labels, write_labels

BYTES_PER_PATCH = 4500
_READERS = 8  # the extents are small, so object storage spends its time waiting


@dataclass(frozen=True)
class Extent:
    """Of a job's patches."""

    count: int
    box: np.ndarray  # (2, 3)


@dataclass(frozen=True)
class StitchedObjects:
    objects: Objects
    firsts: np.ndarray  # (blocks,) the number of each block's first piece


@dataclass(frozen=True)
class FoundObjects:
    """All that is needed to give each point its object."""

    url: str  # of the StitchedObjects; its name stands for everything here
    objects: Objects
    labels: list[str]  # for each job, the file with the piece of each point
    firsts: np.ndarray  # for each job, where its pieces start in `objects.of_piece`
    metres: float  # the patch size
    classes: dict[int, str]


@dataclass(frozen=True)
class _Patcher:
    jobs: Jobs
    merged: Merged
    stitched: Stitched
    metres: float
    folder: str

    def files(self, job: int) -> list[str]:
        """The patch of each point, the patches, and their extent."""
        return [f"{self.folder}/job-{job:05}.{ending}" for ending in ("labels", "parquet", "extent.parquet")]

    def cut(self, job: int) -> None:
        jobs, surfaces, range_count = self.jobs, self.stitched.instances.surfaces, len(self.jobs.tiles.source)
        ranges, labels = read_all_labels(self.merged.labels[job], range_count, self.merged.geometry)
        scale = 1 / self.metres
        xyz, instance = jobs.tiles.read_box(jobs.plan.core(job)).xyz * scale, self.stitched.of_job(job)[labels.piece]
        patches, patch = make_patches(xyz, instance, surfaces.primitive, surfaces.area * scale**2)
        box = np.array([xyz.min(axis=0), xyz.max(axis=0)]) if len(xyz) else jobs.plan.core(job) * scale
        urls = self.files(job)
        write_labels(urls[0], range_count, ranges, replace(labels, piece=patch, normal=None))
        tables.save(urls[1], patches)
        tables.save(urls[2], Extent(len(patches), box))


@dataclass(frozen=True)
class _Grouper:
    patched: list[list[str]]  # each job's files
    counts: np.ndarray  # (jobs,) patches
    boxes: np.ndarray  # (jobs, 2, 3)
    blocks: list[range]
    range_count: int
    metres: float
    model: Weights
    folder: str

    def pieces(self, block: int) -> str:
        return f"{self.folder}/block-{block:05}.parquet"

    def labels(self, job: int) -> str:
        return f"{self.folder}/job-{job:05}.labels"

    def group(self, block: int) -> None:
        jobs = self.blocks[block]
        patches, places = self._read(jobs)
        core, model = self.counts[jobs].sum(), self.model
        piece, pieces = find_objects(patches, core, places, self.metres, model.tensors, len(model.classes))
        for job, of_patch in zip(jobs, np.split(piece, np.cumsum(self.counts[jobs])[:-1]), strict=True):
            ranges, labels = read_all_labels(self.patched[job][0], self.range_count, False)
            write_labels(self.labels(job), self.range_count, ranges, replace(labels, piece=of_patch[labels.piece]))
        tables.save(self.pieces(block), pieces)

    def _read(self, jobs: range) -> tuple[Patches, np.ndarray]:
        """The core and then the halo, and each patch's number in the scene."""
        low, high = self.boxes[jobs, 0].min(axis=0) - HALO, self.boxes[jobs, 1].max(axis=0) + HALO
        near = np.flatnonzero(((self.boxes[:, 0] <= high) & (self.boxes[:, 1] >= low)).all(axis=1)).tolist()
        parts, places, firsts = [], [], np.cumsum(self.counts) - self.counts
        for job in [*jobs, *(job for job in near if job not in jobs)]:
            patches = tables.load(self.patched[job][1], Patches)
            rows = np.flatnonzero(((patches.xyz >= low) & (patches.xyz <= high)).all(axis=1))
            parts.append(take(patches, rows))
            places.append(firsts[job] + rows)
        patches = concatenate(parts)
        rows = core_and_halo(patches.xyz, self.counts[jobs].sum())
        return take(patches, rows), np.concatenate(places)[rows]


def group_objects(
    jobs: Jobs, merged: Merged, stitched: Stitched, stitched_url: str, settings: Settings, runner: Runner
) -> FoundObjects:
    model = load_object_weights(settings.model)
    numbers, points, scale = range(len(jobs.plan)), jobs.plan.points, stitched.scale
    metres = max(patch_size(scale.spacing, stitched.instances.surfaces.area.sum()), scale.voxel)
    patcher = _Patcher(jobs, merged, stitched, metres, runner.work.folder("patch", stitched_url))
    patched = list(map(patcher.files, numbers))
    cut = Stage("patch", patcher.cut, patched, points.tolist())
    runner.run(cut, task_bytes=2 * RANGE_BYTES_PER_POINT * int(points.max(initial=0)))

    with ThreadPoolExecutor(_READERS) as pool:
        extents = list(pool.map(partial(tables.load, kind=Extent), [urls[2] for urls in patched]))
    counts, boxes = np.array([each.count for each in extents], np.int64), np.array([each.box for each in extents])
    blocks, folder = split_blocks(counts, boxes), runner.work.folder("group", patcher.folder, model.digest)
    grouper = _Grouper(patched, counts, boxes, blocks, len(jobs.tiles.source), metres, model, folder)
    results = [[grouper.pieces(number), *map(grouper.labels, block)] for number, block in enumerate(blocks)]
    largest = max((int(counts[block].sum()) for block in blocks), default=0) + HALO_PATCHES
    group = Stage("group", grouper.group, results, [int(points[block].sum()) for block in blocks])
    runner.run(group, task_bytes=BYTES_PER_PATCH * largest)

    result = f"{runner.work.folder('objects', folder, model.classes)}/objects.parquet"
    limits = settings.min_points, len(stitched.instances.table.points)
    stitch = partial(_stitch, [urls[0] for urls in results], [*model.classes], *limits, result)
    runner.run(Stage("objects", stitch, [[result]], [int(points.sum())]), task_bytes=0)
    found = tables.load(result, StitchedObjects)
    firsts = np.repeat(found.firsts, list(map(len, blocks)))
    return FoundObjects(result, found.objects, list(map(grouper.labels, numbers)), firsts, metres, model.classes)


def _stitch(urls: list[str], classes: list[int], min_points: int, instances: int, result: str, _: int) -> None:
    blocks = [tables.load(url, ObjectPieces) for url in urls]
    counts = np.array([len(block.votes) for block in blocks], np.int64)
    tables.save(
        result, StitchedObjects(stitch_objects(blocks, classes, min_points, instances), np.cumsum(counts) - counts)
    )
