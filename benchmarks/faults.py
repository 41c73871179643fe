"""Kill runs at random moments in every stage, run the same command again, and compare the outputs byte by byte.

python benchmarks/faults.py [--runs 100] [--seed 0]

Each run is the real command in a forked process, which spares it the start-up. It needs Linux.
"""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import laspy
import numpy as np

import tile_segment
from tile_segment.cli import main as command
from tile_segment.cli.display import Display
from tile_segment.pipeline.execution.progress import STAGES, StageProgress
from tile_segment.pipeline.stages import collect, sort
from tile_segment.storage.scans import scene
from tile_segment.storage.work import labels

ARGUMENTS = ["in", "-o", "out", "--config", "small.toml", "--device", "cpu", "--objects"]
SIGNALS = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]
PHASES = (*STAGES[1:], "clean-up")


def make_scene(points: int) -> np.ndarray:
    """A floor, a wall and a pipe."""
    rng = np.random.default_rng(0)
    u, v = rng.random((2, points // 3))
    pipe = [8 * u, 1.5 + 0.4 * np.cos(7 * v), 1 + 0.4 * np.sin(7 * v)]
    xyz = np.hstack([[8 * u, 3 * v, 0 * u], [8 * u, 0 * u + 3, 3 * v], pipe]).T
    return rng.permutation(xyz + rng.normal(0, 0.002, xyz.shape))


def write_scan(path: str, xyz: np.ndarray) -> None:
    scan = laspy.create(point_format=6, file_version="1.4")
    scan.header.scales, scan.header.offsets = [0.001] * 3, [0] * 3
    scan.xyz = xyz
    scan.write(path, laz_backend=laspy.LazBackend.Laszip)


def run(fault: tuple[str, float, int] | None = None) -> tuple[int, dict[str, float]]:
    """The exit status and when each phase began. `fault` is a phase, seconds into it, and a signal."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        begun = set()

        def update(self: Display, stage: StageProgress) -> None:
            name = "clean-up" if stage.name == STAGES[-1] and stage.finished else stage.name
            if name not in begun:
                begun.add(name)
                os.write(writer, f"{name} {time.monotonic()}\n".encode())
                if fault and name == fault[0]:
                    threading.Timer(fault[1], os.kill, (os.getpid(), fault[2])).start()

        Display.update, sys.argv = update, ["tile-segment", *ARGUMENTS]
        log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1), os.dup2(log, 2)
        try:
            command()
        except SystemExit as done:
            os._exit(done.code)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(70)
    os.close(writer)
    with open(reader) as lines:
        began = {name: float(at) for name, at in map(str.split, lines)}
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), began | {"end": time.monotonic()}


def outputs() -> dict[str, bytes]:
    """A report's timings differ from run to run, so only what follows them is compared."""
    found = {path.name: path.read_bytes() for path in Path("out").iterdir() if path.is_file()}
    return {name: data.partition(b'"origin":')[2] if name.endswith(".html") else data for name, data in found.items()}


def main(runs: int, seed: int) -> int:
    rng, xyz = random.Random(seed), make_scene(90_000)
    os.mkdir("in")
    write_scan("in/a.las", xyz[:30_000])
    write_scan("in/b.laz", xyz[30_000:])
    Path("small.toml").write_text("job_points = 20000\nworkers = 2")
    # So that this small scene needs every stage.
    scene.RANGE_POINTS, sort.MOST_OVERLAP, labels.BANDS, collect.MOST_RANGES = 5000, 4, 4, 4
    write_scan("warm.las", xyz[:9000])  # no LAZ here: the codec's threads would not survive a fork
    tile_segment.segment("warm.las", job_points=5000, device="cpu", objects=True)
    status, began = run()
    expected, hits, failures = outputs(), Counter(), 0
    assert status == 0, Path("log").read_text()
    ends = [*PHASES[1:], "end"]
    lasts = {
        name: began["join" if name == "infer" else end] - began[name] for name, end in zip(PHASES, ends, strict=True)
    }
    while hits.total() < runs:
        shutil.rmtree("out")
        Path("log").unlink()
        phase, number = PHASES[hits.total() % len(PHASES)], rng.choice(SIGNALS)
        status, began = run((phase, rng.uniform(0, lasts[phase]), number))
        if status == 0:  # it finished first
            continue
        reached = list(began)[-2]
        hits["infer and merge" if reached == "merge" else reached] += 1
        # A run that has removed its manifest is complete, and the same command would refuse to replace its outputs.
        resumed = run()[0] if Path("out/tile-segment.work/tile-segment.json").exists() else 0
        if status not in (-number, 128 + number) or resumed or outputs() != expected:
            failures += 1
            print(f"FAILED after {number.name} in {reached}, status {status}:\n{Path('log').read_text()}")
    print(f"{runs - failures} of {runs} interrupted runs gave identical outputs. Stopped in: {dict(hits)}")
    return bool(failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(main(options.runs, options.seed))
