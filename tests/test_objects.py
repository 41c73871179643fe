"""--objects, from files to files."""

import json
from pathlib import Path

import laspy
import numpy as np
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import tile_segment
from tile_segment.errors import TileSegmentError
from tile_segment.objects import block
from tile_segment.objects.classes import NAMES
from tile_segment.storage.weights import load_object_weights, load_weights, read_weights, save_weights
from tile_segment.training import descent
from tile_segment.training.metrics import evaluate_objects
from tile_segment.training.objects.train import train_objects
from tile_segment.training.simulator import simulate

SMALL = {"objects": True, "job_points": 8000}
PLACES = [(-0.2, 0.0), (0.1, 0.12), (0.15, -0.15)]


@pytest.fixture(scope="module")
def boxes():
    """Three boxes of 16 by 8 by 10 cm on a table, turned by 30 degrees."""
    rng, size = np.random.default_rng(0), np.array([0.16, 0.08, 0.1])
    turn = np.array([[0.75**0.5, 0.5, 0], [-0.5, 0.75**0.5, 0], [0, 0, 1]])
    table, parts = rng.uniform(-1, 1, (40_000, 3)) * [0.4, 0.3, 0], []
    for x, y in PLACES:
        local = rng.uniform(-0.5, 0.5, (5000, 3))
        axis = rng.choice(3, len(local), p=[0.26, 0.53, 0.21])
        local[np.arange(len(local)), axis] = np.where(axis == 2, 0.5, rng.choice([-0.5, 0.5], len(local)))
        parts.append(local * size @ turn + [x, y, 0.05])
        table = table[(abs((table - [x, y, 0]) @ turn.T) > size / 2).any(axis=1)]
    xyz = np.vstack([table, *parts])
    return xyz + rng.normal(0, 0.0003, xyz.shape), np.repeat(range(4), [len(table), *map(len, parts)])


@pytest.fixture(scope="module")
def scan(boxes, write_scan, tmp_path_factory):
    return write_scan(tmp_path_factory.mktemp("objects") / "boxes.laz", boxes[0], scale=0.0001)


def quality(truth, found):
    return evaluate_objects(truth, 0 * truth, found, 0 * found).pq


def contents(result):
    return [Path(url).read_bytes() for url in (*result.outputs, result.table, result.object_table)]


def test_each_box_is_an_object_with_its_size_and_its_faces(boxes, write_scan, command, tmp_path):
    corner, foot = np.array([600_000, 800_000, 100]), 0.3048
    write_scan(tmp_path / "feet.las", boxes[0] / foot + corner, offset=corner, scale=0.0001, crs="EPSG:2992")
    outcome = command("feet.las", "--objects")
    assert outcome.status == 0 and "feet.segmented.objects.parquet" in outcome.out
    result, table = laspy.read("feet.segmented.las"), pq.read_table("feet.segmented.objects.parquet").to_pylist()
    assert (result["object"].dtype, result["object_class"].dtype) == (np.uint32, np.uint8)
    assert quality(boxes[1], result["object"]) > 0.95
    assert [row["points"] for row in table] == np.bincount(result["object"])[1:].tolist()
    for number, place in enumerate(PLACES, 1):
        row = table[np.bincount(result["object"][boxes[1] == number]).argmax() - 1]
        own = result["object"] == row["object"]
        assert (
            row["class_name"] == NAMES[row["object_class"]]
            and (result["object_class"][own] == row["object_class"]).all()
        )
        assert np.allclose(([row[axis] for axis in "xyz"] - corner) * foot, [*place, 0.05], atol=0.005)
        assert np.allclose([row[side] * foot for side in ("length", "width", "height")], [0.16, 0.08, 0.1], atol=0.012)
        assert row["heading"] == pytest.approx(30, abs=3)
        assert len(row["instances"]) == 5 and np.isin(result["instance"][own], row["instances"]).mean() > 0.97


@pytest.mark.parametrize("kind", ["tabletop", "office", "avenue"])
def test_the_shipped_model_finds_objects_in_unseen_scans(kind):
    quality = []
    for scan in (simulate(kind, seed, 100_000) for seed in (1, 2, 3)):
        labels = tile_segment.segment_points(scan.xyz, objects=True)
        scores = evaluate_objects(scan.object, scan.object_class, labels.object, labels.object_class)
        assert scores.coverage > 0.6 and scores.class_accuracy > 0.75
        quality.append(scores.pq)
    assert np.mean(quality) > 0.7


