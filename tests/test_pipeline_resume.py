"""Interruptions, damage, and what the work directory keeps."""

import json
import os
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import laspy
import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.spatial import KDTree
from support.runs import SMALL, contents, run

import tile_segment
from tile_segment.storage import files
from tile_segment.storage.work.directory import open_work

# The real command, which waits for its end once a job is merged.
PAUSING = """
import time
from tile_segment.cli import main
from tile_segment.cli.display import Display

def update(self, stage):
    if stage.name == "merge" and stage.done:
        print("paused", flush=True)
        time.sleep(600)

Display.update = update
main()
"""


@pytest.fixture(scope="module")
def scan(tmp_path_factory, yard, write_scan):
    return write_scan(tmp_path_factory.mktemp("resume") / "yard.las", yard.xyz)


@pytest.fixture(scope="module")
def undisturbed(scan):
    return contents(tile_segment.segment(scan, **SMALL).outputs[0])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_the_same_command_continues_after_a_signal(tmp_path, scan, undisturbed, command, name):
    (tmp_path / "small.toml").write_text("tile_size = 3\njob_points = 8000")
    arguments = [str(scan), "-o", "out.las", "--config", "small.toml", "--workers", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PAUSING, *arguments], **pipes) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            assert json.loads(command("status", "--json").out)["state"] == "running"
            assert "Another run is using" in command(*arguments).err
        finally:
            process.send_signal(getattr(signal, name))
        errors = process.communicate()[1]
    if name != "SIGKILL":
        assert process.returncode == 128 + getattr(signal, name) and "Traceback" not in errors
        assert errors.splitlines()[-1].startswith("Interrupted.")
    assert set(os.listdir()) == {"small.toml", "out.work"}
    assert "interrupted" in command("status", "out.work").out

    outcome = command(*arguments)
    assert outcome.status == 0
    merged = [line for line in outcome.err.splitlines() if line.startswith("merge")][-1]
    assert "kept" in merged and "kept 100%" not in merged
    assert contents("out.las") == undisturbed
    assert set(os.listdir()) == {"small.toml", "out.las", "out.parquet", "out.html"}


def test_a_run_that_stopped_between_its_outputs_continues(tmp_path, monkeypatch, scan, undisturbed):
    rename = files.rename

    def failing(url, target):
        if target.endswith("out.parquet"):
            raise OSError("No space left on device")
        rename(url, target)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(files, "rename", failing)
        tile_segment.segment(scan, tmp_path / "out.las", **SMALL)
    tile_segment.segment(scan, tmp_path / "out.las", **SMALL)
    assert contents(tmp_path / "out.las") == undisturbed
    assert set(os.listdir(tmp_path)) == {"out.las", "out.parquet", "out.html"}


def test_each_stage_is_kept_until_its_inputs_change(tmp_path, yard, write_scan):
    def kept(**settings):
        return [stage for stage, share in run(scan, tmp_path, **settings).kept.items() if share == 1]

    scan = write_scan(tmp_path / "yard.las", yard.xyz[::2])
    assert kept() == []
    assert kept(min_points=50) == ["tile", "survey", "plan", "infer", "merge"]
    assert kept(rule="flood-fill") == ["tile", "survey", "plan", "infer"]
    assert kept(voxel_size=0.2) == ["tile", "survey", "plan"]
    assert kept(job_points=9000) == ["tile"]
    write_scan(scan, yard.xyz[1::2])
    assert kept(voxel_size=0.2) == []
    assert len(list((tmp_path / "work").glob("*/"))) == 6


def test_another_version_keeps_nothing(tmp_path, monkeypatch, scan):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert project.get("version", tile_segment.__version__) == tile_segment.__version__
    run(scan, tmp_path)
    monkeypatch.setattr(tile_segment, "__version__", "99")
    assert not any(run(scan, tmp_path).kept.values())


def test_damaged_files_are_noticed_and_made_again(tmp_path, scan, undisturbed):
    run(scan, tmp_path)
    work = tmp_path / "work"
    for pattern in ("tile-*/c.0.0.0", "infer-*/job-00001.cells.parquet", "merge-*/job-00002.labels"):
        [path] = work.glob(pattern)
        data = bytearray(path.read_bytes())
        data[100] ^= 0x10
        path.write_bytes(data)
    next(work.glob("merge-*/job-00001.parquet")).unlink()
    next(work.glob("survey-*/plan.parquet")).write_bytes(b"")
    assert sum("is damaged" in note for note in run(scan, tmp_path).notes) == 4
    assert contents(tmp_path / "out.las") == undisturbed


def test_clean_up_removes_only_what_the_run_made(tmp_path, scan):
    (tmp_path / "out.work" / "tile-mine").mkdir(parents=True)
    (tmp_path / "out.work" / "notes.txt").write_text("mine")
    tile_segment.segment(scan, tmp_path / "out.las")
    assert set(os.listdir(tmp_path / "out.work")) == {"notes.txt", "tile-mine"}


def test_kept_edges_outlive_the_run(tmp_path, scan):
    result = tile_segment.segment(scan, tmp_path / "out.las", keep_edges=True)
    edges, centres = (pq.read_table(f"{result.edges}/job-00000.{name}.parquet") for name in ("edges", "centres"))
    xyz = np.column_stack(centres.columns)
    assert len(edges) == 16 * len(xyz)
    points = pq.read_table(f"{result.edges}/job-00000.layout.parquet")["points"].to_numpy()
    assert np.average(xyz, axis=0, weights=points) == pytest.approx(laspy.read(scan).xyz.mean(axis=0), abs=1e-4)
    nearest = KDTree(xyz).query(xyz, range(2, 18))[0].ravel()
    assert np.linalg.norm(xyz[edges["first"]] - xyz[edges["second"]], axis=1) == pytest.approx(nearest, abs=1e-4)


def test_work_in_another_format_is_refused(tmp_path):
    (tmp_path / "tile-segment.json").write_text('{"format": 99}')
    with pytest.raises(tile_segment.TileSegmentError, match="format 99"), open_work(str(tmp_path)):
        pass


def test_inputs_work_and_outputs_may_be_urls(scan, undisturbed):
    files.write_bytes("memory://urls/in/yard.las", scan.read_bytes())
    result = tile_segment.segment("memory://urls/in/*.las", "memory://urls/out/", **SMALL)
    assert (files.read_bytes(result.outputs[0]), files.read_bytes(result.table)) == undisturbed
    assert files.names_in("memory://urls/out") == {"yard.las", "instances.parquet", "instances.html"}
    files.remove("memory://urls")
