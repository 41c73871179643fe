"""How well a sample pins a shape down, and how much of the round it shows."""

from typing import NamedTuple

import numpy as np

from tile_segment.geometry.algebra import dot, eliminate, minus, perpendiculars, times, unit, vector
from tile_segment.kernels import subroutine
from tile_segment.primitives import CONE, PLANE, SPHERE, TORUS
from tile_segment.shapes.refine import BAND, linearise, normal_equations
from tile_segment.shapes.samples import means_of, positions
from tile_segment.shapes.surface import Shape, locate

BLOCKS = 8  # stretches of a sample that are left out in turn
CHANCE_GAP = 5.0  # mean gaps, beyond the logarithm of their number: chance leaves a wider one once in 150 times
BRIDGED, WIDEST_BRIDGED = 1.5, np.pi / 4  # reaches, and radians at most: a gap between scan lines counts as seen


class Errors(NamedTuple):
    """Standard deviations, in metres and radians."""

    radius: float
    direction: float


@subroutine
def standard_errors(shape: Shape, sample: np.ndarray) -> tuple[Errors, Errors]:
    """If each point erred by itself, and by the jackknife, which sees errors that neighbours share.

    Samples are in Morton order, so a stretch of them is one part of the surface.
    """
    rows, whole, system = np.empty((8, len(sample))), np.empty((8, 8)), np.empty((8, 8))
    u, v = perpendiculars(shape.axis)
    _, weights, _ = linearise(shape, u, v, positions(sample), BAND * shape.sigma**2, rows)
    if shape.kind == CONE:  # a shift along its axis is a change of its radius
        rows[2].fill(0.0)
    normal_equations(rows, whole)
    variances = np.empty(3)
    for k in range(3):  # the two tilts and the radius
        _without(whole, whole, 0.0, system)
        for i in range(7):
            system[i, 7] = i == 3 + k
        eliminate(system, 7)
        variances[k] = system[3 + k, 7] * whole[7, 7] / weights
    alone = Errors(np.sqrt(abs(variances[2])), np.sqrt(abs(variances[0] + variances[1])))
    radius = direction = 0.0
    for block in range(BLOCKS):
        normal_equations(rows[:, block * len(sample) // BLOCKS : (block + 1) * len(sample) // BLOCKS].copy(), system)
        _without(whole, system, 1.0, system)
        eliminate(system, 7)
        radius, direction = radius + system[5, 7] ** 2, direction + system[3, 7] ** 2 + system[4, 7] ** 2
    return alone, Errors(np.sqrt(radius), np.sqrt(direction))


@subroutine
def _without(whole: np.ndarray, part: np.ndarray, share: float, out: np.ndarray) -> None:
    """The equations that are left, pulled only by the absence of that part."""
    for i in range(8):
        for j in range(8):
            out[i, j] = share * part[i, j] if j == 7 else whole[i, j] * (1 + 1e-10 * (i == j)) - share * part[i, j]


@subroutine
def arcs(shape: Shape, sample: np.ndarray) -> tuple[float, float]:
    """The radians that were seen round the axis, or across a sphere's cap, and round the tube of a torus."""
    if shape.kind == PLANE:
        return 0.0, 0.0
    if shape.kind == SPHERE:
        return _cap(shape, sample), 0.0
    (u, v), angles, mean_radius = perpendiculars(shape.axis), np.empty((2, len(sample))), 0.0
    for p in range(len(sample)):
        radial, height, outward = locate(shape.centre, shape.axis, vector(sample[p].xyz))
        angles[0, p], angles[1, p] = (
            np.arctan2(dot(outward, v), dot(outward, u)),
            np.arctan2(height, radial - shape.radius),
        )
        mean_radius += radial / len(sample)
    bridged = BRIDGED * means_of(sample).reach
    round_axis = _seen(angles[0], bridged / mean_radius)
    return round_axis, _seen(angles[1], bridged / shape.second) if shape.kind == TORUS else round_axis


@subroutine
def _seen(angles: np.ndarray, bridged: float) -> float:
    """A full turn, less the gaps that neither chance nor the spacing explains."""
    lowest, highest = np.full(360, np.inf), np.full(360, -np.inf)  # in each degree, which spares a sort
    for angle in angles:
        degree = min(max(int(np.degrees(angle) + 180), 0), 359)
        lowest[degree], highest[degree] = min(lowest[degree], angle), max(highest[degree], angle)
    seen = 2 * np.pi
    for _ in range(2):  # the points lie closer than a full turn would make them
        widest = max(min(bridged, WIDEST_BRIDGED), seen * (np.log(len(angles)) + CHANCE_GAP) / len(angles))
        seen, last = 2 * np.pi, highest.max() - 2 * np.pi
        for degree in range(360):
            if lowest[degree] < np.inf:
                seen, last = seen - (lowest[degree] - last) * (lowest[degree] - last > widest), highest[degree]
    return max(seen, 0.0)


@subroutine
def _cap(shape: Shape, sample: np.ndarray) -> float:
    """Twice the widest angle from the middle of what was seen."""
    away, least = (0.0, 0.0, 0.0), 1.0
    for row in sample:
        away = minus(away, minus(vector(row.xyz), shape.centre))
    for row in sample:
        least = min(least, dot(unit(minus(vector(row.xyz), shape.centre)), unit(times(away, -1.0))))
    return 2 * np.arccos(max(least, -1.0))
