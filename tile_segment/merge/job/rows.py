"""Rows of cylinders that the network took for one surface."""

from typing import Any

import numpy as np

from tile_segment.geometry.algebra import dot, put, vector
from tile_segment.kernels import inline, kernel, subroutine
from tile_segment.primitives import CYLINDER
from tile_segment.shapes.choice import LOOSE, WHOLE
from tile_segment.shapes.refine import INLIER, rms
from tile_segment.shapes.rows import ARCHED, LEAST_ON_ONE, MOST_IN_ROW, ROW_SAMPLE, find_row, ribs_of
from tile_segment.shapes.samples import Groups, draw, means_of, members
from tile_segment.shapes.surface import SHAPE, Shape, distance, is_fitted, read_shape

GLANCE = 96  # samples that say whether a row is worth a search
MISFITS = 0.4  # the least share of those whose normals are not the shape's. Along its borders some never are
CLOSER = 0.5, 0.6  # times the rms of a shape: the most that cylinders in its place may have, in a short row
LONG_ROW = 4  # and in a long one, which chance seldom makes


@kernel
def split_rows(groups: Groups, shapes: np.ndarray, cells: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give new `labels`, after the last shape, to the cylinders of regions that are rows. Returns their shapes."""
    found, first = (
        np.empty((len(groups.rows) // LEAST_ON_ONE + MOST_IN_ROW), SHAPE),
        np.zeros(len(shapes) + 1, np.int64),
    )
    for g in range(len(shapes)):
        shape, rows = read_shape(shapes[g]), members(groups, g)
        count = _row_in(shape, groups.pool, rows, found[first[g] :]) if len(rows) >= 6 * LEAST_ON_ONE else 0
        first[g + 1] = first[g] + count
        for row in rows[: len(rows) * (count > 0)]:
            _reread(groups.pool[row], found[first[g] : first[g + 1]])
    for c in range(len(labels) if first[-1] else 0):
        g = labels[c]
        if g >= 0 and first[g + 1] > first[g]:
            labels[c] = len(shapes) + first[g] + _reread(cells[c], found[first[g] : first[g + 1]])
    return found[: first[-1]]


@subroutine
def _row_in(shape: Shape, pool: np.ndarray, rows: np.ndarray, found: np.ndarray) -> int:
    """How many cylinders it has `found` that serve much better than the shape."""
    glance, askew = draw(pool, rows, GLANCE), 0.0
    for row in glance:
        askew += (1 - dot(distance(shape, vector(row.xyz))[1], vector(row.normal)) ** 2 > ARCHED) / len(glance)
    is_ribbed, axis = ribs_of(glance)
    if shape.exact or not is_ribbed or (is_fitted(shape) and askew < MISFITS):
        return 0
    limit = shape.sigma if is_fitted(shape) and shape.share >= WHOLE else LOOSE * means_of(glance).unevenness
    miss = rms(shape, glance, INLIER * limit) if is_fitted(shape) else np.inf
    count = find_row(draw(pool, rows, ROW_SAMPLE), axis, limit, CLOSER[0] * miss, found)
    return count if count and _mean_sigma(found[:count]) < CLOSER[int(count >= LONG_ROW)] * miss else 0


@inline
def _mean_sigma(row: np.ndarray) -> float:
    total = 0.0
    for shape in row:
        total += shape.sigma
    return total / len(row)


@inline
def _reread(sample: Any, row: np.ndarray) -> int:
    """Which of the row the sample lies on. The networks took the ribs for a noisy plane, which is mended."""
    nearest, least = 0, np.inf
    for k in range(len(row)):
        miss = abs(distance(row[k], vector(sample.xyz))[0])
        if miss < least:
            nearest, least = k, miss
    noise = _mean_sigma(row)
    sample.noise, sample.unevenness = min(sample.noise, noise), min(sample.unevenness, noise)
    if len(row) >= LONG_ROW:
        put(sample.normal, 0, distance(row[nearest], vector(sample.xyz))[1])
        sample.vote, sample.roughness = CYLINDER, min(sample.roughness, noise)
    return nearest
