"""Time two one-core Dask workers against one, on a quiet machine with two cores or more.

python benchmarks/workers.py [--points 4000000] [--job-points 250000] [--repeats 3]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

import tile_segment
from tile_segment.storage.scans import las
from tile_segment.training.simulator import simulate


def pin(dask_worker) -> None:
    """Every thread of the worker gets the same single core."""
    core = sorted(os.sched_getaffinity(0))[dask_worker.name]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), {core})


def best_run(workers: int, scan: str, job_points: int, repeats: int) -> tuple[float, tile_segment.Result]:
    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    runs = []
    with cluster, Client(cluster) as client:
        client.run(pin)
        for _ in range(repeats + 1):  # the first loads the kernels
            started, output = time.monotonic(), f"{scan}.{workers}.las"
            result = tile_segment.segment(
                scan, output, client=client, overwrite=True, job_points=job_points, device="cpu"
            )
            runs.append((time.monotonic() - started, result))
    return min(runs[1:], key=lambda run: run[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=4_000_000)
    parser.add_argument("--job-points", type=int, default=250_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        las.write_points(scan := f"{folder}/scene.las", simulate("plant", 0, options.points).xyz, {})
        runs = [best_run(workers, scan, options.job_points, options.repeats) for workers in (1, 2)]
        for workers, (seconds, result) in enumerate(runs, 1):
            stages = ", ".join(f"{name} {taken:.2f}" for name, taken in result.seconds.items())
            print(f"Workers: {workers}; {result.points:,} points in {result.jobs} jobs; {seconds:.2f} s ({stages})")
        identical = len({Path(result.outputs[0]).read_bytes() for _, result in runs}) == 1
        print(f"Two are {runs[0][0] / runs[1][0]:.2f} times as fast. Identical outputs: {identical}")