def test_an_object_larger_than_a_block_has_one_id(boxes, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(block, "BLOCK_PATCHES", 1)
    result = tile_segment.segment(scan, tmp_path / "out.las", work=tmp_path / "work", tile_size=0.1, **SMALL)
    assert len(list(tmp_path.glob("work/group-*/block-?????.parquet"))) >= 6
    assert quality(boxes[1], laspy.read(result.outputs[0])["object"]) > 0.95


def test_point_order_tiles_and_workers_have_no_say(boxes):
    order = np.random.default_rng(0).permutation(len(boxes[0]))
    one = tile_segment.segment_points(boxes[0], workers=1, **SMALL)
    other = tile_segment.segment_points(boxes[0][order], workers=3, tile_size=0.2, **SMALL)
    assert (one.object[order] == other.object).all() and one.object_table == other.object_table


def test_a_cluster_and_a_mended_work_directory_give_the_same_bytes(scan, tmp_path):
    def run(**options):
        return tile_segment.segment(scan, tmp_path / "out.laz", overwrite=True, **SMALL | options)

    plain = run(work=tmp_path / "work", objects=False)
    assert plain.object_table is None and "object" not in laspy.read(plain.outputs[0]).point_format.dimension_names
    inferred = {path: path.stat().st_mtime_ns for path in tmp_path.glob("work/merge-*/*")}
    expected = contents(run(work=tmp_path / "work"))
    assert inferred and all(path.stat().st_mtime_ns == time for path, time in inferred.items())

    for pattern in ("patch-*/job-00001.parquet", "group-*/job-00002.labels", "objects-*/objects.parquet"):
        next(tmp_path.glob(f"work/{pattern}")).write_bytes(b"torn")
    assert contents(run(work=tmp_path / "work")) == expected
    with (
        LocalCluster(
            n_workers=2, processes=False, protocol="tcp", dashboard_address="127.0.0.1:0", host="127.0.0.1"
        ) as cluster,
        Client(cluster) as client,
    ):
        assert contents(run(client=client)) == expected


def test_objects_run_across_the_files_of_a_scene(boxes, write_scan, tmp_path):
    left = boxes[0][:, 0] < 0.1
    paths = [write_scan(tmp_path / f"in/{i}.las", boxes[0][rows], scale=0.0001) for i, rows in enumerate([left, ~left])]
    result = tile_segment.segment(paths, tmp_path / "out", objects=True)
    assert result.object_table == str(tmp_path / "out/objects.parquet")
    found = np.concatenate([laspy.read(url)["object"] for url in result.outputs])
    assert quality(np.append(boxes[1][left], boxes[1][~left]), found) > 0.95


@pytest.mark.parametrize("count", [0, 1, 5, 40])
def test_a_few_points_get_labels_too(count):
    xyz = np.vstack([np.random.default_rng(count).normal(size=(count, 3)), [[np.nan] * 3]])
    labels = tile_segment.segment_points(xyz, objects=True)
    assert labels.object[-1] == 0 and labels.object.max() == len(labels.object_table) <= count // 20


def test_fine_tuning_learns_the_users_own_classes(command, tmp_path):
    assert command("simulate", "--objects", "--kind", "tabletop", "--points", 40_000, "-o", "data/a.laz").status == 0
    scan = laspy.read("data/a.laz")
    scan["truth_class"] = np.where(scan["truth_class"] == NAMES.index("table"), 200, 64)
    scan.write("data/a.laz")
    (tmp_path / "mine.toml").write_text('batch_patches = 1500\nlearning_rate = 0.01\n[class_names]\n200 = "bench"')
    assert command("train", "--objects", "--data", "data", "--recipe", "mine.toml", "--steps", 60).status == 0
    assert load_weights("model.safetensors").digest == load_weights().digest
    assert command("data/a.laz", "-o", "out.laz", "--objects", "--model", "model.safetensors").status == 0
    assert set(pq.read_table("out.objects.parquet")["class_name"].to_pylist()) == {"bench", "class 64"}
    scores = json.loads(command("evaluate", "data/a.laz", "out.laz", "--json").out)
    assert scores["mCov"] > 0.7 and scores["class_accuracy"] == 1


def test_training_from_nothing_lowers_the_loss_and_resumes_to_the_same_weights(tmp_path, monkeypatch):
    recipe, losses = tmp_path / "recipe.toml", []
    recipe.write_text('steps = 30\nbatch_patches = 500\nscenes = [{kind = "tabletop", count = 1, points = 20000}]')
    whole, resumed = str(tmp_path / "whole"), str(tmp_path / "resumed")
    train_objects(whole, str(recipe), report=lambda step, total, loss: losses.append(loss))
    assert np.mean(losses[-8:]) < 0.8 * np.mean(losses[:8])

    def interrupt(step, total, loss):
        if step == 12:
            raise KeyboardInterrupt

    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train_objects(resumed, str(recipe), report=interrupt)
    train_objects(resumed, str(recipe))
    assert load_object_weights(resumed).digest == load_object_weights(whole).digest


def test_a_model_whose_classes_do_not_fit_is_refused_before_any_work(scan, tmp_path):
    shipped = read_weights(str(Path(block.__file__).with_name("asnet.safetensors")))
    for classes in ({}, dict.fromkeys(range(40), "many"), {300: "too high"}):
        save_weights(str(tmp_path / "bad"), shipped.tensors, {"classes": json.dumps(classes)})
        with pytest.raises(TileSegmentError, match="bad is not a model"):
            tile_segment.segment(scan, tmp_path / "out.las", objects=True, model=tmp_path / "bad")
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_a_model_never_replaces_the_table_of_objects(scan, command):
    assert command(scan, "-o", "out.laz", "--objects").status == 0
    assert "never replaced" in command("mesh", "out.laz", "-o", "out.objects.parquet", "--overwrite").err
    assert "heading" in pq.read_table("out.objects.parquet").column_names
