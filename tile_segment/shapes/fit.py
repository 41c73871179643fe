"""Fit many groups of samples at once. `shapes` has a record for each group."""

import numpy as np

from tile_segment.kernels import kernel, spread
from tile_segment.shapes.choice import CHOOSING_SAMPLE, choose_shape
from tile_segment.shapes.refine import refine
from tile_segment.shapes.samples import Groups, draw, members
from tile_segment.shapes.surface import is_fitted, read_shape, write_shape

POLISHING_SAMPLE = 1500
LEAST_POLISHED = 6  # samples: with fewer, the shape stays as it is
POLISHING_BAND = 1.3  # sigmas: a little wider than the shape's own, as its points have changed


def choose_shapes(groups: Groups, which: np.ndarray, split: bool, shapes: np.ndarray, threads: int = 1) -> None:
    """Fill in the shapes that the mask `which` picks. See `choose_shape`."""
    todo = np.flatnonzero(which)
    spread(_choose, len(todo), threads, todo, groups, split, shapes)


def polish_shapes(groups: Groups, which: np.ndarray, shapes: np.ndarray, threads: int = 1) -> None:
    """Refit the shapes that the mask picks, keeping their kinds, to a larger sample."""
    todo = np.flatnonzero(which)
    spread(_polish, len(todo), threads, todo, groups, shapes)


@kernel
def _choose(start: int, stop: int, todo: np.ndarray, groups: Groups, split: bool, shapes: np.ndarray) -> None:
    for g in todo[start:stop]:
        rows = members(groups, g)
        shape = choose_shape(draw(groups.pool, rows, CHOOSING_SAMPLE), split)
        write_shape(shapes[g], shape)


@kernel
def _polish(start: int, stop: int, todo: np.ndarray, groups: Groups, shapes: np.ndarray) -> None:
    for g in todo[start:stop]:
        shape, rows = read_shape(shapes[g]), members(groups, g)
        if is_fitted(shape) and len(rows) >= LEAST_POLISHED:
            sample = draw(groups.pool, rows, POLISHING_SAMPLE)
            write_shape(shapes[g], refine(shape, sample, POLISHING_BAND * shape.sigma, 8))
