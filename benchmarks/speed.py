"""Time `tile-segment` from file to file, beside a plain copy and a peer. Linux only.

    python benchmarks/speed.py --points 500M
    python benchmarks/speed.py --input scan.laz --peer "python peers.py cgal-region {input} {output}"
    python benchmarks/speed.py --points 60M --layout shuffled -- --device cpu --workers 2

Each run starts with its input out of the page cache, and ends when its output is on the disk.
Arguments after `--` go to `tile-segment`.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import laspy
import psutil
from scenes import LAYOUTS, point_count

GIB = 2**30
SEGMENT_POINTS = """
import sys, time, laspy, tile_segment
xyz = laspy.read(sys.argv[1]).xyz
started = time.monotonic()
tile_segment.segment_points(xyz, **dict(zip((key[2:].replace("-", "_") for key in sys.argv[2::2]), sys.argv[3::2])))
seconds = time.monotonic() - started
print(f"segment_points alone: {seconds:.1f} s, {len(xyz) / seconds / 1e6:.2f}M points/s")
"""


@dataclass(frozen=True)
class Cost:
    """Peaks are in bytes."""

    seconds: float
    memory: int
    gpu_memory: int  # above what the GPUs held before
    scratch: int


def flush(path: Path) -> None:
    """Put a file on the disk, and drop it from the page cache."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def gpu_bytes() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    with suppress(FileNotFoundError):
        lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
        return sum(int(line) for line in lines if line.strip().isdigit()) * 2**20
    return 0


def memory_bytes(pid: int) -> int:
    process = psutil.Process(pid)
    return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])


def scratch_bytes(folder: Path) -> int:
    """All that lies in the folders within `folder`. The outputs lie beside them."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names if parent != str(folder) else ():
            with suppress(FileNotFoundError):
                total += os.stat(f"{parent}/{name}").st_blocks * 512
    return total


@contextmanager
def watching(probe: Callable[[], int], interval: float) -> Iterator[list[int]]:
    """Collects what `probe` returns while the block runs."""
    samples, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(interval):
            with suppress(psutil.Error):
                samples.append(probe())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def measure(template: list[str], scene: Path, parent: Path, quiet: bool = False) -> Cost:
    """Run a command with `{input}` and `{output}` filled in, and remove what it wrote."""
    with tempfile.TemporaryDirectory(dir=parent) as name:
        folder = Path(name)
        output = folder / f"output{scene.suffix}"
        command = [word.replace("{input}", str(scene)).replace("{output}", str(output)) for word in template]
        flush(scene)
        gpu_before, started = gpu_bytes(), time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL if quiet else None)
        with (
            watching(lambda: memory_bytes(process.pid), 0.5) as memory,
            watching(lambda: gpu_bytes() - gpu_before, 0.5) as gpu,
            watching(lambda: scratch_bytes(folder), 0.5) as scratch,
        ):
            _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{shlex.join(command)} ended with status {process.returncode}.")
        for path in filter(Path.is_file, folder.iterdir()):
            with path.open("rb") as file:
                os.fsync(file.fileno())
        return Cost(time.monotonic() - started, max(usage.ru_maxrss * 1024, *memory), max(gpu), max(scratch))


def generate(path: Path, points: int, layout: str, quiet: bool = False) -> Path:
    """In a process of its own, because a child's peak memory starts from its parent's."""
    command = [sys.executable, str(Path(__file__).with_name("scenes.py")), str(path)]
    subprocess.run([*command, f"--points={points}", f"--layout={layout}"], check=True, capture_output=quiet)
    return path


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--points", type=point_count, default="10M", help="such as 100k or 500M")
    parser.add_argument("--layout", choices=LAYOUTS, default="mixed")
    parser.add_argument("--laz", action="store_true", help="compress the scene and the output")
    parser.add_argument("--input", type=Path, help="use this file instead of making a scene")
    parser.add_argument("--folder", type=Path, default=Path(), help="on the disk to measure; default: this one")
    parser.add_argument("--peer", action="append", default=[], help="a command with {input} and {output}")
    parser.add_argument("--segment-points", action="store_true", help="also time the call on an array in memory")
    parser.add_argument("--no-warm-up", action="store_true", help="skip the small run that compiles the kernels")
    parser.add_argument("arguments", nargs="*", help="for tile-segment")
    options = parser.parse_args()
    if options.input and not options.input.is_file():
        parser.error(f"{options.input} is not a file")
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    for peer in options.peer:
        if "{input}" not in peer or not shutil.which(shlex.split(peer)[0]):
            parser.error(f"the peer {peer!r} must start with a program and hold {{input}}")
    return options


def main() -> None:
    options = parse()
    ours = [sys.executable, "-m", "tile_segment", "{input}", "-o", "{output}", *options.arguments]
    commands = {"plain copy": ["dd", "if={input}", "of={output}", "bs=16M", "status=none"], "tile-segment": ours}
    if options.segment_points:
        commands["segment_points, with reading"] = [sys.executable, "-c", SEGMENT_POINTS, "{input}", *options.arguments]
    commands |= {peer: shlex.split(peer) for peer in options.peer}
    with tempfile.TemporaryDirectory(prefix="tile-segment-speed-", dir=options.folder.resolve()) as name:
        folder, suffix = Path(name), ".laz" if options.laz else ".las"
        if not options.no_warm_up:
            print("Warming up on a small scene", flush=True)
            measure(ours, generate(folder / f"small{suffix}", 50_000, "mixed", quiet=True), folder, quiet=True)
        scene = options.input or generate(folder / f"scene{suffix}", options.points, options.layout)
        with laspy.open(scene) as reader:
            points, record = reader.header.point_count, reader.header.point_format.size
        costs = {label: measure(command, scene.resolve(), folder) for label, command in commands.items()}
        size = scene.stat().st_size
    print(f"\n{points:,} points; {size / GIB:.2f} GiB, or {points * record / GIB:.2f} GiB uncompressed", end="; ")
    print(f"{len(os.sched_getaffinity(0))} cores, {psutil.virtual_memory().total / GIB:.0f} GiB of memory")
    print("  seconds  M points/s  time/ours  memory GiB  GPU GiB  scratch GiB")
    for label, cost in costs.items():
        ratio = cost.seconds / costs["tile-segment"].seconds
        print(
            f"{cost.seconds:9.1f} {points / cost.seconds / 1e6:11.2f} {ratio:10.2f}"
            f" {cost.memory / GIB:11.2f} {cost.gpu_memory / GIB:8.2f} {cost.scratch / GIB:12.2f}  {label}"
        )


if __name__ == "__main__":
    main()
