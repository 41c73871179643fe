"""From a scan to its model."""

import shutil

import laspy
import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import tile_segment
from tile_segment.meshing import patches
from tile_segment.pipeline.stages import meshing

MAP = np.array([500_000.0, 5_400_000.0, 300.0])
TURNED = Rotation.from_euler("xyz", [20, 35, 50], degrees=True).as_matrix()


def cube(side=40):
    u, v = (np.indices((side, side)).reshape(2, -1) + 0.5) / side
    return np.vstack([np.roll([u, v, 0 * u + level], axis, axis=0).T for axis in range(3) for level in (0, 1)])


def solid_of(model):
    return trimesh.Trimesh(model.vertices - model.vertices.mean(axis=0), model.triangles, process=False)


@pytest.fixture
def model_of(write_scan, tmp_path):
    def build(xyz, **scan):
        return tile_segment.mesh(tile_segment.segment(write_scan(tmp_path / "scan.las", xyz, **scan)).outputs[0])

    return build


@pytest.fixture(scope="module")
def labelled(yard, write_scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("yard")
    tile_segment.segment(write_scan(folder / "yard.las", yard.xyz), folder / "out.laz")
    return folder


@pytest.fixture
def result(labelled, tmp_path):
    shutil.copytree(labelled, tmp_path, dirs_exist_ok=True)
    return "out.laz"


@pytest.mark.parametrize(("turn", "place"), [(np.eye(3), np.zeros(3)), (TURNED, MAP)])
def test_a_cube_is_twelve_triangles_and_watertight(model_of, turn, place):
    model = model_of(cube() @ turn.T + place, offset=place, scale=1e-4)
    solid = solid_of(model)
    assert len(solid.faces) == 12 and solid.is_volume and solid.volume == pytest.approx(1, abs=1e-3)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T @ turn.T + place
    assert cKDTree(model.vertices).query(corners)[0].max() < 2e-4
    assert np.bincount(model.instance).tolist() == [0, 2, 2, 2, 2, 2, 2]


def test_the_two_sides_of_a_roof_share_their_ridge_and_its_ends(model_of):
    rng = np.random.default_rng(0)
    x, y = rng.uniform([0, -4], [12, 4], (3000, 2)).T
    model = model_of(np.column_stack([x, y, 6 - 0.7 * abs(y) + rng.normal(0, 0.01, 3000)]))
    ridge = model.vertices[model.vertices[:, 2] > 5.5]
    assert (len(model.triangles), len(model.vertices)) == (4, 6) and np.abs(ridge[:, 1:] - [0, 6]).max() < 0.01


def test_a_noisy_can_is_watertight(model_of):
    rng = np.random.default_rng(0)
    angle, radius, height = rng.uniform(0, 2 * np.pi, 9000), np.full(9000, 0.5), rng.uniform(0, 1, 9000)
    radius[:3000], height[:3000] = 0.5 * np.sqrt(rng.random(3000)), np.arange(3000) % 2
    xyz = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height]) + rng.normal(0, 0.001, (9000, 3))
    solid = solid_of(model_of(xyz @ TURNED.T))
    assert solid.is_volume and len(solid.faces) < 130 and solid.volume == pytest.approx(np.pi / 4, rel=0.02)


