"""The sort and collect stages, for input in no spatial order, with small chunks and ranges."""

from dataclasses import replace

import numpy as np
import pytest
from support.runs import Log

import tile_segment
from tile_segment.configs.settings import Settings
from tile_segment.pipeline.execution.progress import Reporter, Tracker
from tile_segment.pipeline.execution.resources import Resources
from tile_segment.pipeline.execution.runner import Runner
from tile_segment.pipeline.stages import collect, sort
from tile_segment.pipeline.stages.tile import split_into_tiles
from tile_segment.storage.scans import scene
from tile_segment.storage.work import labels, tiles
from tile_segment.storage.work.directory import open_work
from tile_segment.tiling import tiles as tiling


@pytest.fixture
def small(monkeypatch):
    for module, name, value in [
        (tiles, "CHUNK_POINTS", 64),
        (tiling, "CHUNK_POINTS", 64),
        (scene, "RANGE_POINTS", 1024),
        (sort, "SHARD_CHUNKS", 32),
        (sort, "FAN", 4),
        (sort, "MOST_OVERLAP", 8),
        (labels, "BANDS", 4),
        (collect, "BUNDLE_POINTS", 3000),
    ]:
        monkeypatch.setattr(module, name, value)


def store_of(xyz, folder):
    with open_work(str(folder)) as work:
        runner = Runner(work, Resources(1, 2**32), Tracker(Reporter()), None)
        return split_into_tiles(scene.array_scene(xyz), Settings(), runner)


@pytest.mark.parametrize("ranges", [16, 48])
def test_a_box_reads_no_more_in_a_larger_scene(tmp_path, small, ranges):
    rng = np.random.default_rng(ranges)
    store = store_of(rng.random((ranges * 1024, 3)) * [ranges**0.5, ranges**0.5, 0], tmp_path)
    plain, chunks = replace(store, sorted=None), []
    for x, y in rng.random((10, 2)) * (ranges**0.5 - 1):
        box = np.array([[x, y, 0], [x + 1, y + 1, 1]])  # 16 chunks' worth
        chunks.append(len(store.index.chunks_in(box)))
        for name, column in vars(plain.read_box(box)).items():
            np.testing.assert_array_equal(getattr(store.read_box(box), name), column, strict=True)
    assert np.mean(chunks) < 5 * 16
    assert len(list(tmp_path.glob("tile-*/*.points"))) == len(store.sorted.first_chunk) - 1  # of the last pass only


@pytest.mark.parametrize("stray", [0, 1e6])
def test_sorting_ends_and_keeps_every_point_where_all_coincide(tmp_path, small, stray):
    xyz = np.zeros((6000, 3))
    xyz[0] = stray
    store = store_of(xyz, tmp_path)
    assert store.sorted and len(store.read_box(tiles.EVERYWHERE).xyz) == len(xyz)


def test_points_in_order_are_not_sorted_again(tmp_path, small):
    x, y = np.random.default_rng(0).random((2, 20_000)) * 10
    assert not store_of(np.column_stack([np.sort(x), y, 0 * y]), tmp_path).sorted


def test_shuffled_files_get_the_same_labels_also_after_damage(tmp_path, request, yard, write_scan):
    def run(name):
        log, options = Log(), {"job_points": 8000, "geometry": True, "overwrite": True}
        tile_segment.segment(
            tmp_path / "in", f"{tmp_path}/{name}/", work=tmp_path / name / "w", reporter=log, **options
        )
        return log, [(tmp_path / name / scan).read_bytes() for scan in ("a.las", "b.las")]

    xyz = np.random.default_rng(0).permutation(yard.xyz)
    write_scan(tmp_path / "in" / "a.las", xyz[:20_000])
    write_scan(tmp_path / "in" / "b.las", xyz[20_000:], offset=(5, -3, 1), scale=0.0005)
    log, expected = run("plain")
    assert not {"sort", "collect"} & set(log.kept)

    request.getfixturevalue("small")
    log, found = run("sorted")
    assert found == expected and log.kept["sort"] == log.kept["collect"] == 0

    work = tmp_path / "sorted" / "w"
    for pattern in ("tile-*/sorted-2-00001.points", "merge-*/bundle-01-00000.labels"):
        [path] = work.glob(pattern)
        path.write_bytes(path.read_bytes()[:-1])
    for path in [*work.glob("merge-*/job-*.parquet")]:
        path.unlink()
    log, found = run("sorted")
    assert found == expected and log.kept["sort"] == 1
    assert sum("sorted-2-00001" in note or "bundle-01" in note for note in log.notes) == 2
