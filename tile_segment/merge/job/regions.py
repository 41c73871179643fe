"""From the network's regions to regions that each lie on one shape: fit, split, join and sharpen, in rounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tile_segment.geometry.union_find import components, group_rows, label_count, number_sets, relabel, renumber, union
from tile_segment.kernels import kernel
from tile_segment.merge.job.assign import RELEASE, assign_cells, assign_points, explained_shares
from tile_segment.merge.job.creases import follow_creases, split_at_folds
from tile_segment.merge.job.graph import CellGraph
from tile_segment.merge.job.rows import split_rows
from tile_segment.merge.join import join_explained
from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.shapes.choice import WHOLE
from tile_segment.shapes.fit import choose_shapes, polish_shapes
from tile_segment.shapes.lines import find_lines
from tile_segment.shapes.refine import NO_NOISE
from tile_segment.shapes.samples import Groups
from tile_segment.shapes.surface import SHAPE

LEAST_WITNESSES, LEAST_REGION_CELLS = 7, 4  # fewer say nothing about a shape
SLIVER = 0.5  # a region with this share of its witnesses on larger neighbours' shapes is dissolved
LEAF_WITNESSES = 200  # a larger region is no leaf
FOLIAGE = 0.2  # the share of its surroundings on no surface that makes a small region a leaf
REFIT = 0.15  # a region that gains or loses this share of its cells is given its shape afresh
STRICT_RELEASE = 3.5  # sigmas: a cell leaves an exact shape, or one that explains only a part, from this far
CONNECTING = 10  # of their nearest neighbours, through which cells that were given up form new regions
ROUNDS, SWEEPS = 3, 6  # of fitting, and of moving cells within each
# A round splits one shape off each region, so a row of vaults takes more. They go on while so many cells are left over.
MOST_TURNS, LEFT_OVER = 8, 300
TOUCHING_SLACK = 1.2  # see `join_explained`


@dataclass(frozen=True)
class Regions:
    labels: np.ndarray  # (m,) int32; -1: none
    shapes: np.ndarray  # (k,) of SHAPE

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels + 1, minlength=len(self.shapes) + 1)[1:]

    def keep(self, wanted: np.ndarray) -> "Regions":
        return Regions(relabel(self.labels, renumber(wanted)), self.shapes[wanted])


def shape_regions(graph: CellGraph, linked: np.ndarray, threads: int) -> Regions:
    """`linked` is each cell's region by the discriminator alone."""
    regions = Regions(linked, np.zeros(label_count(linked), SHAPE))
    for turn in range(MOST_TURNS):
        split = turn < MOST_TURNS - 1
        regions = _join_touching(graph, *_fit_new(graph, _worth_fitting(graph, regions), threads, split))
        regions = _gather_lines(graph, regions, threads, split)
        regions = _without_slivers(graph, regions) if turn else _split_rows(graph, regions)
        sharp = _sharpen(graph, regions)
        regions = _reopen(graph, regions, sharp.labels)
        if turn >= ROUNDS - 1 and regions.sizes[len(sharp.shapes) :].max(initial=0) < LEFT_OVER:
            break
    parted = _split_rows(graph, sharp)
    return _worth_fitting(graph, sharp if parted is sharp else _sharpen(graph, parted))


def label_points(graph: CellGraph, regions: Regions, xyz: np.ndarray, threads: int) -> tuple[Regions, np.ndarray]:
    """The region of each point, and the shapes refitted to those points."""
    labels = assign_points(xyz, graph.starts, graph.cells, graph.neighbours, regions.shapes, regions.labels)
    follow_creases(xyz, graph.starts, graph.cells, graph.neighbours, regions.shapes, regions.labels, labels)
    groups = Groups(graph.witnesses, *group_rows(labels[graph.witness_point], len(regions.shapes)))
    polish_shapes(groups, groups.sizes > 0, regions.shapes, threads)
    return regions, labels


def _fit_new(
    graph: CellGraph, regions: Regions, threads: int, split: bool, unfold: bool = True
) -> tuple[Regions, Groups]:
    """Give a shape to each region that has none, or to its parts if it is folded. Also returns the witnesses."""
    shapes, labels = regions.shapes, regions.labels.copy()
    groups, new = graph.groups(labels, len(shapes)), shapes["kind"] == NONE
    choose_shapes(groups, new, split, shapes, threads)
    count = split_at_folds(groups, shapes, new & unfold, graph.cells, labels)
    if count == len(shapes):
        return regions, groups
    parts = Regions(labels, np.append(shapes, np.zeros(count - len(shapes), SHAPE)))
    return _fit_new(graph, _worth_fitting(graph, parts), threads, split, unfold=False)


