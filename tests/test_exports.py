"""Each format of the model, read back by the library that its users have."""

import json
import math
import struct

import ezdxf
import geopandas
import ifcopenshell.geom
import ifcopenshell.util.element
import ifcopenshell.util.geolocation
import ifcopenshell.validate
import numpy as np
import pandas
import pyproj
import pytest
import trimesh
from scipy.spatial import cKDTree
from support.shapes import noisy, revolved, sheet

import tile_segment
from tile_segment.storage.exports.models import output, triangles

MAP = np.array([500_000.0, 5_400_000.0, 300.0])
FEET = 0.3048
FORMATS = ("glb", "ply", "obj", "dxf", "ifc", "parquet", "csv")


@pytest.fixture(scope="module")
def works():
    """A roof with a skylight that falls 30 degrees to the east, a pipe 2 m long, a quarter of a ring, and a ball."""
    rng = np.random.default_rng(0)

    def grid(across, along):
        places = np.indices((across, along)).reshape(2, -1) + rng.uniform(0.1, 0.9, (2, across * along))
        return places / [[across], [along]]

    u, v = grid(100, 66) * [[3], [2]]
    roof = np.column_stack([u * math.cos(math.pi / 6), v, 2 - u / 2])[(abs(u - 1.5) > 0.5) | (abs(v - 1) > 0.4)]
    u, v = grid(42, 66) * [[math.tau], [2]]
    pipe = np.column_stack([v, 4 + 0.2 * np.cos(u), 0.2 * np.sin(u)])
    u, v = grid(52, 42) * [[math.pi / 2], [math.tau]]
    bend = np.column_stack([5 + (1 + 0.2 * np.cos(v)) * np.cos(u), 0.2 * np.sin(v), (1 + 0.2 * np.cos(v)) * np.sin(u)])
    ways = rng.normal(size=(2000, 3))
    xyz = np.vstack([roof, pipe, bend, [5, 4, 0] + 0.4 * ways / np.linalg.norm(ways, axis=1, keepdims=True)])
    return xyz + rng.normal(0, 0.001, xyz.shape)


@pytest.fixture(scope="module")
def folder(works, write_scan, tmp_path_factory):
    """Of results in metres and in feet."""
    folder = tmp_path_factory.mktemp("works")
    for name, unit, crs in (("m", 1, "EPSG:25832"), ("ft", FEET, "EPSG:2994")):
        scan = write_scan(folder / f"{name}-scan.las", (works + MAP) / unit, MAP / unit, crs=crs)
        tile_segment.segment(scan, folder / f"{name}.las")
    return folder


@pytest.fixture(params=[("m", 1.0), ("ft", FEET)], ids=["m", "ft"])
def export(request, folder, tmp_path):
    """Gives the file, the model, and the metres in a unit of the scan."""
    name, unit = request.param

    def write(extension):
        path = tmp_path / f"model.{extension}"
        return path, tile_segment.mesh(folder / f"{name}.las", path), unit

    return write


def gap(some, others):
    return max(cKDTree(some).query(others)[0].max(), cKDTree(others).query(some)[0].max())


@pytest.mark.parametrize("node_tolerances", [triangles.NODE_TOLERANCES, 300])
def test_glb_is_y_up_in_metres_and_keeps_map_precision(export, monkeypatch, node_tolerances):
    monkeypatch.setattr(triangles, "NODE_TOLERANCES", node_tolerances)
    path, model, unit = export("glb")
    scene = trimesh.load_scene(path)
    assert (len(scene.geometry) > 1) == (node_tolerances == 300)
    assert gap(scene.to_mesh().vertices[:, [0, 2, 1]] * [1, -1, 1], model.vertices * unit) < 1e-6
    ids = [each.vertex_attributes["_FEATURE_ID_0"].ravel()[each.faces] for each in scene.geometry.values()]
    assert (np.sort(np.vstack(ids), axis=0) == model.instance[:, None]).all()


def test_ply_has_doubles_and_an_id_and_a_colour_for_each_face(export):
    path, model, _ = export("ply")
    mesh = trimesh.load_mesh(path, process=False)
    assert np.array_equal(mesh.vertices, model.vertices) and np.array_equal(mesh.faces, model.triangles)
    assert np.array_equal(mesh.metadata["_ply_raw"]["face"]["data"]["instance"], model.instance)
    assert len(np.unique(mesh.visual.face_colors, axis=0)) == 4


