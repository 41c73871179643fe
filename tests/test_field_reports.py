"""What users of similar tools ran into, each through a whole run on a small file.

Tiny inputs, ids across tiles and files, and the order of the points are in test_pipeline.py. Resuming is in
test_pipeline_resume.py, the device's name in test_cli.py, and the traps of laspy and lazrs in test_las_*.py.
"""

import struct
import tracemalloc
from pathlib import Path

import laspy
import numpy as np
import pyarrow.parquet as pq
import pyproj
import pytest
from support.labels import UTM, assert_one_id_each
from support.las import FOOT, US_FOOT, build, make_records

import tile_segment
from tile_segment.report import sample
from tile_segment.storage.scans import scene
from tile_segment.tiling import plan


def sheet(width, depth, spacing, noise=0.0):
    x, y = (each.ravel() for each in np.meshgrid(np.arange(0, width, spacing), np.arange(0, depth, spacing)))
    return np.column_stack([x, y, np.random.default_rng(0).normal(0, noise, len(x))])


@pytest.fixture
def label(tmp_path, write_scan):
    """The instances and the table of points that are written to a file first."""

    def label(xyz, settings=None, **file):
        result = tile_segment.segment(write_scan(tmp_path / "scan.las", xyz, **file), overwrite=True, **settings or {})
        return np.array(laspy.read(result.outputs[0]).instance), pq.read_table(result.table).to_pylist()

    return label


@pytest.fixture(scope="module")
def small(yard):
    return yard.xyz[yard.xyz[:, 0] < 5.5], yard.surface[yard.xyz[:, 0] < 5.5]


def test_duplicates_share_a_label(label, small):
    instance, _ = label(np.repeat(small[0], 3, axis=0))
    assert (instance.reshape(-1, 3) == instance[::3, None]).all()
    assert_one_id_each(instance[::3], small[1])


def test_a_perfect_cube_is_six_planes(label):
    side = np.add(sheet(1, 1, 0.02), [0.01, 0.01, 0])
    instance, table = label(
        np.vstack([np.roll(np.add(side, [0, 0, end]), axis, 1) for axis in range(3) for end in (0, 1)])
    )
    assert [row["primitive"] for row in table] == ["plane"] * 6
    assert_one_id_each(instance, np.repeat(range(6), len(side)))


@pytest.mark.parametrize("size", [0.1, 10_000])
def test_no_parameter_is_needed_at_any_size(label, small, size):
    assert_one_id_each(label(small[0] * size / 5.5, scale=size * 1e-5)[0], small[1])


def test_a_flat_wall_is_no_huge_cylinder(label):
    wall = sheet(20, 3, 0.08, noise=0.01)
    wall[:, 2] += (wall[:, 0] - 10) ** 2 / 1e5  # a sag of a millimetre, under ten times as much noise
    assert [row["primitive"] for row in label(wall[:, [0, 2, 1]])[1]] == ["plane"]


def test_two_table_tops_at_one_height_are_two_instances(label):
    floor, top = sheet(5, 3, 0.04, 0.002), sheet(1.2, 0.8, 0.04, 0.002)
    instance, _ = label(np.vstack([floor, *(np.add(top, [x, 1, 0.75]) for x in (1, 2.7))]))
    assert_one_id_each(instance, np.repeat(range(3), [len(floor), len(top), len(top)]))


def test_map_coordinates_give_the_labels_of_the_origin_each_time(label, small):
    assert np.array_equal(label(small[0] + UTM, offset=UTM)[0], first := label(small[0])[0])
    assert np.array_equal(label(small[0])[0], first)


@pytest.mark.parametrize(
    ("crs", "units"),
    [("EPSG:2994", [FOOT] * 3), ("EPSG:2903", [US_FOOT] * 3), ("EPSG:2991+6360", [1, 1, US_FOOT])],
    ids=["feet", "US survey feet", "heights in feet"],
)
def test_every_unit_gives_the_labels_of_metres(label, small, crs, units):
    scale = 0.001 / np.array(units)
    assert np.array_equal(label(small[0] / units + UTM, scale=scale, offset=UTM, crs=crs)[0], label(small[0])[0])


@pytest.mark.parametrize(("crs", "step"), [("EPSG:4326", 1e-10), ("EPSG:3857", 1e-5)])
def test_degrees_and_web_mercator_give_the_labels_and_sizes_of_metres(label, small, crs, step):
    to_map = pyproj.Transformer.from_crs("+proj=tmerc +lat_0=60 +lon_0=10 +datum=WGS84", crs, always_xy=True)
    xyz = np.column_stack(to_map.transform(*small[0].T))
    instance, table = label(xyz, scale=np.array([step, step, 0.001]), offset=xyz[0], crs=crs)
    expected, in_metres = label(small[0])
    assert np.mean(instance == expected) > 0.999
    assert [row["area"] for row in table] == pytest.approx([row["area"] for row in in_metres], rel=0.02)


