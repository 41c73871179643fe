"""The tile store and the Parquet tables, against plain NumPy and zarr-python."""

from dataclasses import dataclass

import numpy as np
import pytest
import zarr

from tile_segment.storage.files import DamagedFileError
from tile_segment.storage.scans import scene
from tile_segment.storage.work import tables
from tile_segment.storage.work.tiles import TileFiles, TileStore
from tile_segment.tiling.tiles import CHUNK_POINTS, sort_into_tiles


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr(scene, "RANGE_POINTS", 150_000)
    xyz = (np.random.default_rng(0).random((200_000, 3)) * [40, 40, 2]).round(3)
    xyz[::1000] = np.nan
    points = scene.array_scene(xyz)
    files = TileFiles.create(str(tmp_path), points)
    files.describe(points)
    for number, part in enumerate(points.ranges):
        files.write(number, sort_into_tiles(*points.read_coordinates(part), points.sources[0].scale, 10))
    return xyz[points.sources[0].rows] - np.nanmin(xyz, axis=0), points, TileStore.open(files, points)


def test_zarr_python_reads_the_exact_integers(stored):
    _, points, store = stored
    array = zarr.open_array(store.files.folder, mode="r")
    for number, part in enumerate(points.ranges):
        integers, usable = points.read_coordinates(part)
        rows = array[number]
        rows = rows[:, rows[3] >= 0]
        assert np.array_equal(np.sort(rows[3]), np.flatnonzero(usable))
        assert np.array_equal(rows[:3].T, integers[rows[3]])
        assert np.array_equal(rows, store.files.read_all(number))


def test_a_box_gives_its_points_and_reads_little_else(stored):
    xyz, points, store = stored
    box = np.array([[1.0005, 1.0005, 0.5005], [7.0005, 9.0005, 3]])
    found = store.read_box(box)
    rows = np.concatenate(
        [
            part.start + store.files.read_all(number)[3, found.places[found.ranges == number]]
            for number, part in enumerate(points.ranges)
        ]
    )
    assert np.array_equal(np.sort(rows), np.flatnonzero(((xyz >= box[0]) & (xyz < box[1])).all(axis=1)))
    assert np.allclose(found.xyz, xyz[rows], atol=1e-9)
    assert len(store.chunks_in(box)) * CHUNK_POINTS < len(xyz) / 4


@dataclass(frozen=True)
class Rows:
    flag: np.ndarray
    key: np.ndarray
    normal: np.ndarray
    nothing: np.ndarray


@dataclass(frozen=True)
class Nested:
    rows: Rows
    values: np.ndarray
    size: float


def nested(count):
    rng = np.random.default_rng(0)
    key, normal = rng.integers(0, 2**64, count, np.uint64), rng.integers(-127, 127, (count, 3), np.int8)
    rows = Rows(rng.random(count) > 0.5, key, normal, np.empty((count, 0)))
    return Nested(rows, np.array([np.nan, 0.1], np.float16), 1 / 3)


@pytest.mark.parametrize("count", [0, 100])
def test_a_dataclass_of_arrays_survives(tmp_path, count):
    value = nested(count)
    tables.save(f"{tmp_path}/table.parquet", value)
    loaded = tables.load(f"{tmp_path}/table.parquet", Nested)
    assert loaded.size == value.size
    np.testing.assert_array_equal(loaded.values, value.values, strict=True)
    for name, column in vars(value.rows).items():
        np.testing.assert_array_equal(getattr(loaded.rows, name), column, strict=True)


def test_no_damage_changes_a_table_unnoticed(tmp_path):
    value, path = nested(20).rows, tmp_path / "table.parquet"
    tables.save(str(path), value)
    sound = path.read_bytes()
    for at in range(0, len(sound), 5):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :])
        try:
            loaded = tables.load(str(path), Rows)
        except DamagedFileError:
            continue
        assert all(np.array_equal(getattr(loaded, name), column) for name, column in vars(value).items())
