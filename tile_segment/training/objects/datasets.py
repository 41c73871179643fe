"""Where the object network's examples come from: the simulator, or a folder of labelled files."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tile_segment.configs.recipe import ObjectRecipe
from tile_segment.errors import TileSegmentError
from tile_segment.objects.classes import CEILING, GROUND, NAMES, WALL
from tile_segment.storage.scans import las
from tile_segment.storage.scans.scene import open_sources
from tile_segment.training.objects.examples import View, find_surfaces, make_views
from tile_segment.training.scenes import FIRST_SEED
from tile_segment.training.simulator import OBJECT_KINDS, simulate
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.sensors.effects import median_spacing
from tile_segment.training.simulator.solids import weld

PATCHES_PER_DRAW = 10_000  # a large file is drawn as often as it has this many


@dataclass(frozen=True)
class Dataset:
    views: list[View]  # each is as likely to be drawn as any other. Their classes are values of `object_class`
    classes: dict[int, str]
    optional: list[int]  # the classes that a scan may have been stripped of


def simulated_views(recipe: ObjectRecipe) -> Dataset:
    if {batch.kind for batch in recipe.scenes} - set(OBJECT_KINDS) or not recipe.scenes:
        raise TileSegmentError(f"The recipe's scenes must be of these kinds: {', '.join(OBJECT_KINDS)}.")
    views = []
    for batch in recipe.scenes:
        for index in range(batch.first, batch.first + batch.count):
            seed = FIRST_SEED * (recipe.seed + 1) + index
            scan = simulate(batch.kind, seed, batch.points)
            xyz, rows = _filtered(scan.xyz, Dice(seed)) if batch.filtered else (scan.xyz, slice(None))
            found = find_surfaces(xyz, scan.object[rows], scan.object_class[rows])
            views += make_views(found, np.random.default_rng(seed)) * batch.draws
    return Dataset(views, dict(list(enumerate(NAMES))[1:]), [GROUND, WALL, CEILING])


def _filtered(xyz: np.ndarray, dice: Dice) -> tuple[np.ndarray, np.ndarray]:
    """Thinned and smoothed, as scans often are before they reach us. Also returns the rows that were kept."""
    rows = weld(xyz, median_spacing(dice, xyz) * dice.uniform(0.8, 1.5))[0]
    xyz = xyz[rows]
    around = xyz[KDTree(xyz).query(xyz, min(dice.count(15, 50), len(xyz)))[1]]
    middle = around.mean(axis=1)
    around -= middle[:, None]
    normal = np.linalg.eigh(around.mT @ around)[1][..., 0]
    return xyz - normal * ((xyz - middle) * normal).sum(axis=1, keepdims=True), rows


def labelled_views(folder: str, recipe: ObjectRecipe) -> Dataset:
    views, random = [], np.random.default_rng(recipe.seed)
    for source in open_sources([folder], None):
        xyz, objects, classes = read_object_truth(source.url)
        if (objects >= 0).any():
            for view in make_views(find_surfaces(xyz, objects, classes), random):
                views += [view] * (1 + len(view.patches) // PATCHES_PER_DRAW)
    if not views:
        raise TileSegmentError(f"{folder} holds no labelled objects to learn from.")
    values = sorted({int(value) for view in views for value in view.truth.object_class[view.truth.object >= 0]})
    return Dataset(views, {value: recipe.class_names.get(value, f"class {value}") for value in values}, [])


def read_object_truth(url: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, each one's object (from 0; -1 if it has none) and its class."""
    xyz, truth = las.read_dimensions(url, ["truth_instance", "truth_class"])
    known = truth["truth_instance"] >= 0
    if not np.isin(truth["truth_class"][known], range(256)).all():
        raise TileSegmentError(f"{url} has a truth_class other than 0 to 255. Correct the labels.")
    objects = np.full(len(xyz), -1)
    objects[known] = np.unique(truth["truth_instance"][known], return_inverse=True)[1]
    return xyz, objects, np.where(known, truth["truth_class"], 0).astype(np.uint8)
