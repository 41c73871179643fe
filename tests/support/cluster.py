"""A real Dask cluster, and acting in the middle of a run."""

import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client, LocalCluster

from support.runs import Log

# Such a worker says that it has a GPU, and infers on its CPU.
WITH_GPU = """
from tile_segment.inference.devices import Device
from tile_segment.pipeline.execution import cluster
cluster.pick_device = lambda wanted: Device("cuda", "GPU (mock)")
"""
WITHOUT_GPU = WITH_GPU.replace('"cuda", "GPU (mock)"', '"cpu", "CPU"')


class When(Log):
    """Acts once, when a stage has done some of its points."""

    def __init__(self, stage, action, share=1e-9):
        super().__init__()
        self.stage, self.actions, self.share = stage, [action], share

    def update(self, stage):
        if stage.name == self.stage and stage.fraction >= self.share and self.actions:
            self.actions.pop()()


@pytest.fixture
def client():
    cluster = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def join(client, tmp_path_factory):
    """Starts a worker in a folder of its own, and waits until the scheduler has it."""

    def join(name, preload=WITHOUT_GPU):
        folder, count = tmp_path_factory.mktemp("worker"), len(client.nthreads())
        (folder / "setup_worker.py").write_text(preload)
        options = f"--name {name} --nthreads 1 --no-nanny --host 127.0.0.1 --preload setup_worker.py".split()
        options += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, *options]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder))
        stack.callback(process.kill)
        client.wait_for_workers(count + 1, timeout=120)
        return process

    with ExitStack() as stack:
        yield join
