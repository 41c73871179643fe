"""E57, PLY point clouds, and triangle meshes."""

import os
from pathlib import Path

import laspy
import numpy as np
import pyarrow.parquet as pq
import pye57
import pytest
import trimesh
from pye57 import libe57
from scipy.spatial.transform import Rotation
from support.labels import UTM, assert_one_id_each

import tile_segment
from tile_segment.storage import files
from tile_segment.storage.scans.foreign import e57
from tile_segment.tiling import faces

TYPES = {"f8": "double", "f4": "float", "u1": "uchar", "u4": "uint"}


def write_ply(path, columns, form="binary_little_endian", newline="\n"):
    rows = np.rec.fromarrays(list(columns.values()), names=list(columns))
    lines = ["ply", f"format {form} 1.0", f"element vertex {len(rows)}"]
    lines += [f"property {TYPES[values.dtype.str[1:]]} {name}" for name, values in columns.items()] + ["end_header"]
    if form == "ascii":
        lines += [" ".join(map(str, row)) for row in rows.tolist()]
    data = b"" if form == "ascii" else rows.astype(rows.dtype.newbyteorder(">" if "big" in form else "<")).tobytes()
    Path(path).write_bytes(newline.join([*lines, ""]).encode() + data)


def test_e57_scans_are_moved_by_their_poses(tmp_path, monkeypatch, yard):
    monkeypatch.setattr(e57, "BLOCK_POINTS", 3000)
    xyz, count = yard.xyz[::2] + UTM, len(yard.xyz) // 4
    with pye57.E57(str(tmp_path / "yard.E57"), "w") as file:
        for number, part in enumerate((xyz[::2], xyz[1::2])):
            turn, place = Rotation.random(random_state=number), UTM + number + 1
            data = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), turn.inv().apply(part - place).T, strict=True))
            data |= {"intensity": np.linspace(0, 0.5, count), "cartesianInvalidState": 2 * (np.arange(count) == 5)}
            data |= {f"color{name}": np.full(count, 51) for name in ("Red", "Green", "Blue") if number}
            file.write_scan_raw(data, rotation=np.roll(turn.as_quat(), 1), translation=place)
    result = tile_segment.segment(tmp_path / "yard.E57")
    assert set(os.listdir(tmp_path)) == {
        "yard.E57",
        "yard.segmented.laz",
        "yard.segmented.parquet",
        "yard.segmented.html",
    }
    scan, order = laspy.read(result.outputs[0]), np.r_[0 : len(xyz) : 2, 1 : len(xyz) : 2]
    assert np.flatnonzero(scan.withheld).tolist() == [5, count + 5] and not scan.instance[5]
    assert np.abs(scan.xyz - xyz[order])[scan.withheld == 0].max() < 1e-4
    assert np.array_equal(scan.point_source_id, np.repeat([1, 2], count))
    assert (scan.red[-1], scan.intensity[-1], scan.intensity_original[-1]) == (51 * 257, 65535, 0.5)
    assert_one_id_each(scan.instance, yard.surface[::2][order])


def test_e57_in_spherical_coordinates_with_a_crs_and_from_a_url(tmp_path):
    image = libe57.ImageFile(str(tmp_path / "a.e57"), "w")
    image.extensionsAdd("", libe57.E57_V1_0_URI)
    image.root().set("coordinateMetadata", libe57.StringNode(image, "EPSG:32633"))
    image.root().set("data3D", scans := libe57.VectorNode(image, True))
    columns = {"sphericalRange": [2.0, 3], "sphericalAzimuth": [np.pi / 2, 0], "sphericalElevation": [0, np.pi / 2]}
    columns = {name: np.array(values) for name, values in columns.items()}
    prototype, scan, buffers = libe57.StructureNode(image), libe57.StructureNode(image), libe57.VectorSourceDestBuffer()
    for name, values in columns.items():
        prototype.set(name, libe57.FloatNode(image))
        buffers.append(libe57.SourceDestBuffer(image, name, values, 2, True, True))
    scan.set("points", points := libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True)))
    scans.append(scan)
    writer = points.writer(buffers)
    writer.write(2)
    writer.close()
    image.close()
    files.write_bytes("memory://e57/a.e57", (tmp_path / "a.e57").read_bytes())
    scan = laspy.read(tile_segment.segment("memory://e57/a.e57", tmp_path / "a.laz").outputs[0])
    files.remove("memory://e57")
    assert np.allclose(scan.xyz, [[0, 2, 0], [0, 0, 3]], atol=1e-5) and scan.header.parse_crs().to_epsg() == 32633