def _split_rows(graph: CellGraph, regions: Regions) -> Regions:
    """It comes after joining, which may gather a row from its strips."""
    labels = regions.labels.copy()
    rows = split_rows(graph.groups(labels, len(regions.shapes)), regions.shapes, graph.cells, labels)
    if not len(rows):
        return regions
    regions = _worth_fitting(graph, Regions(labels, np.append(regions.shapes, rows)))
    return _join_touching(graph, regions, graph.groups(regions.labels, len(regions.shapes)))


def _worth_fitting(graph: CellGraph, regions: Regions) -> Regions:
    """A leaf is flat too. What gives it away is that it is small, and that little around it is a surface."""
    sizes = regions.sizes
    around, seen = (
        np.bincount(regions.labels + 1, each, len(sizes) + 1)[1:] for each in (graph.clutter, graph.weights)
    )
    return regions.keep(
        (seen >= LEAF_WITNESSES)
        | ((seen >= LEAST_WITNESSES) & (sizes >= LEAST_REGION_CELLS) & (around <= FOLIAGE * sizes))
    )


def _gather_lines(graph: CellGraph, regions: Regions, threads: int, split: bool) -> Regions:
    """Scan lines that lie side by side are fitted as one region. One that is left alone and bent is dissolved."""
    is_line, is_bent = find_lines(graph.groups(regions.labels, len(regions.shapes)), regions.shapes)
    lines = np.where(is_line, np.arange(len(is_line)), -1)
    if is_line.sum() > 1 and len((contacts := graph.contacts(relabel(regions.labels, lines))).first):
        numbers = components(len(is_line), contacts.first, contacts.second)
        shapes = np.zeros(label_count(numbers), SHAPE)
        shapes[numbers] = regions.shapes
        shapes["kind"][np.bincount(numbers) > 1] = NONE
        regions, groups = _fit_new(graph, Regions(relabel(regions.labels, numbers), shapes), threads, split)
        _, is_bent = find_lines(groups, regions.shapes)
    return regions.keep(~is_bent)


def _without_slivers(graph: CellGraph, regions: Regions) -> Regions:
    around = graph.witnesses, graph.witness_cell, graph.cells, graph.neighbours
    return regions.keep(explained_shares(*around, regions.shapes, regions.labels, regions.sizes) < SLIVER)


def _join_touching(graph: CellGraph, regions: Regions, groups: Groups) -> Regions:
    contacts = graph.contacts(regions.labels)
    order = np.argsort(-contacts.edges, kind="stable")
    pairs = contacts.first[order], contacts.second[order], TOUCHING_SLACK
    numbers, shapes = join_explained(groups, regions.shapes, *pairs)
    return Regions(relabel(regions.labels, numbers), shapes)


def _sharpen(graph: CellGraph, regions: Regions) -> Regions:
    """Move cells to the surface that they lie on."""
    shapes, home, labels = regions.shapes, regions.labels, regions.labels.copy()
    exact = shapes["exact"] > 0
    release = np.where((shapes["share"] < WHOLE) | exact, STRICT_RELEASE, RELEASE)
    release[shapes["kind"] == FREE_FORM] = np.inf
    assign_cells(graph.cells, graph.neighbours, shapes, release, home, labels, SWEEPS)
    return Regions(labels, shapes)


def _reopen(graph: CellGraph, regions: Regions, labels: np.ndarray) -> Regions:
    """Regions that the new `labels` change much lose their shape, and cells that were given up form further ones."""
    shapes, home = regions.shapes.copy(), regions.labels
    moved = labels != home
    changes = np.bincount(np.append(labels[moved], home[moved]) + 1, minlength=len(shapes) + 1)[1:]
    shapes["kind"][changes > REFIT * regions.sizes] = NONE
    freed = (labels < 0) & ((home >= 0) | (graph.cells["noise"] < NO_NOISE * graph.cells["reach"]))
    fresh = number_sets(_connect(graph.neighbours, freed), freed)
    labels = np.where(freed, fresh + np.int32(len(shapes)), labels)
    return Regions(labels, np.append(shapes, np.zeros(label_count(fresh), SHAPE)))


@kernel
def _connect(neighbours: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    parent = np.arange(len(wanted), dtype=np.int32)
    for i in range(len(wanted)):
        for j in neighbours[i, : CONNECTING * wanted[i]]:
            if wanted[j]:
                union(parent, i, j)
    return parent
