"""Inference for one job: score every edge, then contract the confident ones into fragments."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tile_segment.geometry.cells import Cells, make_cells
from tile_segment.geometry.planes import OFFSET, REACH, ROUGHNESS
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.gpu.halves import run_within_memory
from tile_segment.inference.network import Engine, Graph, predict
from tile_segment.merge.job.fragments import CERTAIN, Decisions, contract, single_edges, sum_decisions
from tile_segment.primitives import NONE
from tile_segment.tiling.job import JobPoints

CLUTTER = 0.85  # a cell this likely to be on no surface joins no fragment


@dataclass(frozen=True)
class CellLabels:
    """What the network says of each cell of the job, halo included, in the order of `make_cells`."""

    fragment: np.ndarray  # int32; -1: none
    primitive: np.ndarray  # uint8, the likeliest
    normal: np.ndarray  # (m, 3) int8, the unit normal x 127
    offset: np.ndarray  # int8, from the clean point along the normal, in 1/127 of the cell's reach
    roughness: np.ndarray  # uint8, 16 x log2(reach / rms distance of the neighbours from the local plane)


@dataclass(frozen=True)
class Centres:
    xyz: np.ndarray  # (m, 3) float64, on the scene's lattice; stored in the file's coordinates


@dataclass(frozen=True)
class Inference:
    cells: CellLabels
    decisions: Decisions  # between fragments
    edges: Decisions  # between cells; no rows unless they were asked for
    centres: Centres  # of the cells, so that users can place the edges; likewise


def _run_network(engine: Engine, graph: Graph | None, xyz: np.ndarray) -> list[np.ndarray]:
    """Arrays with a row per cell, the neighbours first."""
    with engine.turn():
        graph = graph or engine.graph(xyz)
        prediction = predict(engine, graph)
        arrays = [graph.neighbours, graph.cells.keys, prediction.planes, prediction.types, prediction.edges]
        on_host = list(map(engine.to_host, arrays))
        del graph, prediction, arrays  # before the next job's turn
    return on_host


def infer_job(points: JobPoints, engine: Engine, keep_edges: bool = False) -> Inference:
    return infer_and_keep(points, engine, keep_edges)[0]


def infer_and_keep(
    points: JobPoints, engine: Engine, keep_edges: bool
) -> tuple[Inference, tuple[Cells, np.ndarray] | None]:
    """Also returns the cells and their neighbours, if they are those that `merge_job` would make.

    A GPU's are not, as it breaks ties in another way, and the labels must not depend on where a job is merged.
    """
    graph = engine.graph(points.xyz) if isinstance(engine, CpuEngine) else None
    neighbours, keys, planes, types, logits = run_within_memory(partial(_run_network, engine, graph), points.xyz)
    # The logistic function, in place: these are the largest arrays of the job.
    scores = np.tanh(np.multiply(logits, 0.5, out=logits), out=logits)
    scores = np.add(np.multiply(scores, CERTAIN / 2, out=scores), CERTAIN / 2 + 0.5, out=scores).astype(np.uint8)
    by_type = np.ascontiguousarray(types.T)  # NumPy is slow along short rows
    odds = np.exp(np.minimum(by_type - by_type[NONE], 30)).sum(axis=0)
    fragment = contract(keys, neighbours, scores, odds * CLUTTER > 1)
    cells = CellLabels(
        fragment,
        types.argmax(axis=1).astype(np.uint8),
        np.rint(planes[:, :3] * 127).astype(np.int8),
        np.rint(np.clip(planes[:, OFFSET] / planes[:, REACH], -1, 1) * 127).astype(np.int8),
        np.clip(16 * np.log2(planes[:, REACH] / planes[:, ROUGHNESS]), 0, 255).astype(np.uint8),
    )
    kept = slice(None if keep_edges else 0)
    edges, centres = single_edges(neighbours[kept], scores[kept]), make_cells(points.xyz[kept]).xyz + points.corner
    inference = Inference(cells, sum_decisions(fragment, neighbours, scores), edges, Centres(centres))
    return inference, (graph.cells, neighbours) if graph else None
