"""The connected parts of regions. Coarse cells are neighbours across wide gaps, so their points must decide."""

import numpy as np

from tile_segment.geometry.algebra import Vector, squared_distance, vector
from tile_segment.geometry.union_find import find, number_sets, relabel, union
from tile_segment.kernels import inline, kernel
from tile_segment.merge.job.graph import CellGraph
from tile_segment.merge.job.regions import Regions

WIDEST_STEP = 5.0  # spacings: a wider one between the points of two cells is a gap
LEAST_PART = 100  # points: a smaller part could not stand alone, and stays with the largest


def part_at_gaps(graph: CellGraph, regions: Regions, xyz: np.ndarray) -> Regions:
    """Make a region of each part. Whether a gap is only a shadow is judged later, with the scene in view."""
    labels, count = regions.labels, len(regions.shapes)
    parent = _join_near(xyz, graph.starts, graph.cells, graph.neighbours, WIDEST_STEP * graph.spacing, labels)
    part = number_sets(parent, labels >= 0)
    points = np.bincount(part + 1, np.diff(graph.starts))[1:]
    region = np.empty(len(points), np.int32)
    region[part[part >= 0]] = labels[part >= 0]
    order, is_new = np.lexsort((points, region)), points >= LEAST_PART
    is_new[order[np.diff(region[order], append=-1) != 0]] = False  # the largest keeps the number
    numbers = np.where(is_new, count + np.cumsum(is_new) - 1, region)
    return Regions(relabel(part, numbers), np.append(regions.shapes, regions.shapes[region[is_new]]))


@kernel
def _join_near(
    xyz: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    neighbours: np.ndarray,
    widest: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:
    parent = np.arange(len(labels), dtype=np.int32)
    for i in range(len(labels)):
        for j in neighbours[i]:
            if parent[j] != parent[i] and labels[j] == labels[i] >= 0 and find(parent, i) != find(parent, j):
                here, there, step = vector(cells[i].xyz), vector(cells[j].xyz), max(widest[i], widest[j])
                if squared_distance(here, there) > step**2:
                    here = _nearest(xyz[starts[i] : starts[i + 1]], there)
                    there = _nearest(xyz[starts[j] : starts[j + 1]], here)
                if squared_distance(here, there) <= step**2:
                    union(parent, i, j)
    return parent


@inline
def _nearest(xyz: np.ndarray, point: Vector) -> Vector:
    best, least = point, np.inf
    for p in range(len(xyz)):
        squared = squared_distance(vector(xyz[p]), point)
        if squared < least:
            best, least = vector(xyz[p]), squared
    return best