def test_obj_has_an_object_for_each_instance(export):
    path, model, _ = export("obj")
    objects = trimesh.load_scene(path, split_objects=True, group_material=False, process=False).geometry
    assert {name.partition("_")[0] for name in objects} == {"plane", "cylinder", "torus", "sphere"}
    for name, mesh in objects.items():
        own = model.triangles[model.instance == int(name.partition("_")[2])]
        assert np.array_equal(mesh.triangles, model.vertices[own])


def test_dxf_has_outlines_and_centre_lines(export):
    path, _, unit = export("dxf")
    drawing = ezdxf.readfile(path)
    audit, space = drawing.audit(), drawing.modelspace()
    assert not audit.errors and not audit.fixes and drawing.units == (6 if unit == 1 else 2)
    rings, (line,), (arc,) = (space.query(f'*[layer=="{name}"]') for name in ("PLANE", "CYLINDER", "TORUS"))
    assert [(ring.is_closed, len(ring)) for ring in rings] == [(True, 4), (True, 4)]
    assert gap(np.array([line.dxf.start, line.dxf.end]) * unit - MAP, [[0, 4, 0], [2, 4, 0]]) < 0.03
    assert gap(np.array([arc.start_point, arc.end_point]) * unit - MAP, [[6, 0, 0], [5, 0, 1]]) < 0.06
    assert (arc.dxf.end_angle - arc.dxf.start_angle) % 360 == pytest.approx(90, abs=6)
    for entity in (line, arc):
        assert entity.get_xdata("TILE_SEGMENT")[1].value * unit == pytest.approx(0.4, abs=0.004)


def test_ifc_is_valid_and_its_solids_lie_on_the_scan(export, works):
    path, model, unit = export("ifc")
    ifc, log = ifcopenshell.open(path), ifcopenshell.validate.json_logger()
    ifcopenshell.validate.validate(ifc, log)
    assert not log.statements
    settings, elements = ifcopenshell.geom.settings(), ifc.by_type("IfcElement")
    settings.set("use-world-coords", True)
    assert {each.is_a() for each in elements} == {
        "IfcPlate",
        "IfcPipeSegment",
        "IfcPipeFitting",
        "IfcBuildingElementProxy",
    }
    for element in elements:
        shape = ifcopenshell.geom.create_shape(settings, element)
        local = np.reshape(shape.geometry.verts, (-1, 3))
        on_map = np.array([ifcopenshell.util.geolocation.auto_xyz2enh(ifc, *each) for each in local])
        assert cKDTree(works).query(on_map * unit - MAP)[0].max() < 0.08
        assert ifcopenshell.util.element.get_pset(element, "TileSegment", "Instance") in model.instance


def test_geoparquet_has_the_crs_and_each_planes_slope_aspect_and_area(export):
    path, _, unit = export("parquet")
    planes = geopandas.read_parquet(path)
    (roof,) = planes.itertuples()
    assert planes.crs.to_epsg() == (25832 if unit == 1 else 2994)
    assert (roof.slope, roof.aspect, roof.area * unit**2) == pytest.approx((30, 90, 5.2), abs=0.15)
    assert roof.geometry.is_valid and roof.geometry.has_z and len(roof.geometry.geoms[0].interiors) == 1


