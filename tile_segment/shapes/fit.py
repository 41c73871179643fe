"""Fit many groups of samples at once."""

from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel, spread, subroutine
from tile_segment.shapes.choice import CHOOSING_SAMPLE, choose_shape
from tile_segment.shapes.refine import refine
from tile_segment.shapes.surface import SAMPLE_WIDTH, SIGMA, is_fitted

POLISHING_SAMPLE = 1500


@dataclass(frozen=True)
class Groups:
    """The samples of group g are `pool[rows[starts[g] : starts[g + 1]]]`."""

    pool: np.ndarray  # (m, SAMPLE_WIDTH) float64
    starts: np.ndarray
    rows: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)


def choose_shapes(groups: Groups, which: np.ndarray, split: bool, shapes: np.ndarray, threads: int = 1) -> None:
    """Fill in the rows of `shapes` that the mask `which` picks. See `choose_shape`."""
    todo = np.flatnonzero(which)
    spread(_choose, len(todo), threads, todo, groups.pool, groups.starts, groups.rows, split, shapes)


def polish_shapes(groups: Groups, which: np.ndarray, shapes: np.ndarray, threads: int = 1) -> None:
    """Refit the shapes that the mask picks, keeping their kinds, to a larger sample."""
    todo = np.flatnonzero(which)
    spread(_polish, len(todo), threads, todo, groups.pool, groups.starts, groups.rows, shapes)


@subroutine
def pick(k: int, wanted: int, available: int) -> int:
    """The k-th of `wanted` evenly spread rows. Rows are in Morton order, so these cover the surface evenly."""
    low, high = k * available // wanted, (k + 1) * available // wanted
    return low + (k * 2654435761 >> 8) % (high - low)


@subroutine
def draw(pool: np.ndarray, rows: np.ndarray, most: int) -> np.ndarray:
    sample = np.empty((min(len(rows), most), SAMPLE_WIDTH))
    for k in range(len(sample)):
        row = rows[pick(k, len(sample), len(rows))]
        for column in range(SAMPLE_WIDTH):
            sample[k, column] = pool[row, column]
    return sample


@kernel
def _choose(
    start: int,
    stop: int,
    todo: np.ndarray,
    pool: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    split: bool,
    shapes: np.ndarray,
) -> None:
    for g in todo[start:stop]:
        choose_shape(draw(pool, rows[starts[g] : starts[g + 1]], CHOOSING_SAMPLE), split, shapes[g])


@kernel
def _polish(
    start: int,
    stop: int,
    todo: np.ndarray,
    pool: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    shapes: np.ndarray,
) -> None:
    for g in todo[start:stop]:
        if is_fitted(shapes[g]) and starts[g + 1] - starts[g] >= 6:
            sample = draw(pool, rows[starts[g] : starts[g + 1]], POLISHING_SAMPLE)
            refine(shapes[g], sample, 1.3 * shapes[g, SIGMA], 8)


@kernel
def draw_rows(starts: np.ndarray, rows: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Up to `most[g]` evenly spread rows of each group."""
    drawn, count = np.empty(len(rows), np.int32), 0
    for g in range(len(most)):
        size = starts[g + 1] - starts[g]
        for k in range(min(size, most[g])):
            drawn[count] = rows[starts[g] + pick(k, min(size, most[g]), size)]
            count += 1
    return drawn[:count]