def test_a_whole_ball_and_half_a_ball_are_meshed_where_they_were_seen(model_of):
    ways = np.random.default_rng(0).normal(size=(6000, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    model = model_of(np.vstack([ways, ways[ways[:, 0] > 0] + [4, 0, 0]]))
    whole, half = (trimesh.Trimesh(model.vertices, model.triangles[model.instance == each]) for each in (1, 2))
    whole, half = sorted((whole, half), key=lambda each: -each.area)
    assert whole.is_volume and whole.volume == pytest.approx(4 / 3 * np.pi, rel=0.04)
    assert half.area == pytest.approx(2 * np.pi, rel=0.12)


def test_a_terrain_in_patches_has_no_gaps_and_keeps_to_the_tolerance(write_scan, tmp_path, monkeypatch):
    def height(xy):
        return np.sin(xy[:, 0] / 4) * np.cos(xy[:, 1] / 3) + 0.3 * np.sin(xy[:, 1] / 1.7)

    xy = np.random.default_rng(0).uniform(0, 40, (30_000, 2))
    table = tile_segment.segment(write_scan(tmp_path / "scan.las", np.column_stack([xy, height(xy)]))).table
    for name, value in {"WHOLE_POINTS": 4000, "BATCH_POINTS": 2000, "PATCH_SPACINGS": 80}.items():
        monkeypatch.setattr(patches, name, value)
    fine, coarse = (tile_segment.mesh(table, tolerance=each) for each in (0.03, 0.15))
    places = trimesh.sample.sample_surface(trimesh.Trimesh(fine.vertices, fine.triangles), 100_000, seed=0)[0]
    assert np.quantile(np.abs(places[:, 2] - height(places)), 0.9) < 0.06
    assert cKDTree(places[:, :2]).query(xy)[0].max() < 0.35
    assert 2 * len(coarse.triangles) < len(fine.triangles) < 4000


def test_planes_in_patches_give_the_model_that_whole_planes_give(labelled, monkeypatch):
    whole = tile_segment.mesh(labelled / "out.laz", workers=1)
    for name, value in {"WHOLE_POINTS": 2000, "BATCH_POINTS": 1000, "PATCH_SPACINGS": 64}.items():
        monkeypatch.setattr(patches, name, value)
    pieced = tile_segment.mesh(labelled / "out.laz", workers=3)
    assert len(whole.triangles) == len(pieced.triangles) == 6
    assert cKDTree(whole.vertices).query(pieced.vertices)[0].max() < 0.02


def test_processes_give_the_model_that_one_thread_gives(labelled, monkeypatch):
    monkeypatch.setattr(meshing, "PROCESS_POINTS", 0)
    one, two = (tile_segment.mesh(labelled / "out.laz", workers=each) for each in (1, 2))
    assert np.array_equal(one.vertices[one.triangles], two.vertices[two.triangles])


def test_files_on_different_grids_are_one_model(yard, write_scan, tmp_path):
    west = yard.xyz[:, 0] < 5
    write_scan(tmp_path / "in/west.las", yard.xyz[west] + MAP, offset=MAP)
    write_scan(tmp_path / "in/east.laz", yard.xyz[~west] + MAP, offset=MAP - 77, scale=0.0005)
    tile_segment.segment(tmp_path / "in", tmp_path / "out")
    for name, area in {"": 81, "instances.parquet": 81, "west.las": 35.5}.items():
        model = tile_segment.mesh(tmp_path / "out" / name)
        assert len(model.triangles) == 6 and solid_of(model).area == pytest.approx(area, rel=0.03)


def test_a_result_and_its_model_may_be_urls(labelled):
    import fsspec

    store = fsspec.filesystem("memory")
    store.pipe({f"/meshing/{name}": (labelled / name).read_bytes() for name in ("out.laz", "out.parquet")})
    for name in ("a.glb", "a.dxf", "a.parquet"):
        tile_segment.mesh("memory://meshing/out.laz", f"memory://meshing/models/{name}")
    assert len(store.ls("/meshing/models")) == 3 and store.cat("/meshing/models/a.glb").startswith(b"glTF")
    store.rm("/meshing", recursive=True)


def test_nothing_is_replaced_without_leave_and_a_table_never(command, result, tmp_path):
    assert "Triangles  6, for 3 instances" in command("mesh", result, "-o", "model.obj").out
    (tmp_path / "link.parquet").hardlink_to(tmp_path / "out.parquet")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "already exists" in command("mesh", result, "-o", "model.obj", "--tolerance", 0.1).err
    for name in ("out.parquet", "link.parquet"):
        assert "never replaced" in command("mesh", result, "-o", name, "--overwrite").err
    assert command("mesh", result, "-o", "model.obj", "--overwrite").status == 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing.laz -o a.glb", "does not exist"),
        ("yard.las -o a.glb", "yard.parquet is missing"),
        (". -o a.glb", "instances.parquet is missing"),
        ("out.laz -o a.stl", "one of .glb"),
        ("out.laz -o a.glb --tolerance 0", "positive length"),
        ("out.laz -o a.glb --tolerance nan", "positive length"),
        ("out.laz -o a.glb --workers 0", "workers"),
    ],
)
def test_bad_arguments_get_one_line(command, result, arguments, message):
    outcome = command("mesh", *arguments.split())
    assert outcome.status == 1 and message in outcome.err and outcome.err.count("\n") == 1


def test_a_table_that_is_not_the_scans_is_refused(command, result, tmp_path):
    def refusal(name):
        outcome = command("mesh", name, "-o", "a.glb")
        assert outcome.status == 1 and not [*tmp_path.glob(".*"), *tmp_path.glob("*.glb")]
        return outcome.err

    for name in ("yard", "moved", "part"):
        shutil.copy("out.parquet", f"{name}.parquet")
    scan = laspy.read(result)
    scan.x += 50
    scan.write("moved.las")
    (tmp_path / "part.ply").write_text("ply")
    assert "has no labels" in refusal("yard.las")
    assert "is not the table of moved.las" in refusal("moved.las")
    assert "labelled mesh" in refusal("part.ply") and "labelled mesh" in refusal("part.parquet")
    (tmp_path / "out.parquet").write_bytes(b"PAR1 and no more")
    assert "damaged" in refusal(result)
