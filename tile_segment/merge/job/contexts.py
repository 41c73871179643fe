"""What the network said of each piece, and what lies round it: the part of the evidence that only a job has."""

from typing import Any, NamedTuple

import numpy as np

from tile_segment.geometry.algebra import dot, length, minus, vector
from tile_segment.kernels import inline, kernel
from tile_segment.merge.job.assign import ADMISSION
from tile_segment.merge.job.decisions import CellLabels
from tile_segment.merge.job.graph import CellGraph
from tile_segment.merge.job.regions import Regions
from tile_segment.shapes.surface import distance, is_fitted

# Sums, so that those of pieces add up. The first are over its cells, and the first of each list is their count.
OF_CELLS = (
    "cells",
    "loose",  # see `CellLabels`
    "cohesion",
    "clutter",  # see `CellGraph`
    "unlinked",  # in none of the network's regions
    "outgrown",  # the logarithm of how much larger the network's region is
    "cut",  # the share of their edges that join two of the network's regions within this one
    "borrowed",  # on the shape of a larger neighbour too
)
# These are over the edges that leave it, and say where they lead.
OF_BORDER = (
    "border",
    "to_nothing",
    "to_nothing_on_shape",
    "to_foliage",
    "to_free_form",
    "to_larger",
    "uncut",  # into the same region of the network's
    "to_on_shape",  # to a cell of another region that lies on this one's shape
    "tangent",  # these three by the angle between the two shapes
    "shallow",
    "square",
    "smooth",  # to a larger region, with neither a crease nor a step
    "bulk",  # the logarithm of the neighbour's cells
    "misfit",  # and of its sigma over the noise
)
CONTEXT = np.dtype(
    [(name, "f4") for name in (*OF_CELLS, *OF_BORDER, "ground")]
)  # the last: its points times their spacing squared
TANGENT, SHALLOW, SQUARE = np.cos(np.radians([10, 30, 87]))
SMOOTH, STEP, SLOPE = np.cos(np.radians(20)), 2.0, 0.15  # of an edge with no crease: its turn, noises, and radians
LOOKS = 1500  # cells of a region, about: of a larger one, only every so many


class Contexts(NamedTuple):
    """A row for each region."""

    sums: np.ndarray  # of CONTEXT
    heir: np.ndarray  # the larger region that it mostly merges into or lies on at its border; -1: none


def contexts(graph: CellGraph, said: CellLabels, linked: np.ndarray, regions: Regions, own: np.ndarray) -> Contexts:
    """From the cells among the `own`. `linked` has the network's regions."""
    ground = np.diff(graph.starts) * graph.spacing**2
    of_cells = ground, said.loose, said.cohesion, graph.clutter, linked, np.bincount(linked + 1)[1:]
    return Contexts(*_sum(graph.cells, graph.neighbours, own, regions.labels, regions.shapes, regions.sizes, *of_cells))


@kernel
def _sum(
    cells: np.ndarray,
    neighbours: np.ndarray,
    own: np.ndarray,
    labels: np.ndarray,
    shapes: np.ndarray,
    sizes: np.ndarray,
    ground: np.ndarray,
    loose: np.ndarray,
    cohesion: np.ndarray,
    clutter: np.ndarray,
    linked: np.ndarray,
    linked_sizes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    heir, lead = np.full(len(shapes), -1, np.int32), np.zeros(len(shapes))
    sums, waiting = np.zeros(len(shapes), CONTEXT), np.zeros(len(shapes), np.int64)
    for i, g in enumerate(labels):
        if g < 0 or not own[i]:
            continue
        waiting[g] -= 1
        if waiting[g] > 0:
            continue
        waiting[g] = 1 + sizes[g] // LOOKS
        out, shape, weight, is_borrowed = sums[g], shapes[g], float(waiting[g]), False
        out.cells += weight
        out.ground += weight * ground[i]
        out.loose += weight * loose[i] / 255
        out.cohesion += weight * cohesion[i] / 255
        out.clutter += weight * clutter[i]
        out.unlinked += weight * (linked[i] < 0)
        out.outgrown += weight * np.log(linked_sizes[linked[i]] / sizes[g]) if linked[i] >= 0 else 0.0
        for j in neighbours[i]:
            other = labels[j]
            if other == g:
                out.cut += weight * (linked[j] != linked[i]) / neighbours.shape[1]
                continue
            residual, normal = distance(shape, vector(cells[j].xyz))
            is_on_shape = is_fitted(shape) and abs(residual) < ADMISSION * max(shape.sigma, cells[j].noise)
            out.border += weight
            out.to_foliage += weight * loose[j] / 255
            out.uncut += weight * (linked[j] == linked[i] >= 0)
            if other < 0:
                out.to_nothing += weight
                out.to_nothing_on_shape += weight * is_on_shape
                continue
            beside, is_larger = shapes[other], sizes[other] > sizes[g]
            residual, facing = distance(beside, vector(cells[i].xyz))
            is_on_other = is_larger and is_fitted(beside) and abs(residual) < ADMISSION * beside.sigma
            is_borrowed |= is_on_other
            normal = normal if is_fitted(shape) else vector(cells[i].normal)
            cosine = abs(dot(normal, facing if is_fitted(beside) else vector(cells[j].normal)))
            out.to_free_form += weight * (not is_fitted(beside))
            out.to_larger += weight * is_larger
            out.to_on_shape += weight * is_on_shape
            out.tangent += weight * (cosine > TANGENT)
            out.shallow += weight * (cosine > SHALLOW)
            out.square += weight * (cosine < SQUARE)
            out.bulk += weight * np.log(sizes[other])
            out.misfit += weight * np.log(beside.sigma / beside.noise)
            is_smooth = is_larger and _is_smooth(cells[i], cells[j])
            out.smooth += weight * is_smooth
            if is_smooth or is_on_other:  # Boyer and Moore's majority vote
                heir[g] = other if lead[g] <= 0 else heir[g]
                lead[g] += weight if heir[g] == other else -weight
        out.borrowed += weight * is_borrowed
    return sums, heir


@inline
def _is_smooth(here: Any, there: Any) -> bool:
    normal, step = vector(there.normal), minus(vector(here.xyz), vector(there.xyz))
    is_level = abs(dot(step, normal)) < STEP * max(here.noise, there.noise) + SLOPE * length(step)
    return is_level and abs(dot(normal, vector(here.normal))) > SMOOTH
