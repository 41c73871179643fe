"""The pieces of the light model, against plain references."""

import numpy as np
import pytest
import shapely
from scipy.spatial import Delaunay, cKDTree

from tile_segment.meshing.corners import close_corners
from tile_segment.meshing.cover import NEIGHBOURS, Cover
from tile_segment.meshing.delaunay import triangulate
from tile_segment.meshing.edges import straighten
from tile_segment.meshing.reliefs import mesh_free_form


def inner_triangles(uv):
    triangles = triangulate(uv).triangles
    return triangles[(triangles < len(uv)).all(axis=1)]


def outline_of(uv, tolerance=0.002):
    return close_corners(straighten(Cover.of(uv, tolerance).rings(), tolerance)).region()


@pytest.mark.parametrize("seed", range(5))
def test_triangulation_is_qhulls(seed):
    uv = np.random.default_rng(seed).random((400, 2))
    ours, theirs = ({*map(tuple, np.sort(each))} for each in (inner_triangles(uv), Delaunay(uv).simplices))
    assert ours <= theirs and len(ours) > 0.97 * len(theirs)  # the frame takes a few slivers from the hull


def test_triangulation_of_a_grid_with_repeats_has_no_gap_or_overlap():
    uv = np.tile(np.indices((17, 17)).reshape(2, -1).T, (2, 1)).astype(float)
    areas = shapely.area(shapely.polygons(uv[inner_triangles(uv)]))
    assert len(areas) == 2 * 16**2 and (areas == 0.5).all()


@pytest.mark.parametrize("uv", [np.zeros((1, 2)), np.ones((30, 2)), np.outer(np.arange(50.0), [1, 1])])
def test_points_that_cover_no_area_have_no_outline(uv):
    assert outline_of(uv).is_empty


def test_spacing_is_that_of_the_nearest_neighbours():
    uv = np.random.default_rng(0).random((3000, 2)) ** 2
    plain = cKDTree(uv).query(uv, [NEIGHBOURS + 1])[0][:, 0] * np.sqrt(np.pi / NEIGHBOURS)
    assert np.quantile(np.abs(np.log(Cover.of(uv, 1e-9).spacing / plain)), 0.9) < 0.25


@pytest.mark.parametrize("seed", range(8))
def test_an_outline_has_the_corners_and_holes_of_the_shape(seed):
    rng = np.random.default_rng(seed)
    shape = shapely.box(0, 0, 3, 2) - shapely.box(2, 1, 3, 2) - shapely.box(0.5, 0.5, 1.3, 1.4)
    shape = shapely.affinity.rotate(shape, rng.uniform(0, 360))
    uv = (np.indices((200, 200)).reshape(2, -1).T + rng.uniform(-0.4, 0.4, (40_000, 2))) * 0.025 - 1.2
    found = outline_of(uv[shapely.contains_xy(shape, uv)])
    assert [len(ring.coords) - 1 for ring in shapely.get_rings(found)] == [6, 4]
    assert shapely.hausdorff_distance(found, shape) < 0.04


def test_an_outline_follows_the_local_spacing():
    """A tripod's floor: the small hole in the dense middle is kept, and the far rings are not taken for holes."""
    radius, angle = np.meshgrid(1.5 * np.tan(np.radians(np.arange(10, 84, 0.4))), np.radians(np.arange(0, 360, 0.5)))
    uv = np.column_stack([(radius * np.cos(angle)).ravel(), (radius * np.sin(angle)).ravel()])
    assert np.diff(radius[0])[-1] > 0.5
    found = outline_of(uv)
    (hole,) = found.interiors
    assert shapely.Polygon(hole).area == pytest.approx(np.pi * radius.min() ** 2, rel=0.1)
    assert found.area == pytest.approx(np.pi * radius.max() ** 2, rel=0.1)


def test_a_closed_free_form_surface_is_meshed_all_round():
    import trimesh

    ways = np.random.default_rng(0).normal(size=(8000, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    radius = lambda ways: 1 + 0.15 * np.sin(3 * ways[:, :1]) * np.cos(2 * ways[:, 2:])  # noqa: E731
    pieces = mesh_free_form(0, ways * radius(ways), np.ones(len(ways), bool), 0.015, 0.04)
    mesh = trimesh.util.concatenate([trimesh.Trimesh(each.vertices, each.triangles) for each in pieces])
    places = trimesh.sample.sample_surface(mesh, 40_000, seed=0)[0]
    reach = np.linalg.norm(places, axis=1, keepdims=True)
    assert len(mesh.faces) < 1500 and np.quantile(np.abs(reach - radius(places / reach)), 0.9) < 0.04
    assert np.quantile(cKDTree(places).query(ways * radius(ways))[0], 0.97) < 0.06
