"""Crops of labelled scans, in cells, and batches of them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tile_segment.configs.recipe import Recipe
from tile_segment.geometry.arrays import concatenate, take
from tile_segment.geometry.cells import Cells, Traits, make_cells
from tile_segment.geometry.cloud import sort_points
from tile_segment.geometry.morton import morton_keys
from tile_segment.inference.cpu.engine import make_graph
from tile_segment.inference.network import Graph
from tile_segment.inference.scale.fields import lay_out
from tile_segment.training.metrics import LEFT_OUT

CROP_RADIUS = 1 << 14  # steps: every crop is scaled to this
SLOTS = 8  # crops of a batch along each axis
MISREADING = 0.15  # how far the fields of a crop are put off, in natural logarithms: real scans are read less well


@dataclass(frozen=True)
class Example:
    """A row per point, in metres, or a row per cell of a crop, in steps."""

    xyz: np.ndarray
    instance: np.ndarray  # -1: none
    primitive: np.ndarray  # LEFT_OUT: left out of the losses
    normal: np.ndarray  # zero where the true surface is unknown
    offset: np.ndarray  # from the true surface, along the normal


@dataclass(frozen=True)
class Crop:
    truth: Example
    traits: np.ndarray  # of its cells


def cut_crops(
    scan: Example, count: int, recipe: Recipe, scale: Mapping[str, np.ndarray], random: np.random.Generator
) -> list[Crop]:
    """Up to `count` crops. They favour small instances, which count as much as large ones and are harder."""
    cells, traits, sizes = _in_cells(scan, scale, random)
    interest = np.maximum(sizes, 60.0) ** np.where(cells.instance < 0, -0.6, -0.55) * (cells.primitive != LEFT_OUT)
    if not interest.any() or len(traits) < 2:
        return []
    tree, crops, size = KDTree(cells.xyz, balanced_tree=False), [], min(recipe.crop_cells, len(traits))
    count = min(count, 1 + len(traits) // recipe.crop_cells)
    for centre in cells.xyz[random.choice(len(traits), count, p=interest / interest.sum())]:
        distance, rows = tree.query(centre, size)
        reach = min(distance[-1], 8 * distance[size // 2])  # a few strays must not shrink the rest
        crop, gain = take(cells, rows[distance <= reach]), np.float32(CROP_RADIUS / reach)
        truth = Example((crop.xyz - centre) * gain, crop.instance, crop.primitive, crop.normal, crop.offset * gain)
        crops.append(
            Crop(truth, traits[rows[distance <= reach]] * np.array(Traits(gain, gain, gain, gain, gain, 1), np.float32))
        )
    return crops


def _in_cells(
    scan: Example, scale: Mapping[str, np.ndarray], random: np.random.Generator
) -> tuple[Example, np.ndarray, np.ndarray]:
    """The truth of each cell, its traits, and the points of its instance."""
    cloud = sort_points(scan.xyz, random.uniform(1, 2))
    layout = lay_out(cloud, scale)
    cells, cell = make_cells(cloud, layout), np.repeat(np.arange(len(layout.points)), layout.points)
    # A cell takes the truth of the point nearest to its centre.
    shift = cells.xyz[cell] - cloud.xyz / cloud.step
    nearest = np.lexsort((np.square(shift).sum(axis=1), cell))[layout.starts[:-1]]
    truth = take(scan, cloud.order[nearest])
    offset = (truth.offset / cloud.step + (shift[nearest] * truth.normal).sum(axis=1)).astype(np.float32)
    _, group, sizes = np.unique(scan.instance, return_inverse=True, return_counts=True)
    in_cells = Example(cells.xyz, truth.instance, truth.primitive, truth.normal, offset)
    return in_cells, cells.traits, sizes[group[cloud.order[nearest]]]


def make_batch(crops: list[Crop], random: np.random.Generator) -> tuple[Graph, Example]:
    """Turn the crops at random and lay them far apart as one graph. Returns it with the truth of each cell."""
    placed, traits = [], []
    for index, crop in enumerate(crops):
        turn = (
            Rotation.random(None, random) if random.random() < 0.4 else Rotation.from_euler("z", random.uniform(0, 7))
        )
        matrix, own = turn.as_matrix() * [random.choice([-1, 1]), 1, 1], crop.truth
        slot, gain = np.array(np.unravel_index(index % SLOTS**3, [SLOTS] * 3)), random.uniform(0.5, 1)
        xyz = gain * own.xyz @ matrix.T + CROP_RADIUS * (6 * slot + random.uniform(1.1, 2, 3))
        placed.append(Example(xyz, own.instance, own.primitive, own.normal @ matrix.T, gain * own.offset))
        spacing, noise, more = gain * np.exp(random.normal(0, MISREADING, 3))
        traits.append(crop.traits * Traits(gain, spacing, noise, noise * more / gain, gain, 1))
    truth = concatenate(placed)
    keys = morton_keys(truth.xyz)
    order = np.argsort(keys, kind="stable")
    cells = Cells(truth.xyz[order].astype(np.float32), keys[order], np.concatenate(traits)[order].astype(np.float32))
    return make_graph(cells), take(truth, order)
