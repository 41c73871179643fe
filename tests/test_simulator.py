from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree

from tile_segment.objects import classes
from tile_segment.primitives import CONE, CYLINDER, FREE_FORM, NONE, PLANE, SPHERE, TORUS
from tile_segment.training.simulator import KINDS, OBJECT_KINDS, simulate
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import rectangle
from tile_segment.training.simulator.rays import first_hits, make_target
from tile_segment.training.simulator.scenes.pile import Pile
from tile_segment.training.simulator.shapes import ball, block, box, cylinder, dome, lathe, prism, ring, tube
from tile_segment.training.simulator.solids import gather, union
from tile_segment.training.simulator.stage import Stage

POINTS = 30_000


@cache
def exact_scan(kind):
    return simulate(kind, 4, POINTS, noise=0)


def distance(surfaces, xyz):
    """Signed, from xyz[i] to surface i."""
    offset = xyz - surfaces.centre
    height = (offset * surfaces.axis).sum(1)
    radial = np.linalg.norm(np.cross(offset, surfaces.axis), axis=1)
    by_primitive = {
        PLANE: height,
        CYLINDER: radial - surfaces.radius,
        SPHERE: np.hypot(radial, height) - surfaces.radius,
        CONE: radial * np.cos(surfaces.half_angle) - height * np.sin(surfaces.half_angle),
        TORUS: np.hypot(radial - surfaces.radius, height) - surfaces.minor_radius,
    }
    return np.select([surfaces.primitive == primitive for primitive in by_primitive], list(by_primitive.values()))


