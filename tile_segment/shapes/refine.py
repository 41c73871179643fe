"""Robust least squares for a shape of a given kind, and how well a shape explains a sample."""

import numpy as np

from tile_segment.geometry.algebra import along, copy, dot, eliminate, perpendiculars, put, unit, vector
from tile_segment.kernels import subroutine
from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE, TORUS
from tile_segment.shapes.surface import (
    AXIS,
    CENTRE,
    EXACT,
    GAIN,
    KIND,
    NOISE,
    RADIUS,
    REACH,
    SCATTER,
    SECOND,
    SHARE,
    SIGMA,
    distance,
    locate,
    profile,
)

FREEDOM = (0, 3, 5, 4, 6, 7, 0)  # the parameters of each primitive
BAND = 9.0  # the square of the distance at which a point's weight falls to a quarter, in variances
QUIETEST = 0.6  # of the noise: a closer fit is luck, or lies within one terrace
NO_NOISE = 0.004  # of the reach: points with less noise are exact, as samples of a CAD model are


@subroutine
def rms(shape: np.ndarray, sample: np.ndarray, cap: float) -> float:
    """Of the residuals, none counting for more than `cap`."""
    squares = 0.0
    for row in sample:
        squares += min(abs(distance(shape, vector(row, 0))[0]), cap) ** 2
    return np.sqrt(squares / len(sample))


@subroutine
def mean_of(sample: np.ndarray, column: int) -> float:
    total = 0.0
    for row in sample:
        total += row[column]
    return total / len(sample)


@subroutine
def refine(shape: np.ndarray, sample: np.ndarray, sigma: float, rounds: int) -> None:
    """Levenberg-Marquardt from the given shape, whose noise is thought to be `sigma`.

    The weights narrow with the residuals, so the shape locks on to the points that lie on it.
    """
    system, last = np.empty((8, 8)), shape.copy()
    flat, noise = system.reshape(64), mean_of(sample, NOISE)
    floor = QUIETEST * noise
    band, damping, last_cost = BAND * max(sigma, floor) ** 2, 1e-7, np.inf
    for _ in range(rounds):
        u, v = perpendiculars(vector(shape, AXIS))
        system.fill(0.0)
        weights = lever = cost = 0.0
        for row in sample:
            radial, height, outward = locate(shape, vector(row, 0))
            residual, away, up = profile(shape, radial, height)
            weight = band / (band + residual * residual)
            cost += residual * residual * weight
            turn, ou, ov = up * radial - away * height, dot(outward, u), dot(outward, v)
            first = -1.0 if shape[KIND] == SPHERE else -away
            second = (
                up * (radial - shape[RADIUS]) - away * height if shape[KIND] == CONE else -1.0 * (shape[KIND] == TORUS)
            )
            slopes = (-away * ou, -away * ov, -up, turn * ou, turn * ov, first, second, -residual)
            for i in range(8):  # a constant stride, unlike that of `accumulate`, lets this vectorise
                for j in range(8):
                    flat[8 * i + j] += weight * weight * slopes[i] * slopes[j]
            weights, lever = weights + weight * weight, lever + weight * weight * (radial * radial + height * height)
        if not cost <= last_cost:
            copy(last, shape)
            damping, last_cost = max(damping * 30, 1e-5), np.inf
            continue
        # A narrower band lowers the cost by itself, so only a step that is clearly bad is taken back.
        narrower = min(band, BAND * max(system[7, 7] / weights, 0.6 * floor * floor))
        if cost > 0.99 * last_cost and narrower > 0.9 * band and damping < 1e-5:
            break
        band, last_cost, damping = narrower, cost, max(damping * 0.2, 1e-9)
        for k in range(7):
            system[k, k] += damping * (lever if k == 3 or k == 4 or (k == 6 and shape[KIND] == CONE) else weights)
        eliminate(system, 7)
        copy(shape, last)
        axis = vector(shape, AXIS)
        put(
            shape,
            CENTRE,
            along(along(along(vector(shape, CENTRE), system[0, 7], u), system[1, 7], v), system[2, 7], axis),
        )
        put(shape, AXIS, unit(along(along(axis, system[3, 7], u), system[4, 7], v)))
        shape[RADIUS] += system[5, 7]
        shape[SECOND] += system[6, 7]
    assess(shape, sample, floor, np.sqrt(band / 6))
    shape[SCATTER], shape[EXACT] = noise, max(noise, shape[SIGMA]) < NO_NOISE * mean_of(sample, REACH)


@subroutine
def assess(shape: np.ndarray, sample: np.ndarray, floor: float, sigma: float) -> None:
    """Set SIGMA, SHARE and GAIN: the mean log-likelihood ratio of a point on this shape to a point on none."""
    freedom = FREEDOM[int(shape[KIND])]
    count = 0
    for _ in range(2):
        squares, count = 0.0, 0
        for row in sample:
            square = distance(shape, vector(row, 0))[0] ** 2
            if square <= 10 * max(sigma, floor) ** 2:
                squares, count = squares + square, count + 1
        sigma = np.sqrt(squares / max(count - 1.5 * freedom, 0.5))
    sigma, gain = max(sigma, floor), 0.0
    ceiling = np.log(2 * mean_of(sample, REACH) / sigma)
    for row in sample:
        value = ceiling - 0.5 * (distance(shape, vector(row, 0))[0] / sigma) ** 2
        gain += value if value > 0 else 0.0
    sound = shape[KIND] in (PLANE, CONE) or (
        shape[RADIUS] > 0 and (shape[KIND] in (CYLINDER, SPHERE) or shape[SECOND] > 0)
    )
    shape[SIGMA], shape[SHARE], shape[GAIN] = sigma, sound * count / len(sample), sound * gain / len(sample)
