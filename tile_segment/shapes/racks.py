"""One of many cylinders that lie side by side, as pipes in a rack or vaults in a ceiling do.

A sample of the whole region has too few points on any of them. Rows in Morton order show one part of it closely.
"""

import numpy as np

from tile_segment.kernels import subroutine
from tile_segment.primitives import CYLINDER
from tile_segment.shapes.choice import CHOOSING_SAMPLE, LOOSE, ROUNDED, choose_shape
from tile_segment.shapes.refine import refine
from tile_segment.shapes.samples import draw, means_of, scattered
from tile_segment.shapes.simplest import bend_of
from tile_segment.shapes.surface import Shape

ZOOM = 4  # from one size of window to the next
WINDOWS = 3  # of each size
LEAST_WINDOW = 80  # rows
CYLINDER_VOTES = 0.3  # the share of a window that makes it worth a search
GROWING_SAMPLE = 640
LEAST_FOUND = 150  # rows on the cylinder: fewer may be a chance fit


@subroutine
def cylinder_among(pool: np.ndarray, rows: np.ndarray, otherwise: Shape) -> Shape:
    """The first cylinder that is found in a window and holds as the window widens. Its share is that of all rows."""
    size, tried = len(rows) // ZOOM, 0
    while size >= LEAST_WINDOW:
        for _ in range(WINDOWS):
            middle, tried = scattered(tried, len(rows)), tried + 1
            sample = draw(pool, _window(rows, middle, size), CHOOSING_SAMPLE)
            if (sample["vote"] == CYLINDER).sum() < CYLINDER_VOTES * len(sample):
                continue
            shape, wider = choose_shape(sample, True), size
            if shape.kind != CYLINDER or bend_of(shape, sample) < ROUNDED:
                continue
            while wider < len(rows):
                wider *= ZOOM
                shape = refine(shape, draw(pool, _window(rows, middle, wider), GROWING_SAMPLE), shape.sigma, 8)
            if shape.sigma <= LOOSE * means_of(sample).unevenness and shape.share * len(rows) >= LEAST_FOUND:
                return shape
        size //= ZOOM
    return otherwise


@subroutine
def _window(rows: np.ndarray, middle: int, size: int) -> np.ndarray:
    start = max(min(middle - size // 2, len(rows) - size), 0)
    return rows[start : start + size]
