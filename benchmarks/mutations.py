"""Damage tiny files at random and segment each. Every one must end in a result or in a one-line error.

python benchmarks/mutations.py [--count 5000] [--first 0]

It needs the `test` extra and Linux.
"""

import argparse
import faulthandler
import random
import resource
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pye57
import trimesh

import tile_segment
from tile_segment.tiling import faces

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.mutations import mutate, sound_files

HANG_SECONDS = 120
MOST_BYTES = 1 << 30


def originals() -> list[tuple[str, bytes]]:
    """Extensions and contents."""
    xyz, box = np.random.default_rng(0).random((30, 3)), trimesh.creation.box()
    with tempfile.TemporaryDirectory() as folder:
        with pye57.E57(f"{folder}/scan.e57", "w") as file:
            file.write_scan_raw({f"cartesian{axis}": column.copy() for axis, column in zip("XYZ", xyz.T, strict=True)})
        e57 = Path(folder, "scan.e57").read_bytes()
    plys = [
        each.export(file_type="ply", encoding=form)
        for each in (box, trimesh.PointCloud(xyz))
        for form in ("ascii", "binary")
    ]
    others = [("e57", e57), ("obj", box.export(file_type="obj").encode()), ("stl", box.export(file_type="stl"))]
    return [("las", data) for data in sound_files()] * 3 + [("ply", data) for data in plys] + others


def attempt(extension: str, data: bytes, output: str) -> tuple[str, float, int]:
    """The outcome, its seconds, and the most memory that this process has had."""
    faces.LEAST_SAMPLES, started = 100, time.monotonic()
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"scan.{extension}")).write_bytes(data)
        try:
            tile_segment.segment(path, f"{folder}/{output}" if extension == "las" else None, device="cpu", workers=1)
            outcome = "result"
        except tile_segment.TileSegmentError as error:
            outcome = "clear error" if path.name in str(error) and "\n" not in str(error) else f"unclear: {error}"
        except BaseException:
            outcome = traceback.format_exc(-4)
    faulthandler.cancel_dump_traceback_later()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return outcome if peak < MOST_BYTES else "too much memory", time.monotonic() - started, peak


def main(seeds: range) -> int:
    files, outcomes, costs, pool = originals(), Counter(), [], None
    for seed in seeds:
        rng, pool = random.Random(seed), pool or ProcessPoolExecutor(1, get_context("spawn"))
        extension, data = rng.choice(files)
        try:
            outcome, *cost = pool.submit(attempt, extension, mutate(data, rng), rng.choice(["o.las", "o.laz"])).result()
            costs.append(cost)
        except BrokenProcessPool:
            outcome = "crash or hang"
        if outcome not in ("result", "clear error"):
            print(f"Seed {seed} ({extension}): {outcome}", flush=True)
            pool.shutdown()
            outcome, pool = "failure", None
        outcomes[outcome] += 1
    seconds, peak = np.max(costs, axis=0)
    print(f"{dict(outcomes)}; slowest {seconds:.1f} s; most memory {peak / 2**20:.0f} MiB")
    return bool(outcomes["failure"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0, help="seed")
    options = parser.parse_args()
    sys.exit(main(range(options.first, options.first + options.count)))