@pytest.mark.parametrize(
    ("form", "newline"), [("ascii", "\r\n"), ("binary_little_endian", "\n"), ("binary_big_endian", "\n")]
)
def test_ply_points_keep_their_properties(tmp_path, yard, form, newline):
    xyz, number = yard.xyz[::3] + UTM, np.arange(len(yard.xyz[::3]), dtype=np.uint32)
    xyz[7] = np.nan
    columns = dict(zip("xyz", xyz.T, strict=True)) | {"instance": number, "intensity": number.astype(np.float32) / 4}
    columns |= dict.fromkeys(("red", "green", "blue"), number.astype(np.uint8))
    write_ply(tmp_path / "yard.ply", columns, form, newline)
    scan = laspy.read(tile_segment.segment(tmp_path, tmp_path / "out").outputs[0])
    assert scan.header.are_points_compressed and np.nanmax(np.abs(scan.xyz - xyz)) < 1e-4
    assert np.flatnonzero(scan.withheld).tolist() == [7] and not scan.instance[7]
    assert np.array_equal(scan.instance_original, number) and np.array_equal(scan.intensity_original, number / 4)
    assert np.array_equal(scan.green, number % 256 * 257)
    assert_one_id_each(scan.instance, yard.surface[::3])


@pytest.mark.parametrize("extension", ["ply", "obj", "STL"])
def test_a_mesh_gets_a_label_per_face(tmp_path, monkeypatch, extension):
    monkeypatch.setattr(faces, "LEAST_SAMPLES", 20_000)
    box = trimesh.creation.box([2, 3, 4]).subdivide()
    box.apply_translation(UTM if extension == "obj" else [0, 0, 0])
    box.face_attributes["instance"] = np.arange(48, dtype=np.uint8)
    box.export(tmp_path / f"box.{extension}")
    result = tile_segment.segment(tmp_path / f"box.{extension}")
    assert result.outputs == [str(tmp_path / "box.segmented.ply")]
    assert pq.read_table(result.table)["primitive"].to_pylist() == ["plane"] * 6
    assert np.array_equal(trimesh.load_mesh(result.outputs[0], process=False).triangles, box.triangles)
    labels = trimesh.load(result.outputs[0]).metadata["_ply_raw"]["face"]["data"]
    assert_one_id_each(labels["instance"], np.unique(box.face_normals.round(), axis=0, return_inverse=True)[1], 1)
    if extension == "ply":
        assert labels["instance_original"].tolist() == list(range(48))
        again = tile_segment.segment(result.outputs[0], tmp_path / "again.ply")
        assert Path(again.outputs[0]).read_bytes() == Path(result.outputs[0]).read_bytes()


def test_a_face_too_small_for_a_sample_takes_the_nearest_and_a_broken_one_none(monkeypatch):
    monkeypatch.setattr(faces, "LEAST_SAMPLES", 100)
    vertices = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 9], [1, 0, 9], [0, 1, 9], [np.nan, 0, 0]])
    triangles = np.array([[0, 1, 2], [3, 4, 5], [3, 3, 4], [0, 1, 6]])
    face = faces.sample_faces(vertices, triangles)[1]
    speaker = faces.speaking_samples(vertices, triangles, face.astype(np.uint32))
    assert face[speaker[:3]].tolist() == [0, 1, 1] and speaker[3] == -1


HEADER = "ply\nformat {} 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\n{}end_header\n"
FACE = "element face 1\nproperty list uchar int vertex_indices\n"


@pytest.mark.parametrize(
    ("arguments", "text", "says"),
    [
        ("a.e57", "text", "a.e57 cannot be read as E57"),
        ("a.obj", "text", "a.obj cannot be read as OBJ"),
        ("a.stl", "", "a.stl cannot be read as STL"),
        ("a.ply", HEADER.format("ascii", 3, "") + "0 0 0\n", "1 of the 3"),
        ("a.ply", HEADER.format("binary_little_endian", 10**15, ""), "a.ply cannot be read as PLY"),
        ("a.ply", HEADER.format("ascii", 1, FACE) + "0 0 0\n3 0 1 2\n", "a vertex that is not there"),
        ("a.obj -o a.laz", "text", "End its name with .ply"),
    ],
)
def test_a_fault_gets_one_line(command, arguments, text, says):
    Path(name := arguments.split()[0]).write_text(text)
    outcome = command(*arguments.split())
    [line] = outcome.err.splitlines()
    assert outcome.status == 1 and says in line and os.listdir() == [name]
