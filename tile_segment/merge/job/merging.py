"""Merging within one job: from the network's decisions to a piece of surface for every point."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.algebra import dot, minus, vector
from tile_segment.geometry.cells import Cells, make_cells
from tile_segment.geometry.cloud import Cloud, sort_points
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.geometry.union_find import label_count, relabel
from tile_segment.kernels import kernel
from tile_segment.merge.job.contexts import contexts
from tile_segment.merge.job.decisions import Inference
from tile_segment.merge.job.facets import gather_facets
from tile_segment.merge.job.graph import cell_graph
from tile_segment.merge.job.linkage import RULES
from tile_segment.merge.job.parts import part_at_gaps
from tile_segment.merge.job.regions import label_points, shape_regions
from tile_segment.merge.job.summing import make_pieces
from tile_segment.merge.pieces import Pieces
from tile_segment.tiling.job import JobPoints, within


@dataclass(frozen=True)
class Ground:
    """What inference and merging both stand on. It is too large to store, and can be made again."""

    cloud: Cloud
    cells: Cells
    neighbours: np.ndarray


@dataclass(frozen=True)
class PointLabels:
    """A row for each point of the job. Only those in the core count."""

    piece: np.ndarray  # int32; -1: none
    normal: np.ndarray | None  # (n, 3) int8, the network's unit normal x 127; None unless geometry was asked for
    offset: np.ndarray | None  # float32, metres from the network's local surface along that normal


def make_ground(xyz: np.ndarray, inference: Inference, finest: float | None, threads: int) -> Ground:
    cloud = sort_points(xyz, finest)
    cells = make_cells(cloud, inference.layout)
    return Ground(cloud, cells, find_neighbours(cells.xyz, cells.keys, threads))


def merge_job(
    points: JobPoints, ground: Ground, inference: Inference, rule: str, geometry: bool = False, threads: int = 1
) -> tuple[PointLabels, Pieces]:
    cloud, said = ground.cloud, inference.cells
    graph = cell_graph(cloud, inference.layout, ground.cells, ground.neighbours, said)
    linked = link_cells(inference, rule)
    regions = gather_facets(graph, shape_regions(graph, linked, threads), threads)
    regions, region = label_points(graph, part_at_gaps(graph, regions, cloud.xyz), cloud.xyz, threads)
    context = contexts(graph, said, linked, regions, within(graph.cells["xyz"] + cloud.origin, points.core))
    piece, pieces = make_pieces(points, cloud, region, graph, regions, context)
    if not geometry:
        return PointLabels(cloud.unsorted(piece), None, None), pieces
    normal = np.repeat(said.normal, inference.layout.points, axis=0)
    offset = _offsets(cloud.xyz, graph.starts, graph.cells, said.offset)
    return PointLabels(*map(cloud.unsorted, (piece, normal, offset))), pieces


def link_cells(inference: Inference, rule: str) -> np.ndarray:
    """Each cell's region by the discriminator alone. The paper's rules use single edges, where those were kept."""
    fragment = inference.cells.fragment
    if rule != "mean-linkage" and len(inference.edges.first):
        own = np.where(fragment >= 0, np.arange(len(fragment), dtype=np.int32), np.int32(-1))
        return relabel(own, RULES[rule](len(own), inference.edges.between(own)))
    return relabel(fragment, RULES[rule](label_count(fragment), inference.decisions))


@kernel
def _offsets(xyz: np.ndarray, starts: np.ndarray, cells: np.ndarray, offset: np.ndarray) -> np.ndarray:
    out = np.empty(len(xyz), np.float32)
    for c, cell in enumerate(cells):
        for p in range(starts[c], starts[c + 1]):
            out[p] = dot(minus(vector(xyz[p], 0), vector(cell.xyz)), vector(cell.normal)) + offset[c] * cell.reach / 127
    return out
