"""Finds the labels of each range among the jobs' files.

Where every job has a few points of every range, as in a shuffled file, that would take jobs x ranges small reads.
The collect stage then first bundles the labels of each band of ranges, with one read for each job and band.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tile_segment.pipeline.execution.resources import COLLECT_BYTES_PER_POINT
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.survey import Jobs
from tile_segment.storage.files import DamagedFileError
from tile_segment.storage.work import tables
from tile_segment.storage.work.labels import StoredLabels, bands_of, read_bands, read_labels, write_bundle

MOST_RANGES = 8  # that an average job may have points of, before its labels are bundled
BUNDLE_POINTS = 1 << 22
_PROBES = 50


@dataclass(frozen=True)
class JobLabels:
    """Gives the labels with their pieces numbered through all jobs."""

    urls: Sequence[str]
    first_piece: np.ndarray  # of each job
    geometry: bool
    jobs_of_range: list[list[int]]

    def of_range(self, number: int) -> Iterator[StoredLabels]:
        for job in self.jobs_of_range[number]:
            if labels := read_labels(self.urls[job], len(self.jobs_of_range), number, self.geometry):
                yield replace(labels, piece=_renumber(labels.piece, self.first_piece[job]))


@dataclass(frozen=True)
class Bundles:
    count: int


@dataclass(frozen=True)
class BundledLabels:
    """The same from bundles. A band's table is written last and vouches for them, so damage is blamed on it."""

    urls: Sequence[str]
    first_piece: np.ndarray
    geometry: bool
    range_count: int
    touches: np.ndarray  # (jobs, bands) bool
    stem: str

    def of_range(self, number: int) -> Iterator[StoredLabels]:
        band, within = divmod(number, bands_of(self.range_count).step)
        for part in range(tables.load(self.table(band), Bundles).count):
            try:
                labels = read_labels(self._bundle(band, part), len(self.ranges(band)), within, self.geometry)
            except DamagedFileError:
                raise DamagedFileError(self.table(band)) from None
            if labels:
                yield labels

    def collect(self, band: int) -> None:
        jobs, held, points, count = np.flatnonzero(self.touches[:, band]).tolist(), [], 0, 0
        for job in jobs:
            rows = read_bands(self.urls[job], self.range_count, [band], self.geometry)
            rows[2] = _renumber(rows[2], self.first_piece[job])
            held.append(rows)
            points += rows.shape[1]
            if points >= BUNDLE_POINTS or job == jobs[-1]:
                write_bundle(self._bundle(band, count), self.ranges(band), held)
                held, points, count = [], 0, count + 1
        tables.save(self.table(band), Bundles(count))

    def ranges(self, band: int) -> range:
        bands = bands_of(self.range_count)
        return range(bands[band], min(bands[band] + bands.step, self.range_count))

    def table(self, band: int) -> str:
        return f"{self.stem}-{band:02}.parquet"

    def _bundle(self, band: int, part: int) -> str:
        return f"{self.stem}-{band:02}-{part:05}.labels"


RangeLabels = JobLabels | BundledLabels


def collect_labels(
    jobs: Jobs, urls: Sequence[str], first_piece: np.ndarray, geometry: bool, runner: Runner
) -> RangeLabels:
    """`urls` and `first_piece` have each job's file of labels and the number of its first piece."""
    tiles, plan = jobs.tiles, jobs.plan
    bands = bands_of(len(tiles.source))

    def ranges_in(job: int) -> np.ndarray:
        return np.unique(tiles.ranges_of(tiles.chunks_in(plan.core(job))))

    probed = range(0, len(plan), 1 + len(plan) // _PROBES)
    if bands.step == 1 or sum(len(ranges_in(job)) for job in probed) <= MOST_RANGES * len(probed):
        jobs_of_range: list[list[int]] = [[] for _ in tiles.source]
        for job in range(len(plan)):
            for number in ranges_in(job):
                jobs_of_range[number].append(job)
        return JobLabels(urls, first_piece, geometry, jobs_of_range)

    touches = np.zeros((len(plan), len(bands)), bool)
    for job in range(len(plan)):
        touches[job, tiles.range_index.shards_in(plan.core(job)) // bands.step] = True
    bundled = BundledLabels(
        urls, first_piece, geometry, len(tiles.source), touches, f"{os.path.dirname(urls[0])}/bundle"
    )
    sizes = np.diff(np.linspace(0, tiles.stored.points, len(bands) + 1).astype(int)).tolist()
    stage = Stage("collect", bundled.collect, [[bundled.table(band)] for band in range(len(bands))], sizes)
    runner.run(stage, task_bytes=COLLECT_BYTES_PER_POINT * BUNDLE_POINTS)
    return bundled


def _renumber(piece: np.ndarray, first: int) -> np.ndarray:
    return np.where(piece >= 0, piece + np.int32(first), piece)
