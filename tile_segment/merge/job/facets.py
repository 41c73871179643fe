"""The facets of a tessellated model, which together are a round surface."""

import numpy as np

from tile_segment.geometry.union_find import components, label_count, relabel
from tile_segment.merge.job.graph import CellGraph
from tile_segment.merge.job.regions import Regions
from tile_segment.merge.join import join_explained
from tile_segment.primitives import CYLINDER, PLANE, TORUS
from tile_segment.shapes.choice import WHOLE
from tile_segment.shapes.fit import choose_shapes
from tile_segment.shapes.refine import NO_NOISE
from tile_segment.shapes.surface import SHAPE, project

FACET = np.cos(np.radians(12))  # 32 facets to a turn are a cylinder, and 24 a prism
ALIKE = 2.5  # facets differ in size by this factor at most. A flat face beside a fillet is far larger
LEAST_FACETS = 4
ROUGHER = 1.2  # times a plane's sigma: a round shape that fits its points as closely has no facets
FACET_SLACK = 2.5  # see `join_explained`. Facets miss their shape by more than noise would


def gather_facets(graph: CellGraph, regions: Regions, threads: int) -> Regions:
    """Only exact planes can be facets. On a scan, a row of panels is just that."""
    if not regions.shapes["exact"].any():
        return regions
    regions = _gather_runs(graph, regions, threads)
    contacts, is_facet, is_round = (
        graph.contacts(regions.labels),
        _are_facets(graph, regions),
        _is_round(regions.shapes),
    )
    a, b = contacts.first, contacts.second
    rougher = regions.shapes["sigma"][a] / regions.shapes["sigma"][b]
    is_pair = (is_round[a] & is_facet[b] & (rougher > ROUGHER)) | (is_round[b] & is_facet[a] & (rougher < 1 / ROUGHER))
    groups = graph.groups(regions.labels, len(regions.shapes))
    numbers, shapes = join_explained(groups, regions.shapes, a[is_pair], b[is_pair], FACET_SLACK)
    return Regions(relabel(regions.labels, numbers), shapes)


def _gather_runs(graph: CellGraph, regions: Regions, threads: int) -> Regions:
    """Facets of one size that each turn a little from the last."""
    contacts, is_facet, axis = graph.contacts(regions.labels), _are_facets(graph, regions), regions.shapes["axis"]
    a, b = contacts.first, contacts.second
    points = np.bincount(regions.labels + 1, np.diff(graph.starts), len(axis) + 1)[1:]
    is_alike = np.maximum(points[a], points[b]) < ALIKE * np.minimum(points[a], points[b])
    is_pair = is_facet[a] & is_facet[b] & is_alike & (np.abs((axis[a] * axis[b]).sum(axis=1)) > FACET)
    run = components(len(axis), a[is_pair], b[is_pair])
    shapes = np.zeros(label_count(run), SHAPE)
    groups = graph.groups(relabel(regions.labels, run), len(shapes))
    choose_shapes(groups, np.bincount(run) >= LEAST_FACETS, False, shapes, threads)
    numbers = np.where(_is_round(shapes)[run], len(axis) + run, np.arange(len(axis)))
    gathered = Regions(relabel(regions.labels, numbers), np.append(regions.shapes, shapes))
    return gathered.keep(gathered.sizes > 0)


def _are_facets(graph: CellGraph, regions: Regions) -> np.ndarray:
    """By their points' own misses: among narrow facets, the noise is read too high."""
    region, shapes = regions.labels.take(graph.witness_cell) + 1, regions.shapes
    is_on = np.abs(project(shapes, region, graph.witnesses["xyz"])[0]) < NO_NOISE * graph.witnesses["reach"]
    on, total = (np.bincount(region, each, len(shapes) + 1)[1:] for each in (is_on, None))
    return (shapes["kind"] == PLANE) & (on > WHOLE * total)


def _is_round(shapes: np.ndarray) -> np.ndarray:
    return (shapes["kind"] >= CYLINDER) & (shapes["kind"] <= TORUS)
