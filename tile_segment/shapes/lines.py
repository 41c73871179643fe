"""Single scan lines. Where one turns a corner, a plane or a sphere fits it better than either face does."""

import numpy as np

from tile_segment.geometry.algebra import cross, dot, minus, vector
from tile_segment.kernels import kernel, subroutine
from tile_segment.primitives import CYLINDER, TORUS
from tile_segment.shapes.samples import Groups, draw, members, spread_of
from tile_segment.shapes.surface import read_shape

LINE_SAMPLE = 64
TERMS = 5  # of the polynomial that follows a line
THIN = 2.5  # times the noise: a line's rms distance from it. Range noise is larger than its part along the normal
TUBE = 2.0  # times that: the radius of the thickest tube that could pass for a line
LINE_BEND = 1.3  # times its own distance: the least that a line departs from straight


@kernel
def find_lines(groups: Groups, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which groups are one curve and no surface, and which of those are bent. A thin tube is both, and stays."""
    is_line, is_bent = np.zeros(len(shapes), np.bool_), np.zeros(len(shapes), np.bool_)
    for g in range(len(shapes)):
        rows, shape = members(groups, g), read_shape(shapes[g])
        thin = THIN * max(shape.noise, shape.sigma)
        tube = shape.radius if shape.kind == CYLINDER else shape.second if shape.kind == TORUS else np.inf
        if len(rows) >= 3 * TERMS and tube > TUBE * thin:
            straight, curved = departures(draw(groups.pool, rows, LINE_SAMPLE))
            is_line[g], is_bent[g] = curved < thin, curved < thin and straight > LINE_BEND * curved
    return is_line, is_bent


@subroutine
def departures(sample: np.ndarray) -> tuple[float, float]:
    """The rms distance of a flat sample from a straight line, and from a curve along that line."""
    spread, columns = spread_of(sample), np.ones((TERMS + 1, len(sample)))
    across = cross(spread.thinnest, spread.longest)
    for p in range(len(sample)):
        offset = minus(vector(sample[p].xyz), spread.middle)
        for power in range(1, TERMS):
            columns[power, p] = columns[power - 1, p] * dot(offset, spread.longest)
        columns[TERMS, p] = dot(offset, across)
    straight = _product(columns[TERMS], columns[TERMS]) / (len(sample) - 2)
    for term in range(TERMS):  # Gram-Schmidt, which leaves the residuals in the last column
        for later in columns[term + 1 :]:
            share = _product(columns[term], later) / (_product(columns[term], columns[term]) + 1e-300)
            for p in range(len(sample)):
                later[p] -= share * columns[term, p]
    return np.sqrt(straight), np.sqrt(_product(columns[TERMS], columns[TERMS]) / (len(sample) - TERMS))


@subroutine
def _product(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for p in range(len(a)):
        total += a[p] * b[p]
    return total
