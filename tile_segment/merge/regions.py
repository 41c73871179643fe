"""From the network's regions to regions that each lie on one shape: fit, split, join and sharpen, in rounds."""

from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel
from tile_segment.merge.assign import assign_cells
from tile_segment.merge.fragments import sum_decisions
from tile_segment.merge.join import join_explained
from tile_segment.merge.union_find import group_rows, label_count, number_sets, relabel, union
from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.shapes.choice import WHOLE
from tile_segment.shapes.fit import Groups, choose_shapes, polish_shapes
from tile_segment.shapes.surface import KIND, REACH, SHAPE_WIDTH, SHARE, SIGMA

LEAST_CELLS = 7  # fewer say nothing about a shape
ROUNDS = 3
SLACK = 1.2


@dataclass(frozen=True)
class CellGraph:
    cells: np.ndarray  # (m, SAMPLE_WIDTH) float64
    neighbours: np.ndarray  # (m, 16) int32
    noise: float  # voxels

    def groups(self, labels: np.ndarray, count: int) -> Groups:
        return Groups(self.cells, *group_rows(labels, count))


@dataclass(frozen=True)
class Regions:
    labels: np.ndarray  # (m,) int32; -1: none
    shapes: np.ndarray  # (k, SHAPE_WIDTH)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels + 1, minlength=len(self.shapes) + 1)[1:]

    def keep(self, wanted: np.ndarray) -> "Regions":
        return Regions(relabel(self.labels, np.where(wanted, np.cumsum(wanted) - 1, -1)), self.shapes[wanted])


def shape_regions(graph: CellGraph, linked: np.ndarray, threads: int) -> Regions:
    """`linked` is each cell's region by the discriminator alone."""
    regions = Regions(linked, np.zeros((label_count(linked), SHAPE_WIDTH)))
    for turn in range(ROUNDS):
        regions = regions.keep(regions.sizes >= LEAST_CELLS)
        shapes = regions.shapes
        choose_shapes(graph.groups(regions.labels, len(shapes)), shapes[:, KIND] == NONE, graph.noise, True, shapes, threads)
        regions = _join_touching(graph, regions)
        regions = _sharpen(graph, regions, last=turn == ROUNDS - 1)
    regions = regions.keep(regions.sizes >= LEAST_CELLS)
    polish_shapes(graph.groups(regions.labels, len(regions.shapes)), regions.sizes > 0, graph.noise, regions.shapes, threads)
    return regions


def _join_touching(graph: CellGraph, regions: Regions) -> Regions:
    contacts = sum_decisions(regions.labels, graph.neighbours, np.zeros(graph.neighbours.shape, np.uint8))
    order = np.argsort(-contacts.edges, kind="stable")
    groups = graph.groups(regions.labels, len(regions.shapes))
    pairs = contacts.first[order], contacts.second[order], SLACK
    numbers, shapes = join_explained(groups, regions.shapes, *pairs, graph.noise)
    return Regions(relabel(regions.labels, numbers), shapes)


def _sharpen(graph: CellGraph, regions: Regions, last: bool) -> Regions:
    """Move cells to the surface that they lie on. Cells that a shape gives up form new regions, not yet fitted."""
    shapes, home, labels = regions.shapes, regions.labels, regions.labels.copy()
    exact = shapes[:, SIGMA] < 0.01
    release = np.where((shapes[:, SHARE] < WHOLE) | exact, 3.5, 6.0)
    release[shapes[:, KIND] == FREE_FORM] = np.inf
    assign_cells(graph.cells, graph.neighbours, shapes, release, home, labels, 6)
    if last:
        return Regions(labels, shapes)
    moved = labels != home
    changes = np.bincount(np.append(labels[moved], home[moved]) + 1, minlength=len(shapes) + 1)[1:]
    shapes[changes > 0.15 * regions.sizes, KIND] = NONE
    freed = (labels < 0) & ((home >= 0) | (graph.noise < 0.01))
    fresh = number_sets(_connect(graph.neighbours, freed, home), freed)
    labels = np.where(freed, fresh + np.int32(len(shapes)), labels)
    return Regions(labels, np.concatenate([shapes, np.zeros((label_count(fresh), SHAPE_WIDTH))]))


@kernel
def _connect(neighbours: np.ndarray, wanted: np.ndarray, home: np.ndarray) -> np.ndarray:
    parent = np.arange(len(wanted), dtype=np.int32)
    for i in range(len(wanted)):
        for j in neighbours[i, : 10 * wanted[i]]:
            if wanted[j]:
                union(parent, i, j)
    return parent
