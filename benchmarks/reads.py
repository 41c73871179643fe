"""Count what jobs and the write stage read of a large scene, in a scale model with smaller chunks, ranges and jobs.

python benchmarks/reads.py --points 100M 500M 2000M [--width 24] [--ordered] [--plain]
"""

import argparse
import tempfile
from collections import Counter

import numpy as np
from scenes import point_count

from tile_segment.configs.settings import Settings
from tile_segment.pipeline.execution.progress import Reporter, Tracker
from tile_segment.pipeline.execution.resources import Resources
from tile_segment.pipeline.execution.runner import Runner
from tile_segment.pipeline.stages import collect, sort
from tile_segment.pipeline.stages.survey import Jobs
from tile_segment.pipeline.stages.tile import split_into_tiles
from tile_segment.storage.scans import scene
from tile_segment.storage.work import labels, sorted_tiles, tiles
from tile_segment.storage.work.directory import open_work
from tile_segment.storage.work.shards import read_shard
from tile_segment.tiling import tiles as tiling
from tile_segment.tiling.plan import Plan, split_evenly

SHRINK = 256
COUNTS: Counter[str] = Counter()


def counting(url, slots, wanted):
    COUNTS["files"] += 1
    for slot, chunk in read_shard(url, slots, wanted):
        COUNTS["bytes"] += chunk.nbytes
        yield slot, chunk


def report(step: str, point_bytes: int, units: int, unit: str) -> None:
    times, opened = COUNTS["bytes"] / point_bytes, COUNTS["files"] / units
    print(f"  {step:8} reads {times:5.1f} times the scene, from {opened:6.1f} files a {unit}", flush=True)
    COUNTS.clear()


def measure(xyz: np.ndarray, runner: Runner) -> None:
    points = scene.array_scene(xyz)
    store = split_into_tiles(points, Settings(), runner)
    report("sort", 16 * len(xyz), len(points.ranges), "range")
    sample = ((xyz[::10] - xyz.min(axis=0)) * 1000).astype(np.int64)
    cores = np.array(split_evenly(sample, np.array([[0] * 3, [2**40] * 3]), Settings().job_points / SHRINK / 10))
    cores = cores / 1000
    urls = [f"{runner.work.url}/{job}.labels" for job in range(len(cores))]
    for core, url in zip(cores, urls, strict=True):
        found = store.read_box(core)
        labelled = labels.StoredLabels(found.places, found.places, None, None)
        labels.write_labels(url, len(points.ranges), found.ranges, labelled)
    report("jobs", (20 if store.sorted else 16) * len(xyz), len(cores), "job")
    zeros = np.zeros(len(cores), int)
    jobs = Jobs("", store, Plan(cores.reshape(-1, 6), cores.reshape(-1, 6), cores[:, 0], zeros, zeros, zeros))
    collected = collect.collect_labels(jobs, urls, zeros, False, runner)
    report("collect", 12 * len(xyz), len(cores), "job")
    assert len(xyz) == sum(len(part.piece) for i in range(len(points.ranges)) for part in collected.of_range(i))
    report("write", 12 * len(xyz), len(points.ranges), "range")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--points", type=point_count, nargs="+", default=[10**8, 5 * 10**8])
    parser.add_argument("--width", type=float, default=2000, help="metres")
    parser.add_argument("--ordered", action="store_true", help="in scan lines, and not shuffled")
    parser.add_argument("--plain", action="store_true", help="without the sort and collect stages")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    tiles.CHUNK_POINTS = tiling.CHUNK_POINTS = tiling.CHUNK_POINTS // SHRINK
    scene.RANGE_POINTS, collect.BUNDLE_POINTS = scene.RANGE_POINTS // SHRINK, collect.BUNDLE_POINTS // SHRINK
    tiles.read_shard = sorted_tiles.read_shard = labels.read_shard = counting
    if options.plain:
        sort.MOST_OVERLAP = collect.MOST_RANGES = np.inf
    for points in options.points:
        x, y = rng.random((2, points // SHRINK))
        x = np.sort(x) if options.ordered else x
        print(f"{points:,} points")
        with tempfile.TemporaryDirectory() as folder, open_work(folder) as work:
            ground = np.column_stack([x, y, np.sin(9 * x) * np.sin(7 * y) / 50]) * options.width
            measure(ground, Runner(work, Resources(1, 2**32), Tracker(Reporter()), None))


if __name__ == "__main__":
    main()
