"""Merging within one job: from the network's decisions to a piece of surface for every point."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.algebra import dot, minus, put, unit, vector
from tile_segment.geometry.cells import Cells, make_cells
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.geometry.union_find import label_count, relabel
from tile_segment.kernels import kernel
from tile_segment.merge.job.decisions import Inference
from tile_segment.merge.job.linkage import RULES
from tile_segment.merge.job.regions import CellGraph, label_points, shape_regions
from tile_segment.merge.pieces import Pieces, make_pieces
from tile_segment.shapes.surface import NORMAL, REACH, ROUGHNESS, SAMPLE_WIDTH, VOTE
from tile_segment.tiling.job import JobPoints


@dataclass(frozen=True)
class PointLabels:
    """A row for each point of the job. Only those in the core count."""

    piece: np.ndarray  # int32; -1: none
    normal: np.ndarray  # (n, 3) int8, the network's unit normal x 127
    offset: np.ndarray  # float32, voxels from the network's local surface along that normal


def merge_job(
    points: JobPoints,
    inference: Inference,
    noise: float,
    rule: str,
    threads: int = 1,
    made: tuple[Cells, np.ndarray] | None = None,
) -> tuple[PointLabels, Pieces]:
    """`noise` is the scan's, in voxels. Cells and neighbours are too large to store, but may come ready `made`."""
    cells, said = made[0] if made else make_cells(points.xyz), inference.cells
    neighbours = made[1] if made else find_neighbours(cells, threads)
    graph = CellGraph(
        _samples(cells.xyz, neighbours, said.normal, said.roughness, said.primitive), neighbours, cells.keys, noise
    )
    regions = shape_regions(graph, link_cells(inference, rule), threads)
    xyz = np.ascontiguousarray(points.xyz)
    regions, region = label_points(graph, regions, xyz, cells.of_point)
    piece, pieces = make_pieces(points, region, graph, regions)
    return PointLabels(
        piece, said.normal[cells.of_point], _offsets(xyz, cells.of_point, graph.cells, said.offset)
    ), pieces


def link_cells(inference: Inference, rule: str) -> np.ndarray:
    """Each cell's region by the discriminator alone. The paper's rules use single edges, where those were kept."""
    fragment = inference.cells.fragment
    if rule != "mean-linkage" and len(inference.edges.first):
        own = np.where(fragment >= 0, np.arange(len(fragment), dtype=np.int32), np.int32(-1))
        return relabel(own, RULES[rule](len(own), inference.edges.between(own)))
    return relabel(fragment, RULES[rule](label_count(fragment), inference.decisions))


@kernel
def _samples(
    xyz: np.ndarray, neighbours: np.ndarray, normal: np.ndarray, roughness: np.ndarray, primitive: np.ndarray
) -> np.ndarray:
    out = np.empty((len(xyz), SAMPLE_WIDTH))
    for i in range(len(xyz)):
        squares = 1e-6
        for j in neighbours[i]:
            edge = minus(vector(xyz[j], 0), vector(xyz[i], 0))
            squares += dot(edge, edge) / neighbours.shape[1]
        put(out[i], 0, vector(xyz[i], 0))
        put(out[i], NORMAL, unit(vector(normal[i], 0)))
        out[i, REACH], out[i, VOTE] = np.sqrt(squares), primitive[i]
        out[i, ROUGHNESS] = out[i, REACH] * np.exp2(-(roughness[i] + 0.5) / 16)
    return out


@kernel
def _offsets(xyz: np.ndarray, cell_of: np.ndarray, cells: np.ndarray, offset: np.ndarray) -> np.ndarray:
    out = np.empty(len(xyz), np.float32)
    for p in range(len(xyz)):
        cell = cells[cell_of[p]]
        out[p] = (
            dot(minus(vector(xyz[p], 0), vector(cell, 0)), vector(cell, NORMAL))
            + offset[cell_of[p]] * cell[REACH] / 127
        )
    return out
