"""What a run gives, and what must have no say in it."""

import laspy
import numpy as np
import pyarrow.parquet as pq
import pytest

import tile_segment
from tile_segment import primitives
from tile_segment.storage.scans import scene

SMALL = {"tile_size": 3, "job_points": 8000}
UTM = np.array([500_000.0, 5_400_000.0, 300.0])
FOOT = 0.3048


def instances(*paths):
    return np.concatenate([laspy.read(path).instance for path in paths])


@pytest.fixture(scope="module")
def base(tmp_path_factory, yard, write_scan):
    scan = write_scan(tmp_path_factory.mktemp("base") / "yard.las", yard.xyz, crs=32633)
    return scan, tile_segment.segment(scan, **SMALL)


@pytest.fixture(scope="module")
def expected(base):
    return instances(*base[1].outputs)


def test_every_point_and_attribute_survives_in_order(base):
    scan, result = base
    before, after = laspy.read(scan), laspy.read(result.outputs[0])
    for name in before.point_format.dimension_names:
        assert np.array_equal(before[name], after[name]), name
    assert list(after.point_format.extra_dimension_names) == ["instance", "primitive"]
    assert after.header.parse_crs() == before.header.parse_crs()
    made = [f"yard.segmented.{extension}" for extension in ("las", "parquet", "html")]
    assert {path.name for path in scan.parent.iterdir()} == {"yard.las", *made}


def test_a_wall_across_four_tiles_and_several_jobs_keeps_one_id(base, expected, yard):
    assert base[1].jobs >= 4
    ids = [np.bincount(expected[yard.surface == surface]).argmax() for surface in range(3)]
    assert 0 not in ids and len(set(ids)) == 3
    for surface, instance in enumerate(ids):
        assert np.mean(expected[yard.surface == surface] == instance) > 0.95


def test_the_table_describes_the_labels(base, expected):
    table = pq.read_table(base[1].table)
    assert table["instance"].to_pylist() == list(range(1, expected.max() + 1))
    assert table["points"].to_pylist() == np.bincount(expected)[1:].tolist()
    assert b"UTM zone 33N" in table.schema.metadata[b"crs"]
    names = np.array(["none", *table["primitive"].to_pylist()])
    assert np.array_equal(names[expected], np.array(primitives.NAMES)[laspy.read(base[1].outputs[0]).primitive])


def test_the_table_and_the_residuals_are_in_the_files_units(tmp_path, yard, write_scan, expected):
    scan = write_scan(tmp_path / "feet.las", yard.xyz / FOOT + UTM, offset=UTM, scale=0.001 / FOOT)
    result = tile_segment.segment(scan, units="ft", geometry=True, **SMALL)
    labelled = laspy.read(result.outputs[0])
    assert np.mean(labelled.instance == expected) > 0.999
    on_wall = yard.surface == 1
    wall = pq.read_table(result.table).to_pylist()[np.bincount(labelled.instance[on_wall]).argmax() - 1]
    assert (wall["primitive"], wall["radius"]) == ("plane", None)
    assert wall["y"] == pytest.approx(UTM[1] + 4 / FOOT, abs=0.01)
    assert wall["max_x"] - wall["min_x"] == pytest.approx(12 / FOOT, rel=0.05)
    assert abs(wall["dy"]) == pytest.approx(1, abs=1e-4)
    assert wall["rms"] == pytest.approx(0.002 / FOOT, rel=0.5)
    assert np.median(np.abs(labelled.NormalY[on_wall])) > 0.999
    normals = np.column_stack([labelled[f"Normal{axis}"] for axis in "XYZ"])
    moved = (labelled.xyz - np.asarray(labelled.residual)[:, None] * normals)[labelled.instance == wall["instance"]]
    assert np.abs((moved - [wall[axis] for axis in "xyz"]) @ [wall[f"d{axis}"] for axis in "xyz"]).max() < 1e-4


@pytest.mark.parametrize(
    "change", [{"tile_size": 4}, {"tile_size": 100}, {"workers": 1}, {"workers": 7}, {"memory_limit": "700MB"}]
)
def test_settings_for_speed_have_no_say(tmp_path, base, expected, change):
    result = tile_segment.segment(base[0], tmp_path / "out.laz", **SMALL | change)
    assert np.array_equal(instances(*result.outputs), expected)


def test_order_files_ranges_and_place_have_no_say(tmp_path, monkeypatch, yard, write_scan, expected):
    monkeypatch.setattr(scene, "RANGE_POINTS", 9000)
    order = np.random.default_rng(1).permutation(len(yard.xyz))
    first, second = np.split(yard.xyz[order] + UTM, [21_000])
    write_scan(tmp_path / "in" / "a.las", first, offset=UTM)
    write_scan(tmp_path / "in" / "b.laz", second, offset=UTM - 123.456, point_format=1)
    write_scan(tmp_path / "in" / "c.las", np.empty((0, 3)))
    result = tile_segment.segment(tmp_path / "in", tmp_path / "out", **SMALL)
    made = {path.name for path in (tmp_path / "out").iterdir()}
    assert made == {"a.las", "b.laz", "c.las", "instances.parquet", "instances.html"}
    assert np.array_equal(instances(*result.outputs), expected[order])


def test_points_in_memory_get_the_labels_of_the_file(yard, expected):
    xyz = np.vstack([yard.xyz, [[np.nan, 0, 0], [0, np.inf, 0]]])
    labels = tile_segment.segment_points(xyz, **SMALL)
    assert np.mean(labels.instance[:-2] == expected) > 0.99
    assert not labels.instance[-2:].any() and np.isnan(labels.normals[-2:]).all()
    assert len(labels.table) == labels.instance.max()
    assert np.median(np.abs(labels.denoised[:-2][yard.surface == 2, 2] - 1)) < 0.0005


def test_a_stray_far_away_is_kept_and_harms_nothing(tmp_path, yard, write_scan, expected):
    xyz = np.vstack([yard.xyz, [1e6, 1e6, 50]])
    found = instances(*tile_segment.segment(write_scan(tmp_path / "stray.las", xyz), **SMALL).outputs)
    assert found[-1] == 0
    for surface in range(3):
        assert np.bincount(found[:-1][yard.surface == surface])[1:].max() > 0.95 * np.sum(yard.surface == surface)


@pytest.mark.parametrize(
    "xyz",
    [
        *(np.random.default_rng(0).random((count, 3)) for count in (0, 1, 10)),
        np.ones((500, 3)),
        np.arange(500)[:, None] * [0.01, 0.02, 0.0],
    ],
    ids=["none", "one", "ten", "duplicates", "line"],
)
def test_degenerate_scenes_give_a_valid_empty_result(tmp_path, write_scan, xyz):
    labels = tile_segment.segment_points(xyz)
    assert labels.instance.tolist() == [0] * len(xyz) and len(labels.table) == 0
    assert labels.denoised.shape == labels.normals.shape == xyz.shape
    result = tile_segment.segment(write_scan(tmp_path / "few.las", xyz))
    assert instances(*result.outputs).tolist() == [0] * len(xyz)
    assert pq.read_table(result.table).schema.types == labels.table.schema.types


@pytest.mark.parametrize("xyz", [np.zeros((5, 2)), np.zeros(3), "points"])
def test_points_of_the_wrong_shape_are_refused(xyz):
    with pytest.raises(tile_segment.TileSegmentError, match=r"\(n, 3\)"):
        tile_segment.segment_points(xyz)
