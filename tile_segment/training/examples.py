"""Crops of labelled scans, and batches of them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from tile_segment.configs.recipe import Recipe
from tile_segment.inference.cpu.engine import make_graph
from tile_segment.inference.network import Graph
from tile_segment.inference.scale import estimate_scale
from tile_segment.training.metrics import LEFT_OUT

CROP_RADIUS = 500  # voxels, at most
POINTS_PER_CELL = 4  # at most, on average; the surplus of a very dense crop is dropped


@dataclass(frozen=True)
class Example:
    """A row per point or per cell. In a crop, lengths are in voxels."""

    xyz: np.ndarray
    instance: np.ndarray  # -1: none
    primitive: np.ndarray  # LEFT_OUT: left out of the losses
    normal: np.ndarray  # zero where the true surface is unknown
    offset: np.ndarray  # from the true surface, along the normal


def cut_crops(scan: Example, count: int, recipe: Recipe, random: np.random.Generator) -> list[Example]:
    """Up to `count` crops. They favour small instances, which count as much as large ones and are harder."""
    voxel = estimate_scale([scan.xyz]).voxel
    tree = cKDTree(scan.xyz, balanced_tree=False)
    _, group, sizes = np.unique(scan.instance, return_inverse=True, return_counts=True)
    interest = np.maximum(sizes, 60.0)[group] ** np.where(scan.instance < 0, -0.55, -0.7) * (scan.primitive != LEFT_OUT)
    if not interest.any():
        return []
    count = min(count, 2 + len(scan.xyz) // recipe.crop_cells)
    crops = []
    for centre in scan.xyz[random.choice(len(scan.xyz), count, p=interest / interest.sum())]:
        size = voxel * np.exp(random.uniform(-0.5, 0.4))
        distance, rows = tree.query(centre, [*range(1, 8 * recipe.crop_cells)], distance_upper_bound=CROP_RADIUS * size)
        rows = rows[np.isfinite(distance)]
        keys = np.floor((scan.xyz[rows] - centre) / size) @ (4.0 * CROP_RADIUS) ** np.arange(3)
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        rows = rows[: firsts[: recipe.crop_cells][-1] + 1]
        rows = random.permutation(rows)[: POINTS_PER_CELL * recipe.crop_cells]
        xyz, offset = (scan.xyz[rows] - centre) / size, scan.offset[rows] / size
        columns = xyz.astype(np.float32), scan.instance[rows], scan.primitive[rows], scan.normal[rows]
        crops.append(Example(*columns, offset.astype(np.float32)))
    return crops


def make_batch(crops: list[Example], random: np.random.Generator) -> tuple[Graph, Example]:
    """Turn the crops at random and lay them far apart as one graph. Returns it with the truth of each cell."""
    places, normals = [], []
    for index, crop in enumerate(crops):
        turn = (
            Rotation.random(None, random) if random.random() < 0.5 else Rotation.from_euler("z", random.uniform(0, 7))
        )
        matrix = turn.as_matrix() * [random.choice([-1, 1]), 1, 1]
        slot = np.array([index % 4, index // 4 % 4, index // 16])
        places.append(crop.xyz @ matrix.T + CROP_RADIUS * (4 * slot + 1) + random.uniform(1, 64, 3))
        normals.append(crop.normal @ matrix.T)
    xyz, normal = np.concatenate(places), np.concatenate(normals)
    instance, primitive, offset = (
        np.concatenate([getattr(crop, name) for crop in crops]) for name in ("instance", "primitive", "offset")
    )
    graph = make_graph(xyz)
    centres, cell = graph.cells.xyz, graph.cells.of_point
    # A cell takes the truth of the point nearest to its centre.
    order = np.argsort(-np.square(xyz - centres[cell]).sum(axis=1))
    rows = np.empty(len(centres), np.int64)
    rows[cell[order]] = order
    offset = offset[rows] + ((centres - xyz[rows]) * normal[rows]).sum(axis=1)
    return graph, Example(centres, instance[rows], primitive[rows], normal[rows], offset)
