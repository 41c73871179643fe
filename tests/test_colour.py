"""--colour."""

import os
from pathlib import Path

import laspy
import numpy as np
import pytest
from support.cluster import When
from support.las import LABELS, all_records, build, descriptor, evlr, make_records, read_back, vlr
from support.runs import Log, contents

import tile_segment
from tile_segment.report.palette import GREY, instance_colours
from tile_segment.storage.scans import las, scene

CHANNELS = ("red", "green", "blue")
UPGRADED = (2, 3, 2, 3, 5, 5, 7, 7, 8, 10, 10)


def colours_of(scan):
    return np.column_stack([scan[name] for name in CHANNELS])


def paint(path, target):
    source = las.open_source(str(path))
    ids = np.arange(source.points, dtype=np.uint32)
    values = {"instance": ids, "primitive": ids.astype(np.uint8), las.RGB: instance_colours(ids)}
    las.write_labelled(source, str(target), LABELS, lambda _: [(all_records(source.url), values)], colour=True)
    return read_back(target)


@pytest.mark.parametrize("extension", ["las", "laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_every_format_gains_colours_and_keeps_the_rest(tmp_path, point_format, extension):
    extra = vlr(b"LASF_Spec", 4, descriptor(b"mine", 3) + descriptor(b"also", 5))
    records, path = make_records(300, point_format, extra=6), tmp_path / "in.las"
    path.write_bytes(build(records, point_format, vlrs=[extra], evlrs=[evlr(b"someone", 1, b"abc")]))
    before, after = read_back(path), paint(path, tmp_path / f"out.{extension}")
    assert after.point_format.id == UPGRADED[point_format]
    assert np.array_equal(colours_of(after), instance_colours(np.arange(300)).astype(int) * 257)
    for name in set(before.points.array.dtype.names) - set(CHANNELS):
        assert after.points.array[name].tobytes() == before.points.array[name].tobytes(), name
    assert np.array_equal(after.instance, range(300)) and after.evlrs[0].record_data == b"abc"
    assert point_format != 9 or not after.nir.any()


def test_chunks_of_any_size_as_in_copc_are_coloured(tmp_path):
    records, path = make_records(300, 6), tmp_path / "in.laz"
    path.write_bytes(build(records, 6, vlrs=[vlr(b"copc", 1, bytes(160))], chunks=[7, 200, 93]))
    assert paint(path, tmp_path / "out.laz").point_format.id == 7
    assert np.array_equal(all_records(str(tmp_path / "out.laz"))[:, :30], records)


def test_near_ids_have_far_colours_and_none_is_grey():
    colours = instance_colours(np.arange(3000)).astype(int)
    assert tuple(colours[0]) == GREY and np.ptp(colours[1:], axis=1).min() > 40
    assert all(np.abs(colours[gap:1024] - colours[: 1024 - gap]).sum(axis=1).min() > 40 for gap in (1, 2, 3))


def test_the_command_colours_only_when_asked(command, yard, write_scan):
    scan = laspy.read(write_scan("yard.laz", np.vstack([yard.xyz[::2], [5, 2, 9]]), point_format=3))
    scan.red = scan.intensity
    scan.write("yard.laz")
    assert command("yard.laz", "-o", "plain.laz").status == 0
    assert np.array_equal(colours_of(laspy.read("plain.laz")), colours_of(scan))
    assert command("yard.laz", "-o", "out.laz", "--colour", "--bounds", "2,-1,9,9").status == 0
    out = laspy.read("out.laz")
    assert np.array_equal(colours_of(out), instance_colours(out.instance).astype(int) * 257)
    assert len(np.unique(colours_of(out), axis=0)) == 4 and tuple(colours_of(out)[-1] // 257) == GREY


@pytest.mark.parametrize("first", [False, True])
def test_a_half_written_output_continues_only_with_the_same_choice(tmp_path, monkeypatch, yard, write_scan, first):
    def fail():
        raise tile_segment.TileSegmentError("Stopped.")

    monkeypatch.setattr(scene, "RANGE_POINTS", 2000)
    scan, out = write_scan(tmp_path / "yard.las", yard.xyz[::2], point_format=6), tmp_path / "out" / "out.las"
    with pytest.raises(tile_segment.TileSegmentError, match="Stopped"):
        tile_segment.segment(scan, out, colour=first, reporter=When("write", fail, share=0.5))
    tile_segment.segment(scan, out, colour=True, reporter=(log := Log()))
    assert log.kept["infer"] == log.kept["merge"] == 1 and (log.kept["write"] > 0) == first
    assert contents(out) == contents(tile_segment.segment(scan, colour=True).outputs[0])
    assert set(os.listdir(out.parent)) == {"out.las", "out.parquet", "out.html"}


def test_a_mesh_gets_a_colour_for_each_face(tmp_path):
    trimesh = pytest.importorskip("trimesh")
    trimesh.creation.box().export(tmp_path / "box.stl")
    result = tile_segment.segment(tmp_path / "box.stl", colour=True, voxel_size=0.02)
    mesh = trimesh.load_mesh(result.outputs[0], process=False)
    instance = mesh.metadata["_ply_raw"]["face"]["data"]["instance"]
    assert len(set(instance)) == 6 and np.array_equal(mesh.visual.face_colors[:, :3], instance_colours(instance))
    assert Path(result.report).exists()


def test_segment_points_refuses_colour(yard):
    with pytest.raises(tile_segment.TileSegmentError, match="writes no files"):
        tile_segment.segment_points(yard.xyz, colour=True)
