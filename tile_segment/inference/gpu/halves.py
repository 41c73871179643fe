"""Splitting a job that does not fit in the GPU's memory. This module needs no torch."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.geometry.arrays import take
from tile_segment.geometry.cells import Cells
from tile_segment.geometry.neighbours import find_neighbours

HALO_EDGES = 12  # a half's halo is what this many edges reach from it
LEAST_CELLS = 1000

# From cells to arrays with a row per cell. The first array is the neighbours.
Network = Callable[[Cells], Sequence[np.ndarray]]


class GpuFullError(TileSegmentError):
    """The GPU ran out of memory."""


def run_within_memory(network: Network, cells: Cells) -> Sequence[np.ndarray]:
    """`network(cells)`, put together from ever smaller parts while the GPU is too full for it."""
    with suppress(GpuFullError):  # the halves run after this block, as a live traceback would keep the tensors
        return network(cells)
    count = len(cells.keys)
    if count < LEAST_CELLS:
        return network(cells)
    neighbours, lower = find_neighbours(cells.xyz, cells.keys), np.arange(count) < count // 2
    halves = []
    for core in (lower, ~lower):
        rows = np.flatnonzero(_with_halo(core, neighbours)).astype(np.int32)
        ends, *others = (array[core[rows]] for array in run_within_memory(network, take(cells, rows)))
        halves.append([rows[ends], *others])
    return [np.concatenate(pair) for pair in zip(*halves, strict=True)]


def _with_halo(core: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """At most three quarters of the cells, so that splitting comes to an end."""
    taken = newest = core
    for _ in range(HALO_EDGES):
        grown = taken.copy()
        grown[neighbours[newest]] = True
        if grown.mean() > 0.75:
            break
        taken, newest = grown, grown & ~taken
    return taken
