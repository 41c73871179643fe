"""A real scheduler, with each worker in a process of its own."""

import json
import sys
from pathlib import Path

import pytest
from support.cluster import WITH_GPU, When
from support.runs import SMALL, Log, contents

import tile_segment

OLDER = "import tile_segment\ntile_segment.__version__ = '0.0.1'\n"


@pytest.fixture(scope="module")
def scan(tmp_path_factory, yard, write_scan):
    return write_scan(tmp_path_factory.mktemp("cluster") / "yard.las", yard.xyz)


@pytest.fixture(scope="module")
def undisturbed(scan):
    return contents(tile_segment.segment(scan, device="cpu", **SMALL).outputs[0])


def stages_by_worker(client):
    def finished(dask_worker):
        keys = [entry[0] for entry in dask_worker.state.log if entry[1:3] == ("executing", "memory")]
        return dask_worker.name, {key[0].partition("-")[0] for key in keys if isinstance(key, tuple)}

    return dict(client.run(finished).values())


def test_a_killed_worker_changes_nothing(tmp_path, scan, undisturbed, client, join, command):
    victim, _ = join("victim"), join("survivor")
    log = When("infer", victim.kill)
    tile_segment.segment(scan, tmp_path / "api.las", client=client, reporter=log, device="cpu", **SMALL)
    assert "Dask workers: 2 on CPU" in log.notes and victim.wait() != 0
    assert contents(tmp_path / "api.las") == undisturbed

    # The workers' current folders differ from ours.
    Path("small.toml").write_text("tile_size = 3\njob_points = 8000\ndevice = 'cpu'")
    Path("yard.las").write_bytes(scan.read_bytes())
    Path("scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    assert command("yard.las", "--config", "small.toml", "--scheduler", "scheduler.json").status == 0
    assert contents("yard.segmented.las") == undisturbed


def test_only_workers_with_a_gpu_infer_even_as_they_come_and_go(tmp_path, scan, client, join):
    first, _ = join("first", WITH_GPU), join("cpu")

    def replace():
        join("second", WITH_GPU)
        first.kill()

    def stall(dask_worker):
        """After one job, the first worker hangs."""
        from tile_segment.pipeline.stages import jobs

        if dask_worker.name == "first":
            calls = iter([jobs.score_edges])
            jobs.score_edges = lambda *arguments: next(calls, lambda *_: __import__("time").sleep(600))(*arguments)

    client.run(stall)
    tile_segment.segment(scan, tmp_path / "out.las", client=client, reporter=(log := When("infer", replace)), **SMALL)
    assert "1 on GPU (mock)" in log.notes[0]
    stages = stages_by_worker(client)
    assert "infer" in stages["second"] and "infer" not in stages["cpu"] and "merge" in stages["cpu"]


def test_a_worker_that_cannot_take_part_is_named(tmp_path, scan, client, join):
    def refusal(**options):
        with pytest.raises(tile_segment.TileSegmentError, match=r"The worker tcp://127.0.0.1:\d+ ") as caught:
            tile_segment.segment(scan, tmp_path / "out.las", client=client, **options)
        assert not any(tmp_path.iterdir())
        return str(caught.value)

    assert "has tile-segment 0.0.1" in refusal(reporter=When("tile", lambda: join("late", OLDER), share=0))
    assert "has tile-segment 0.0.1" in refusal(reporter=(log := Log())) and not log.kept
    client.run(lambda version: setattr(sys.modules["tile_segment"], "__version__", version), tile_segment.__version__)
    assert "does not see" in refusal(work="memory://unshared")


def test_a_cluster_builds_the_model_that_threads_build(tmp_path, scan, client, join):
    result = tile_segment.segment(scan, tmp_path / "out.las").outputs[0]
    join("only")
    ours, expected = (
        tile_segment.mesh(result, tmp_path / name, client=each) for name, each in (("a.ply", client), ("b.ply", None))
    )
    assert len(ours.triangles) == len(expected.triangles) > 0
    assert (tmp_path / "a.ply").read_bytes() == (tmp_path / "b.ply").read_bytes()
    assert any("outline" in str(task) for task in client.cluster.scheduler.task_prefixes)
