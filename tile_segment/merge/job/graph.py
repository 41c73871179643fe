"""A job's cells as merging sees them, and the points that stand for them in fits. Lengths are in metres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tile_segment.geometry.algebra import dot, minus, put, times, unit, vector
from tile_segment.geometry.cells import Cells, Layout, Traits
from tile_segment.geometry.cloud import Cloud
from tile_segment.geometry.morton import octree_nodes
from tile_segment.geometry.union_find import group_rows
from tile_segment.kernels import kernel
from tile_segment.merge.job.decisions import CellLabels
from tile_segment.merge.job.fragments import Decisions, sum_decisions
from tile_segment.primitives import NONE
from tile_segment.shapes.samples import SAMPLE, Groups, pick

SURROUNDINGS = 1024  # cells, at most
SMOOTH = 0.04  # of the reach: a sparse wall is this flat, and a leaf is not
SAG = 0.04  # of its size: how far the mean of a cell can lie inside a curved surface
NOISY_SPACING = 2.5  # times the noise: points that lie closer are no better than points this far apart
FINE_REACH = 1.8  # spacings: the reach of a cell among cells of one point


@dataclass(frozen=True)
class CellGraph:
    """Shapes are fitted to witnesses, which are real points: the means of cells are quieter, and lie inside curves."""

    cells: np.ndarray  # (m,) of SAMPLE
    neighbours: np.ndarray  # (m, 16) int32
    keys: np.ndarray  # (m,) Morton keys
    starts: np.ndarray  # (m + 1,) each cell's first point in the cloud
    spacing: np.ndarray  # (m,)
    witnesses: np.ndarray  # (w,) of SAMPLE
    witness_cell: np.ndarray  # (w,) int32
    witness_point: np.ndarray  # (w,) int32

    @cached_property
    def weights(self) -> np.ndarray:
        """How many witnesses each cell has."""
        return np.bincount(self.witness_cell, minlength=len(self.cells))

    @cached_property
    def clutter(self) -> np.ndarray:
        """For each cell, the share around it that the network puts on no surface; 0 if it is on a smooth one."""
        first, _ = octree_nodes(self.keys, SURROUNDINGS)
        loose = self.cells["vote"] == NONE
        counts = np.diff(np.append(0, np.cumsum(loose))[first])
        rough = loose | (self.cells["roughness"] > SMOOTH * self.cells["reach"])
        return np.repeat(counts / np.diff(first), np.diff(first)) * rough

    def contacts(self, labels: np.ndarray) -> Decisions:
        """The pairs of regions that touch, from a label for each cell."""
        return sum_decisions(labels, self.neighbours, np.zeros(self.neighbours.shape, np.uint8))

    def groups(self, labels: np.ndarray, count: int) -> Groups:
        """From a label for each cell."""
        return Groups(self.witnesses, *group_rows(labels.take(self.witness_cell), count))


def cell_graph(cloud: Cloud, layout: Layout, cells: Cells, neighbours: np.ndarray, said: CellLabels) -> CellGraph:
    traits, starts = Traits(*cells.traits.T * np.float32(cloud.step)), layout.starts
    rows = _cell_rows(cells.xyz, cloud.step, neighbours, said.normal, said.roughness, said.primitive)
    rows["noise"], rows["unevenness"] = traits.noise, traits.unevenness
    witnesses = _witnesses(
        cloud.xyz, starts, rows, FINE_REACH * np.maximum(traits.spacing, NOISY_SPACING * traits.noise)
    )
    rows["noise"] = np.maximum(traits.noise, np.minimum(traits.thickness, SAG * traits.size))
    return CellGraph(rows, neighbours, cells.keys, starts, traits.spacing, *witnesses)


@kernel
def _cell_rows(
    xyz: np.ndarray,
    step: float,
    neighbours: np.ndarray,
    normal: np.ndarray,
    roughness: np.ndarray,
    primitive: np.ndarray,
) -> np.ndarray:
    out, ratios = np.empty(len(xyz), SAMPLE), np.exp2(-(np.arange(256) + 0.5) / 16)
    for i in range(len(xyz)):
        squares = 1e-6
        for j in neighbours[i]:
            edge = minus(vector(xyz[j], 0), vector(xyz[i], 0))
            squares += dot(edge, edge)
        put(out[i].xyz, 0, times(vector(xyz[i], 0), step))
        put(out[i].normal, 0, unit(vector(normal[i], 0)))
        out[i].reach, out[i].vote = np.sqrt(squares / neighbours.shape[1]) * step, primitive[i]
        out[i].roughness = out[i].reach * ratios[roughness[i]]
    return out


@kernel
def _witnesses(xyz: np.ndarray, starts: np.ndarray, cells: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, ...]:
    """A cell of n points has about the root of 3n, so that neither edges nor interiors rule a fit."""
    counts = np.sqrt(3.0 * (starts[1:] - starts[:-1])).astype(np.int64)
    out, w = np.empty(counts.sum(), SAMPLE), 0
    cell, point = np.empty(len(out), np.int32), np.empty(len(out), np.int32)
    for c in range(len(cells)):
        for k in range(counts[c]):
            cell[w], point[w] = c, starts[c] + pick(k, counts[c], starts[c + 1] - starts[c])
            out[w] = cells[c]
            put(out[w].xyz, 0, vector(xyz[point[w]], 0))
            out[w].reach = min(cells[c].reach, reach[c])
            w += 1
    return out, cell, point
