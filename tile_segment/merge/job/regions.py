"""From the network's regions to regions that each lie on one shape: fit, split, join and sharpen, in rounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tile_segment.geometry.morton import octree_nodes
from tile_segment.geometry.union_find import group_rows, label_count, number_sets, relabel, renumber, union
from tile_segment.kernels import kernel
from tile_segment.merge.job.assign import assign_cells, assign_points, explained_cells
from tile_segment.merge.job.fragments import sum_decisions
from tile_segment.merge.join import join_explained
from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.shapes.choice import EXACT, WHOLE
from tile_segment.shapes.fit import Groups, choose_shapes, polish_shapes
from tile_segment.shapes.surface import KIND, REACH, ROUGHNESS, SHAPE_WIDTH, SHARE, SIGMA, VOTE

LEAST_CELLS = 7  # fewer say nothing about a shape
SLIVER = 0.55  # a region with this share of its cells on larger neighbours' shapes is dissolved
LEAF_CELLS = 200  # a larger region is no leaf
SURROUNDINGS = 1024  # cells, at most
FOLIAGE = 0.2  # the share of its surroundings on no surface that makes a small region a leaf
SMOOTH = 0.04  # of the reach: a sparse wall is this flat, and a leaf is not
ROUNDS = 3
SLACK = 1.2


@dataclass(frozen=True)
class CellGraph:
    cells: np.ndarray  # (m, SAMPLE_WIDTH) float64
    neighbours: np.ndarray  # (m, 16) int32
    keys: np.ndarray  # (m,) Morton keys
    noise: float  # voxels

    @cached_property
    def clutter(self) -> np.ndarray:
        """For each cell, the share of its surroundings that the network puts on no surface; 0 if it is smooth."""
        first, _ = octree_nodes(self.keys, SURROUNDINGS)
        counts = np.diff(np.append(0, np.cumsum(self.cells[:, VOTE] == NONE))[first])
        rough = self.cells[:, ROUGHNESS] > SMOOTH * self.cells[:, REACH]
        return np.repeat(counts / np.diff(first), np.diff(first)) * rough

    def groups(self, labels: np.ndarray, count: int) -> Groups:
        return Groups(self.cells, *group_rows(labels, count))


@dataclass(frozen=True)
class Regions:
    labels: np.ndarray  # (m,) int32; -1: none
    shapes: np.ndarray  # (k, SHAPE_WIDTH)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels + 1, minlength=len(self.shapes) + 1)[1:]

    def widened(self, noise: float) -> np.ndarray:
        """The shapes with a SIGMA of at least the scan's noise. Means of many points are quieter than a single one."""
        shapes = self.shapes.copy()
        shapes[:, SIGMA] = np.maximum(shapes[:, SIGMA], noise)
        return shapes

    def keep(self, wanted: np.ndarray) -> "Regions":
        return Regions(relabel(self.labels, renumber(wanted)), self.shapes[wanted])


def shape_regions(graph: CellGraph, linked: np.ndarray, threads: int) -> Regions:
    """`linked` is each cell's region by the discriminator alone."""
    regions = Regions(linked, np.zeros((label_count(linked), SHAPE_WIDTH)))
    for turn in range(ROUNDS):
        regions = _worth_fitting(graph, regions)
        shapes = regions.shapes
        choose_shapes(
            graph.groups(regions.labels, len(shapes)), shapes[:, KIND] == NONE, graph.noise, True, shapes, threads
        )
        regions = _join_touching(graph, regions)
        if turn:
            explained = explained_cells(graph.cells, graph.neighbours, regions.shapes, regions.labels, regions.sizes)
            regions = regions.keep(explained < SLIVER * regions.sizes)
        regions = _sharpen(graph, regions, last=turn == ROUNDS - 1)
    regions = _worth_fitting(graph, regions)
    polish_shapes(
        graph.groups(regions.labels, len(regions.shapes)), regions.sizes > 0, graph.noise, regions.shapes, threads
    )
    return regions


def label_points(graph: CellGraph, regions: Regions, xyz: np.ndarray, cell: np.ndarray) -> tuple[Regions, np.ndarray]:
    """The region of each point. Cells that straddle an edge can pass for a bevel, which their points give away."""

    def assign(regions: Regions) -> np.ndarray:
        return assign_points(xyz, cell, graph.cells, graph.neighbours, regions.widened(graph.noise), regions.labels)

    labels, home = assign(regions), regions.labels[cell]
    held, left = (np.bincount(some + 1, minlength=len(regions.shapes) + 1)[1:] for some in (home, home[labels != home]))
    if (left > 0.4 * held).any():
        regions = regions.keep(left <= 0.4 * held)
        labels = assign(regions)
    return regions, labels


def _worth_fitting(graph: CellGraph, regions: Regions) -> Regions:
    """A leaf is flat too. What gives it away is that it is small, and that little around it is a surface."""
    sizes = regions.sizes
    around = np.bincount(regions.labels + 1, graph.clutter, len(sizes) + 1)[1:]
    return regions.keep((sizes >= LEAF_CELLS) | ((sizes >= LEAST_CELLS) & (around <= FOLIAGE * sizes)))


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
    exact = shapes[:, SIGMA] < EXACT
    release = np.where((shapes[:, SHARE] < WHOLE) | exact, 3.5, 6.0)
    release[shapes[:, KIND] == FREE_FORM] = np.inf
    assign_cells(graph.cells, graph.neighbours, regions.widened(graph.noise), release, home, labels, 6)
    if last:
        return Regions(labels, shapes)
    moved = labels != home
    changes = np.bincount(np.append(labels[moved], home[moved]) + 1, minlength=len(shapes) + 1)[1:]
    shapes[changes > 0.15 * regions.sizes, KIND] = NONE
    freed = (labels < 0) & ((home >= 0) | (graph.noise < EXACT))
    fresh = number_sets(_connect(graph.neighbours, freed), freed)
    labels = np.where(freed, fresh + np.int32(len(shapes)), labels)
    return Regions(labels, np.concatenate([shapes, np.zeros((label_count(fresh), SHAPE_WIDTH))]))


@kernel
def _connect(neighbours: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    parent = np.arange(len(wanted), dtype=np.int32)
    for i in range(len(wanted)):
        for j in neighbours[i, : 10 * wanted[i]]:
            if wanted[j]:
                union(parent, i, j)
    return parent
