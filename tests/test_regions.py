"""Each step that mends the network's regions, on a scene that needs it. Where it must, the network is made to fail."""

from unittest import mock

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from support.shapes import main_instances, noisy, revolved, sheet

from tile_segment import segment_points
from tile_segment.inference.scale import fields
from tile_segment.merge.job import merging
from tile_segment.merge.scene import verdicts
from tile_segment.tiling.faces import sample_faces
from tile_segment.training.simulator import simulate


def linked(xyz, region_of, **settings):
    """The labels, if the network's regions were `region_of(cells)`. The cells' places start from zero."""
    shape_regions = merging.shape_regions

    def instead(graph, _, threads):
        return shape_regions(graph, region_of(graph.cells["xyz"]).astype(np.int32), threads)

    with mock.patch.object(merging, "shape_regions", instead):
        return segment_points(xyz, **settings)


def linked_in_runs(xyz, runs):
    """With so many equal runs of cells along the Morton curve as the regions."""
    return linked(xyz, lambda cells: np.arange(len(cells)) * runs // len(cells))


def kinds(labels):
    return labels.table["primitive"].to_pylist()


def test_touching_regions_of_one_shape_are_joined():
    assert kinds(linked_in_runs(sheet([0, 0, 0], [4, 0, 0], [0, 3, 1]), 12)) == ["plane"]


@pytest.mark.parametrize("runs", [1, 6], ids=["whole", "in parts"])
def test_a_wall_that_is_as_true_as_walls_are_built_is_one_plane(runs):
    wall = sheet([0, 0, 0], [8, 0, 0], [0, 0, 2])
    wall[:, 1] = 0.012 * np.sin(wall[:, 0])
    assert kinds(linked_in_runs(noisy(wall, noise=0.0005), runs)) == ["plane"]


def test_short_ripples_leave_a_plane():
    flat = sheet([0, 0, 0], [2, 0, 0], [0, 1, 0], 0.005)
    flat[:, 2] = 0.017 * np.sin(30 * flat[:, 0]) * np.sin(30 * flat[:, 1])
    assert kinds(linked_in_runs(noisy(flat, noise=0.0005), 1)) == ["plane"]


def test_each_of_many_thin_conduits_is_found():
    ribs = [revolved(lambda v: (0.03, 1.5 * v), (9, 150), 2.6) + np.array([0.08 * k, 0, 0]) for k in range(12)]
    labels = linked_in_runs(noisy(*ribs, noise=0.0012), 1)
    assert len(set(main_instances(labels, ribs))) == 12 and kinds(labels) == ["cylinder"] * 12
    assert labels.table["radius"].to_numpy() == pytest.approx(0.03, rel=0.1)


@pytest.mark.parametrize(("facets", "height"), [(6, 2), (32, 2), (32, 0.3), (64, 2)])
def test_many_facets_are_a_cylinder_and_few_are_planes(facets, height):
    mesh = trimesh.creation.cylinder(0.5, height, facets)
    labels = segment_points(sample_faces(np.asarray(mesh.vertices), np.asarray(mesh.faces))[0])
    assert sorted(kinds(labels)) == (["plane"] * 8 if facets == 6 else ["cylinder", "plane", "plane"])
    assert labels.table["radius"].drop_null().to_pylist() == pytest.approx([0.5] * (facets > 6), rel=0.005)


def test_each_of_a_row_of_vaults_is_split_off():
    vault = revolved(lambda v: (1.0, 3 * v), (50, 150), 1.0) @ Rotation.from_euler("z", 0.5).as_matrix()
    vaults = [vault + np.array([0, 2 * np.sin(0.5) * k, 0]) for k in range(4)]
    assert len(set(main_instances(linked_in_runs(noisy(*vaults), 1), vaults))) == 4


def test_each_pipe_of_a_rack_is_split_off():
    pipes = [revolved(lambda v: (0.1, 8 * v), (16, 400)) + np.array([0.22 * k, 0, 0]) for k in range(6)]
    labels = linked_in_runs(noisy(*pipes), 1)
    assert len(set(main_instances(labels, pipes))) == 6 and kinds(labels) == ["cylinder"] * 6


def test_splitting_goes_on_until_every_face_has_its_shape():
    corners = [np.array([np.cos(turn), np.sin(turn), 0]) for turn in np.linspace(0, 2 * np.pi, 7)]
    faces = [sheet(corners[k], corners[k + 1] - corners[k], [0, 0, 3], 0.01) for k in range(6)]
    assert len(set(main_instances(linked_in_runs(noisy(*faces, noise=0.001), 1), faces))) == 6


def test_a_shallow_fold_under_heavy_noise_gives_two_planes_that_meet_in_a_line():
    faces = [sheet([0, 0, 0], [20, 0, 0], [0, side * 2, -0.3], 0.2) for side in (-1, 1)]
    labels = linked_in_runs(noisy(*faces, noise=0.03), 1)
    first, second = main_instances(labels, faces)
    assert first != second and (labels.instance != np.repeat([first, second], len(faces[0]))).mean() < 0.012


@pytest.mark.parametrize("bend", [0, 0.4], ids=["straight", "round a corner"])
def test_a_scan_line_is_no_surface(bend):
    floor, along = sheet([0, 0, 0], [3, 0, 0], [0, 3, 0]), np.linspace(-0.5, 0.5, 200)
    line = np.column_stack([1.5 + along, 1 + bend * np.abs(along), np.full(200, 0.5)])
    labels = segment_points(noisy(floor, line, noise=0.005))
    assert kinds(labels) == ["plane"] and not labels.instance[len(floor) :].any()


def test_scan_lines_that_the_network_keeps_apart_are_one_plane():
    """Their noise lies along the rays, so each has a close fit of its own at right angles to the true plane."""
    along, across = np.meshgrid(np.linspace(0, 0.6, 60), 0.12 * np.arange(6))
    xyz = np.column_stack([along.ravel(), across.ravel(), 0 * along.ravel()])
    xyz += np.random.default_rng(0).normal(0, [0.002, 0.002, 0.01], xyz.shape)
    with mock.patch.object(fields, "COARSEST_IN_SPACINGS", 0):  # as if the spacing had been read far too low
        labels = linked(xyz, lambda cells: np.rint(cells[:, 1] / 0.12), voxel_size=0.03)
    assert kinds(labels) == ["plane"] and abs(labels.table["dz"][0].as_py()) > 0.99


def test_small_regions_in_foliage_are_no_surfaces():
    scan = simulate("woods", 3, 50_000)
    labels = linked_in_runs(scan.xyz[scan.instance < 0], 200)
    assert (labels.instance > 0).mean() < 0.05


def test_a_free_form_region_does_not_creep_through_foliage():
    scan = simulate("woods", 3, 50_000)
    with mock.patch.multiple(verdicts, LEAST_SURFACE=0, LEAST_WHOLE=0):  # the judge would drop it, however far it crept
        labels = linked(scan.xyz[scan.instance < 0], lambda cells: (np.arange(len(cells)) < len(cells) / 10) - 1)
    assert 0.05 < (labels.instance > 0).mean() < 0.13