@pytest.mark.parametrize("kind", KINDS)
def test_points_and_normals_are_exactly_those_of_the_true_surfaces(kind):
    scan = exact_scan(kind)
    analytic = (scan.primitive != NONE) & (scan.primitive != FREE_FORM)
    surfaces, xyz = scan.surfaces[scan.instance[analytic]], scan.xyz[analytic]
    assert abs(distance(surfaces, xyz)).max() < 1e-9
    np.testing.assert_allclose(abs(distance(surfaces, xyz + 1e-5 * scan.normal[analytic])), 1e-5, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_labels_agree_with_each_other(kind):
    scan = exact_scan(kind)
    labelled = scan.instance >= 0
    assert (labelled == (scan.primitive != NONE)).all()
    assert (scan.surfaces.primitive[scan.instance[labelled]] == scan.primitive[labelled]).all()
    assert np.array_equal(np.unique(scan.instance[labelled]), np.arange(len(scan.surfaces)))
    assert POINTS / 20 < len(scan.xyz) < POINTS * 1.5


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_decides_the_scan(kind):
    first, again, other = (simulate(kind, seed, 2_000) for seed in (1, 1, 2))
    assert np.array_equal(first.xyz, again.xyz) and np.array_equal(first.instance, again.instance)
    assert not np.array_equal(first.xyz, other.xyz)


@pytest.mark.parametrize("kind", KINDS)
def test_objects_are_dense_and_have_one_class(kind):
    scan = exact_scan(kind)
    owned = scan.object >= 0
    assert (owned == (scan.object_class != classes.NONE)).all()
    assert owned.mean() > 0.99 if kind in OBJECT_KINDS else not owned.any()
    pairs = np.unique(np.column_stack([scan.object, scan.object_class])[owned], axis=0)
    assert np.array_equal(pairs[:, 0], np.arange(scan.object.max() + 1))


def neighbours(scan, reach):
    """The classes of each pair of different objects that come within reach of each other."""
    a, b = KDTree(scan.clean).query_pairs(reach, output_type="ndarray").T
    differ = scan.object[a] != scan.object[b]
    return set(map(frozenset, zip(scan.object_class[a[differ]], scan.object_class[b[differ]], strict=True)))


@pytest.mark.parametrize(
    ("kind", "reach", "expected"),
    [
        ("tabletop", 0.004, [{classes.OTHER}, {classes.OTHER, classes.TABLE}]),
        ("office", 0.06, [{classes.CHAIR, classes.TABLE}, {classes.OTHER, classes.TABLE}, {classes.WALL}]),
        ("avenue", 0.25, [{classes.TREE}, {classes.TREE, classes.POLE}, {classes.CAR, classes.GROUND}]),
        ("suburb", 0.4, [{classes.BUILDING}, {classes.BUILDING, classes.TREE}]),
    ],
)
def test_objects_touch(kind, reach, expected):
    found = set().union(*(neighbours(simulate(kind, seed, POINTS), reach) for seed in range(4)))
    assert found >= set(map(frozenset, expected))


def test_things_on_tables_are_stacked():
    scans = [simulate("tabletop", seed, POINTS, noise=0) for seed in range(4)]
    bottoms = [scan.xyz[scan.object == i, 2].min() for scan in scans for i in range(scan.object.max() + 1)]
    assert sum(bottom > 0.04 for bottom in bottoms) >= 4


def test_a_pile_neither_overlaps_nor_leaves_gaps():
    pile, cube = Pile(Dice(0)), block(0.1, 0.1, 0.1)
    pile.slide(cube, (0, 0))
    pile.slide(cube, (0, 0))
    pile.drop(block(0.04, 0.04, 0.04), (0, 0), 0)
    first, beside, above = (solid.vertices for solid in pile.solids)
    assert abs(beside.mean(0) - first.mean(0)).max() == pytest.approx(0.1, abs=0.007)
    assert above[:, 2].min() == pytest.approx(0.1, abs=0.002)


def test_objects_survive_booleans_and_copies_differ():
    thing, slab = block(1, 1, 1).tagged(classes.OTHER), block(3, 3, 0.5).part_of(classes.GROUND)
    stage = Stage(gather([union(slab, thing, thing.at(0.9)), slab.at(3)]))
    hits = stage.cast(np.array([[x, 0.1, 5] for x in (-1, 0, 1, 3)]), np.tile([0.0, 0, -1], (4, 1)))
    assert list(stage.object_class[hits.triangle]) == [classes.GROUND, classes.OTHER, classes.OTHER, classes.GROUND]
    ground, one, other, far_ground = stage.object[hits.triangle]
    assert ground == far_ground and len({ground, one, other}) == 3


def test_noise_has_the_size_asked_for():
    scan = simulate("room", 4, POINTS, noise=0.01)
    error = np.linalg.norm(scan.xyz - scan.clean, axis=1)[scan.instance >= 0]
    assert np.sqrt((error**2).mean()) == pytest.approx(0.01, rel=0.03)


def test_clutter_holds_every_primitive():
    assert set(exact_scan("clutter").surfaces.primitive) == {PLANE, CYLINDER, SPHERE, CONE, TORUS, FREE_FORM}


def test_an_unknown_kind_lists_the_known_ones():
    with pytest.raises(ValueError, match="room, plant"):
        simulate("forest", 0)


CUBE = block(1, 1, 1)
SOLIDS = {
    "touching boxes share faces": (union(box(0, 0.1 + 0.2, 0, 1, 0, 1), box(0.3, 1, 0, 1, 0, 1)), {PLANE: 6}),
    "separate boxes do not": (union(CUBE, CUBE.at(1.01)), {PLANE: 12}),
    "a slot splits the top": (CUBE - block(0.2, 2, 1).at(z=0.5), {PLANE: 10}),
    "pipes in line are one": (union(cylinder(0.2, 1), cylinder(0.2, 1).at(z=0.9)), {PLANE: 2, CYLINDER: 1}),
    "a flange splits a pipe": (union(cylinder(0.2, 2), cylinder(0.3, 0.1).at(z=1)), {PLANE: 4, CYLINDER: 3}),
    "an elbow": (tube([(0, 0, 0), (0, 0, 1), (1, 0, 1)], 0.1, 0.3), {PLANE: 2, CYLINDER: 2, TORUS: 1}),
    "a rounded box": (prism(rectangle(1, 1, 0.2), 1, 0.2, 0.2), {PLANE: 6, CYLINDER: 12, SPHERE: 8}),
    "a chamfer and a fillet": (lathe([(0.5, 0), (0.5, 1)], [-0.1, 0.1]), {PLANE: 2, CYLINDER: 1, CONE: 1, TORUS: 1}),
    "a ball": (ball(0.5), {SPHERE: 1}),
    "a dome": (dome(0.5, 0.2), {PLANE: 1, SPHERE: 1}),
    "a ring": (ring(0.5, 0.1), {TORUS: 1}),
}


@pytest.mark.parametrize(("solid", "expected"), SOLIDS.values(), ids=SOLIDS)
def test_instances_of_known_solids(solid, expected):
    dice = Dice(0)
    stage = Stage(solid.moved(dice.rotation(), (3, 2, 1)))
    assert dict(zip(*np.unique(stage.surfaces.primitive, return_counts=True), strict=True)) == expected
    hits = stage.sample(dice, 2_000)
    xyz, normal = stage.exact(hits)
    assert np.linalg.norm(xyz - hits.xyz, axis=1).max() < 0.01
    assert (normal * stage.normals[hits.triangle]).sum(1).min() > 0.95


def test_a_ray_stops_at_the_nearest_face():
    hits = Stage(union(CUBE, CUBE.at(3))).cast(np.array([-2, 0, 0.5]), np.array([[1.0, 0, 0], [-1, 0, 0]]))
    np.testing.assert_allclose(hits.xyz, [[-0.5, 0, 0.5]], atol=1e-6)


def test_rays_meet_the_triangle_that_a_search_of_all_finds():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 10, (400, 1, 3)) + random.normal(size=(400, 3, 3)) * random.exponential(1, (400, 1, 1))
    origins, ways = random.uniform(0, 10, (300, 3)), np.vstack([random.normal(size=(297, 3)), np.eye(3)])
    met, ranges = first_hits(make_target(corners.reshape(-1, 3), np.arange(1200).reshape(-1, 3)), origins, ways)
    sides = np.broadcast_arrays(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], -ways[:, None])
    u, v, along = np.linalg.solve(np.stack(sides, -1), (origins[:, None] - corners[:, 0])[..., None])[..., 0].T
    along = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (along > 0), along, np.inf)
    np.testing.assert_allclose(ranges, along.min(axis=0))
    assert np.array_equal(met, along.argmin(axis=0)) and 0.3 < np.isfinite(ranges).mean() < 1