def test_csv_has_the_ends_of_the_axes(export):
    path, _, unit = export("csv")
    ends = pandas.read_csv(path, index_col="primitive").loc[:, "start_x":"end_z"].dropna()
    assert list(ends.index) == ["cylinder"]
    assert ends.to_numpy().reshape(2, 3) * unit - MAP == pytest.approx(np.array([[0, 4, 0], [2, 4, 0]]), abs=0.03)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_degrees_and_web_mercator_give_true_shapes(works, write_scan, tmp_path, crs):
    to_map = pyproj.Transformer.from_crs("+proj=tmerc +lat_0=60 +lon_0=10 +datum=WGS84", crs, always_xy=True)
    xyz = np.column_stack([*to_map.transform(*works[:, :2].T), works[:, 2]])
    scale = [1e-9, 1e-9, 1e-4] if crs == "EPSG:4326" else 1e-4
    table = tile_segment.segment(write_scan(tmp_path / "scan.las", xyz, xyz[0], scale, crs)).table
    for extension in ("glb", "dxf", "ifc", "parquet"):
        tile_segment.mesh(table, tmp_path / f"model.{extension}")
    assert trimesh.load_scene(tmp_path / "model.glb").extents == pytest.approx(np.ptp(works, 0)[[0, 2, 1]], abs=0.08)
    assert not ezdxf.readfile(tmp_path / "model.dxf").audit().errors
    assert ifcopenshell.open(tmp_path / "model.ifc").by_type("IfcSite")[0].RefLatitude[:3] == (60, 0, 0)
    planes = geopandas.read_parquet(tmp_path / "model.parquet")
    assert planes.to_crs(25832).area[0] == pytest.approx(planes["area"][0] * math.cos(math.pi / 6), rel=0.01)


def test_units_given_to_the_run_hold_for_the_model(works, write_scan, tmp_path):
    table = tile_segment.segment(write_scan(tmp_path / "scan.las", works / FEET), units="ft").table
    tile_segment.mesh(table, tmp_path / "model.glb")
    assert trimesh.load_scene(tmp_path / "model.glb").extents == pytest.approx(np.ptp(works, 0)[[0, 2, 1]], abs=0.08)


def test_a_result_without_instances_gives_empty_files(command, write_scan, tmp_path):
    tile_segment.segment(write_scan(tmp_path / "scan.las", np.eye(3)), tmp_path / "out.las")
    for extension in FORMATS:
        outcome = command("mesh", "out.las", "-o", f"model.{extension}")
        assert outcome.status == 0 and "no instances" in outcome.err
    data = (tmp_path / "model.glb").read_bytes()
    assert struct.unpack_from("<I", data, 8) == (len(data),) and json.loads(data[20:])["scenes"] == [{}]
    assert geopandas.read_parquet("model.parquet").empty and pandas.read_csv("model.csv").empty
    assert not len(ezdxf.readfile("model.dxf").modelspace()) and not ifcopenshell.open("model.ifc").by_type(
        "IfcElement"
    )


def test_a_missing_library_is_named_before_any_work(command, folder, monkeypatch):
    monkeypatch.setitem(output._EXTRAS, ".ifc", "not_installed")
    outcome = command("mesh", folder / "m.las", "-o", "model.ifc")
    assert outcome.err.endswith("pip install 'tile-segment[cad]'\n") and outcome.err.count("\n") == 1


def test_only_pipes_are_pipes_and_their_solids_leave_out_what_was_not_seen(write_scan, command, tmp_path):
    pipe, vault = revolved(lambda v: (0.1, 8 * v), (16, 400)), revolved(lambda v: (2.5, 6 * v), (100, 300), 0.8)
    screen, tank = sheet([-0.5, 0.6, 3.4], [1, 0, 0], [0, 0, 1.2]), revolved(lambda v: (0.4, v), (63, 50))
    xyz = noisy(pipe[np.abs(pipe[:, 2] - 4) > 0.6], screen, vault + np.array([3, 0, 0]), tank - [3, 0, 0])
    result = tile_segment.segment(write_scan(tmp_path / "scan.las", xyz, np.zeros(3)))
    assert result.instances == {"plane": 1, "cylinder": 3}
    said = command("mesh", result.outputs[0], "-o", tmp_path / "model.ifc").err
    assert "gaps in cylinders (1.2 m in all): 1" in said and "written as surfaces: 2" in said
    ifc = ifcopenshell.open(tmp_path / "model.ifc")
    (segment,), proxies = ifc.by_type("IfcPipeSegment"), ifc.by_type("IfcBuildingElementProxy")
    assert [solid.Depth for solid in segment.Representation.Representations[0].Items] == pytest.approx(
        [3.4] * 2, abs=0.03
    )
    assert len(proxies) == 2 and ifcopenshell.util.element.get_pset(segment, "TileSegment", "Confidence") > 0.5
    tile_segment.mesh(result.outputs[0], tmp_path / "model.dxf")
    assert len(ezdxf.readfile(tmp_path / "model.dxf").modelspace().query("LINE")) == 4
