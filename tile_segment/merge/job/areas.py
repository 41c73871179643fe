"""The area of each piece, from the density of its points."""

import numpy as np

from tile_segment.geometry.algebra import Vector, along, dot, minus, vector
from tile_segment.geometry.spreads import centred, flattest, plus_outer
from tile_segment.kernels import inline, kernel

BALL = 2.6  # spacings: of the ball in which the density is measured
BALL_IN_NOISE = 10.0  # at the least, so that the noise widens the points in it by little
LOST = 0.7  # points: a covariance about their own mean reads low, by none on a grid and by 1.5 at random
AREA_PROBES, CELLS_PER_PROBE = 96, 32  # a piece is probed so often, and once more for so many cells


@kernel
def areas(
    xyz: np.ndarray,
    piece: np.ndarray,
    owned: np.ndarray,
    first: np.ndarray,
    cells: np.ndarray,
    neighbours: np.ndarray,
    spacing: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    """`first` is each cell's first point. The cells of piece g are `rows[starts[g] : starts[g + 1]]`.

    Probes are spread by a guess of the area, which the spacing gives, and each corrects that guess where it falls.
    """
    found, guess = np.zeros(len(starts) - 1), np.zeros(len(cells))
    for c in range(len(cells)):
        for p in range(first[c], first[c + 1]):
            guess[c] += owned[p] * spacing[c] ** 2
    for g in range(len(found)):
        own = rows[starts[g] : starts[g + 1]]
        stride = guess[own].sum() / (AREA_PROBES + len(own) // CELLS_PER_PROBE)
        passed = stride / 2
        for c in own:
            passed += guess[c]
            if passed >= stride > 0:
                radius = max(BALL * spacing[c], BALL_IN_NOISE * cells[c].noise)
                each = _area_of_a_point(xyz, piece, g, first, vector(cells[c].xyz), c, neighbours[c], radius)
                found[g] += passed // stride * stride * each / spacing[c] ** 2
                passed %= stride
    return found


@inline
def _area_of_a_point(
    xyz: np.ndarray,
    piece: np.ndarray,
    g: int,
    first: np.ndarray,
    middle: Vector,
    c: int,
    near: np.ndarray,
    radius: float,
) -> float:
    """Points spread evenly over an area A have a covariance with sqrt(det) near A / 4 pi, also at a border."""
    origin, count, sums, squares = middle, 0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for k in range(-1, len(near)):
        other = near[k] if k >= 0 else c
        for p in range(first[other], first[other + 1]):
            offset = minus(vector(xyz[p], 0), origin)
            if piece[p] == g and dot(offset, offset) <= radius * radius:
                count, sums, squares = count + 1, along(sums, 1.0, offset), plus_outer(squares, 1.0, offset)
    if not count:
        return 0.0
    (_, less, most), _ = flattest(centred(origin, count, sums, squares)[1])
    return 4 * np.pi * np.sqrt(max(less * most, 0.0)) / (count - LOST)
