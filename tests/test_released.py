"""What users stored with 82a9f29. That commit wrote everything in released/, from the scan there."""

import os
import shutil
from pathlib import Path

import laspy
import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support.runs import Log, contents

import tile_segment
from tile_segment.storage.weights import load_weights
from tile_segment.training.metrics import evaluate


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("released"), tmp_path, dirs_exist_ok=True)
    os.utime(tmp_path / "scan.laz", (1.7e9, 1.7e9))  # as when the run was stopped
    monkeypatch.chdir(tmp_path)


def test_a_result_is_meshed_and_viewed(command):
    assert set(tile_segment.mesh("result.laz").instance) == set(laspy.read("result.laz").instance) - {0}
    before = Path("result.html").stat().st_size
    assert command("view", "result.laz", "--mesh", "--no-open").status == 0
    assert Path("result.html").stat().st_size > before


@pytest.mark.parametrize("extension", ["ifc", "dxf", "csv"])
def test_a_table_without_confidences_is_exported_whole(extension):
    tile_segment.mesh("result.laz", f"model.{extension}")
    old = pq.read_table("result.parquet")
    if extension == "csv":
        new = pyarrow.csv.read_csv("model.csv")
        assert new["rms"].equals(old["rms"]) and new["confidence"].null_count == len(old)
    else:
        assert ("IFCPLATE" if extension == "ifc" else "POLYLINE") in Path(f"model.{extension}").read_text()


def test_a_stopped_run_keeps_its_tiles_and_ends_as_a_fresh_one_does(command):
    assert "interrupted" in command("status", "stopped.work").out
    log = Log()
    tile_segment.segment("scan.laz", "stopped.laz", job_points=2000, reporter=log)
    assert [stage for stage, share in log.kept.items() if share] == ["tile"]
    assert contents("stopped.laz") == contents(tile_segment.segment("scan.laz", job_points=2000).outputs[0])
    assert not Path("stopped.work").exists()


def test_weights_label_as_they_did_and_can_be_trained_on(command):
    old, new = (
        laspy.read("result.laz"),
        laspy.read(tile_segment.segment("scan.laz", model="weights.safetensors").outputs[0]),
    )
    assert evaluate(old.instance.astype(int) - 1, old.primitive, new.instance, new.primitive).pq > 0.97
    Path("recipe.toml").write_text("steps = 2\ncrop_cells = 200\n[scenes]\npart = 1\n")
    assert command("train", "--recipe", "recipe.toml", "--model", "weights.safetensors").status == 0
    before, after = (
        load_weights(name).tensors["point1.near.weight"] for name in ("weights.safetensors", "model.safetensors")
    )
    assert not before[16:].any() and after[16:].any() and np.allclose(before, after, atol=0.02)
