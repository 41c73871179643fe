"""Robust least squares for a shape of a given kind, and how well a shape explains a sample."""

import numpy as np

from tile_segment.geometry.algebra import Vector, along, dot, eliminate, perpendiculars, unit, vector
from tile_segment.kernels import subroutine, vectorised
from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE, TORUS
from tile_segment.shapes.samples import means_of, positions
from tile_segment.shapes.surface import Shape, guessed, locate, profile, section

FREEDOM = (0, 3, 5, 4, 6, 7, 0)  # the parameters of each primitive
BAND = 9.0  # the square of the distance at which a point's weight falls to a quarter, in variances
INLIER = 3.0  # sigmas
QUIETEST = 0.6  # of the noise: a closer fit is luck, or lies within one terrace
NO_NOISE = 0.004  # of the reach: points with less noise are exact, as samples of a CAD model are
STIFFER, LEAST_STIFF = 50.0, 1e-3  # the damping after a bad step. Less would spend the few rounds on more of them


@subroutine
def rms(shape: Shape, sample: np.ndarray, cap: float) -> float:
    """Of the residuals, none counting for more than `cap`."""
    residuals, squares = np.empty(len(sample)), 0.0
    _residuals(shape, positions(sample), residuals)
    for residual in residuals:
        squares += min(abs(residual), cap) ** 2
    return np.sqrt(squares / len(sample))


@subroutine
def refine(shape: Shape, sample: np.ndarray, sigma: float, rounds: int) -> Shape:
    """Levenberg-Marquardt from the given shape, whose noise is thought to be `sigma`.

    The weights narrow with the residuals, so the shape locks on to the points that lie on it.
    """
    system, last, slopes = np.empty((8, 8)), shape, np.empty((8, len(sample)))
    xyz, (reach, noise, _) = positions(sample), means_of(sample)
    floor = QUIETEST * noise
    band, damping, last_cost = BAND * max(sigma, floor) ** 2, 1e-7, np.inf
    for _ in range(rounds):
        u, v = perpendiculars(vector(shape.axis))
        cost, weights, lever = linearise(shape, u, v, xyz, band, slopes)
        normal_equations(slopes, system)
        if not cost <= last_cost:
            shape, damping, last_cost = last, max(damping * STIFFER, LEAST_STIFF), np.inf
            continue
        # A narrower band lowers the cost by itself, so only a step that is clearly bad is taken back.
        narrower = min(band, BAND * max(system[7, 7] / weights, 0.6 * floor * floor))
        if cost > 0.99 * last_cost and narrower > 0.9 * band and damping < 1e-5:
            break
        band, last_cost, damping = narrower, cost, max(damping * 0.2, 1e-9)
        for k in range(7):
            system[k, k] += damping * (lever if k == 3 or k == 4 or (k == 6 and shape.kind == CONE) else weights)
        eliminate(system, 7)
        x, y, z, to_u, to_v, wider, more = vector(system[:, 7]) + vector(system[3:, 7]) + (system[6, 7],)
        centre = along(along(along(shape.centre, x, u), y, v), z, shape.axis)
        axis = unit(along(along(shape.axis, to_u, u), to_v, v))
        last, shape = shape, guessed(shape.kind, centre, axis, shape.radius + wider, shape.second + more)
    _residuals(shape, xyz, slopes[0])
    sigma, share, gain = _assess(shape, slopes[0], floor, np.sqrt(band / 6), reach)
    place = shape.kind, shape.centre, shape.axis, shape.radius, shape.second
    return Shape(*place, sigma, share, gain, noise, max(noise, sigma) < NO_NOISE * reach)


@vectorised
def _residuals(shape: Shape, xyz: np.ndarray, out: np.ndarray) -> None:
    centre, axis, curve = vector(shape.centre), vector(shape.axis), section(shape)
    for p in range(len(out)):
        radial, height, _ = locate(centre, axis, (xyz[0, p], xyz[1, p], xyz[2, p]))
        out[p] = profile(curve, radial, height)[0]


@vectorised
def linearise(shape: Shape, u: Vector, v: Vector, xyz: np.ndarray, band: float, out: np.ndarray) -> Vector:
    """Fills in each point's weighted equation: three shifts, two tilts, the radius, the second, and its value.

    Returns the cost, the sum of the weights, and the sum of the weighted squared distances from the centre.
    """
    centre, axis, curve = vector(shape.centre), vector(shape.axis), section(shape)
    sphere, cone, torus = 1.0 * (shape.kind == SPHERE), 1.0 * (shape.kind == CONE), 1.0 * (shape.kind == TORUS)
    cost = weights = lever = 0.0
    for p in range(xyz.shape[1]):
        radial, height, outward = locate(centre, axis, (xyz[0, p], xyz[1, p], xyz[2, p]))
        residual, away, up = profile(curve, radial, height)
        weight = band / (band + residual * residual)
        cost, weights = cost + residual * residual * weight, weights + weight * weight
        lever += weight * weight * (radial * radial + height * height)
        turn, ou, ov = up * radial - away * height, dot(outward, u) * weight, dot(outward, v) * weight
        out[0, p], out[1, p], out[2, p], out[3, p], out[4, p] = (
            -away * ou,
            -away * ov,
            -up * weight,
            turn * ou,
            turn * ov,
        )
        out[5, p] = (sphere * (away - 1) - away) * weight
        out[6, p] = (cone * (turn - up * curve.radial) - torus) * weight
        out[7, p] = -residual * weight
    return cost, weights, lever


@vectorised
def normal_equations(rows: np.ndarray, system: np.ndarray) -> None:
    for i in range(8):
        for j in range(0, i + 1, 2):
            first = second = 0.0
            for p in range(rows.shape[1]):
                first, second = first + rows[i, p] * rows[j, p], second + rows[i, p] * rows[j + 1, p]
            system[i, j], system[j, i], system[i, j + 1], system[j + 1, i] = first, first, second, second


@vectorised
def _assess(shape: Shape, residuals: np.ndarray, floor: float, sigma: float, reach: float) -> Vector:
    """The sigma, the share and the gain."""
    count = 0.0
    for _ in range(2):
        squares, count, limit = 0.0, 0.0, 10 * max(sigma, floor) ** 2
        for p in range(len(residuals)):
            square = residuals[p] * residuals[p]
            squares, count = squares + (square if square <= limit else 0.0), count + (square <= limit)
        sigma = np.sqrt(squares / max(count - 1.5 * FREEDOM[shape.kind], 0.5))
    sigma, gain = max(sigma, floor), 0.0
    ceiling, steepness = np.log(2 * reach / sigma), 0.5 / sigma**2
    for p in range(len(residuals)):
        value = ceiling - steepness * residuals[p] * residuals[p]
        gain += value if value > 0 else 0.0
    sound = shape.kind in (PLANE, CONE) or (shape.radius > 0 and (shape.kind in (CYLINDER, SPHERE) or shape.second > 0))
    return sigma, sound * count / len(residuals), sound * gain / len(residuals)
