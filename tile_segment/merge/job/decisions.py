"""What is stored of a job's inference: fragments of confident edges, and the decisions between them."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.cells import Layout
from tile_segment.geometry.planes import Planes
from tile_segment.inference.job import Scored
from tile_segment.merge.job.fragments import CERTAIN, Decisions, contract, single_edges, sum_decisions
from tile_segment.primitives import NONE

CLUTTER = 0.85  # a cell this likely to be on no surface joins no fragment


@dataclass(frozen=True)
class CellLabels:
    """What the network says of each cell of the job, halo included."""

    fragment: np.ndarray  # int32; -1: none
    primitive: np.ndarray  # uint8, the likeliest
    normal: np.ndarray  # (m, 3) int8, the unit normal x 127
    offset: np.ndarray  # int8, from the clean point along the normal, in 1/127 of the cell's reach
    roughness: np.ndarray  # uint8, 16 x log2(reach / rms distance of the neighbours from the local plane)
    loose: np.ndarray  # uint8, 255 x the probability that it lies on no surface
    cohesion: np.ndarray  # uint8, the mean score of its edges


@dataclass(frozen=True)
class Centres:
    xyz: np.ndarray  # (m, 3) float64, in the scene's frame; stored in the file's coordinates


@dataclass(frozen=True)
class Inference:
    layout: Layout
    cells: CellLabels
    decisions: Decisions  # between fragments
    edges: Decisions  # between cells; no rows unless they were asked for
    centres: Centres  # of the cells, so that users can place the edges; likewise


def decide(scored: Scored, keep_edges: bool = False) -> Inference:
    """It overwrites `scored.edges`."""
    neighbours, planes, logits = scored.neighbours, Planes(*scored.planes.T), scored.edges
    # The logistic function, in place: these are the largest arrays of the job.
    scores = np.tanh(np.multiply(logits, 0.5, out=logits), out=logits)
    scores = np.add(np.multiply(scores, CERTAIN / 2, out=scores), CERTAIN / 2 + 0.5, out=scores).astype(np.uint8)
    by_type = np.ascontiguousarray(scored.types.T)  # NumPy is slow along short rows
    odds = np.exp(np.minimum(by_type - by_type[NONE], 30)).sum(axis=0)
    fragment = contract(scored.cells.keys, neighbours, scores, odds * CLUTTER > 1)
    cells = CellLabels(
        fragment,
        scored.types.argmax(axis=1).astype(np.uint8),
        np.rint(scored.planes[:, :3] * 127).astype(np.int8),
        np.rint(np.clip(planes.offset / planes.reach, -1, 1) * 127).astype(np.int8),
        np.clip(16 * np.log2(planes.reach / planes.roughness), 0, 255).astype(np.uint8),
        (255 / odds).astype(np.uint8),
        (np.einsum("ij->i", scores, dtype=np.uint16) // scores.shape[1]).astype(np.uint8),
    )
    kept = slice(None if keep_edges else 0)
    edges = single_edges(neighbours[kept], scores[kept])
    centres = Centres(scored.cells.xyz[kept].astype(float) * scored.cloud.step + scored.cloud.origin)
    return Inference(scored.layout, cells, sum_decisions(fragment, neighbours, scores), edges, centres)