def test_wrong_bounds_and_a_count_of_zero_do_no_harm(tmp_path, label, small):
    expected, data = label(small[0])[0], bytearray((tmp_path / "scan.las").read_bytes())
    struct.pack_into("<6d", data, 179, *[1e9, -np.inf, np.nan] * 2)
    struct.pack_into("<Q", data, 247, 0)
    (tmp_path / "lying.las").write_bytes(data)
    assert np.array_equal(laspy.read(tile_segment.segment(tmp_path / "lying.las").outputs[0]).instance, expected)


def test_memory_follows_the_job_and_not_the_scene(tmp_path, monkeypatch, write_scan):
    monkeypatch.setattr(scene, "RANGE_POINTS", 20_000)
    monkeypatch.setattr(sample, "MOST_POINTS", 10_000)
    monkeypatch.setattr(plan, "DISTRICT_JOBS", 3)

    def peak(width):
        # In rows across the strip: tracemalloc would count the untouched room for long chunks, which takes no memory.
        scan = write_scan(tmp_path / f"{width}.las", sheet(5, width, 0.05, 0.002))
        reporter = tile_segment.Reporter()
        # Until then a scene this small is its own sample.
        reporter.update = lambda stage: stage.name == "infer" and not tracemalloc.is_tracing() and tracemalloc.start()
        try:
            tile_segment.segment(scan, job_points=12_000, workers=1, reporter=reporter)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60) < 1.5 * peak(15)


def test_only_the_chosen_classes_are_labelled_and_noise_never_is(tmp_path, command, small, write_scan):
    scan = laspy.read(write_scan(tmp_path / "scan.las", small[0]))
    scan.classification = np.array([2, 6, 7])[small[1]]
    scan.withheld = np.arange(len(small[0])) % 100 == 0
    scan.write("scan.las")
    for options, surfaces in (([], [0, 1]), (["--classes", "6,9"], [1])):
        assert command("scan.las", "--overwrite", *options).status == 0
        labelled, wanted = (
            laspy.read("scan.segmented.las").instance > 0,
            np.isin(small[1], surfaces) & (scan.withheld == 0),
        )
        assert not labelled[~wanted].any() and labelled[wanted].mean() > 0.95


@pytest.mark.parametrize("bounds", ["-1,0.5,4,4.5", "-1 0.5 0.5 4 4.5 2"])
def test_bounds_give_what_a_cropped_file_gives(tmp_path, monkeypatch, command, label, small, write_scan, bounds):
    monkeypatch.setattr(scene, "RANGE_POINTS", 3000)
    low, high = np.array(bounds.replace(",", " ").split(), float).reshape(2, -1)
    inside = ((small[0][:, : len(low)] >= low) & (small[0][:, : len(low)] <= high)).all(axis=1)
    outcome = command(write_scan(tmp_path / "whole.las", small[0]), "-o", "part.laz", "--bounds", bounds)
    assert f"{inside.sum():,}, of which" in outcome.out
    part = laspy.read("part.laz")
    assert np.array_equal(part.gps_time, np.flatnonzero(inside) * 0.5)
    assert np.array_equal(part.instance, label(small[0][inside])[0])
    assert "No point is left by --bounds" in command("whole.las", "--bounds", "50,50,60,60").err
    assert not Path("whole.segmented.work").exists()


def test_waveforms_in_a_file_of_their_own_are_copied(command):
    Path("scan.las").write_bytes(build(make_records(9, 4), 4, 3, encoding=4))
    assert ".wdp file that is not beside it" in command("scan.las", "-o", "bare.las").err
    Path("scan.wdp").write_bytes(b"packets")
    assert command("scan.las").status == command("scan.las", "-o", "scan.laz").status == 0
    assert Path("scan.segmented.wdp").read_bytes() == Path("scan.wdp").read_bytes() == b"packets"


def test_an_output_is_not_named_as_copc_since_it_is_none(command):
    Path("scan.copc.laz").write_bytes(build(make_records(9, 7), 7, chunks=[4, 5]))
    assert "is not COPC" in command("scan.copc.laz", "-o", "out.copc.laz").err
    assert command("scan.copc.laz", "-o", "out/").status == 0 and Path("out/scan.laz").exists()


def test_a_scene_past_the_limit_of_extent_is_refused(label):
    with pytest.raises(tile_segment.TileSegmentError, match="over the limit"):
        label(np.array([[0, 0, 0], [2e9, 0, 0]]), scale=10)
