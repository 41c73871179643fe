"""How a set of points spreads: its covariance, the sum of two, and the plane that fits it."""

import numpy as np

from tile_segment.geometry.algebra import Vector, along, cross, dot, minus, times, unit, vector
from tile_segment.kernels import inline

Covariance = tuple[float, float, float, float, float, float]  # xx, yy, zz, xy, xz, yz


@inline
def plus_outer(c: Covariance, weight: float, v: Vector) -> Covariance:
    """c + weight v vT"""
    x, y, z = times(v, weight)
    return c[0] + x * v[0], c[1] + y * v[1], c[2] + z * v[2], c[3] + x * v[1], c[4] + x * v[2], c[5] + y * v[2]


@inline
def plus(c: Covariance, weight: float, d: Covariance) -> Covariance:
    """c + weight d"""
    w = weight
    return c[0] + w * d[0], c[1] + w * d[1], c[2] + w * d[2], c[3] + w * d[3], c[4] + w * d[4], c[5] + w * d[5]


@inline
def variance_along(c: Covariance, v: Vector) -> float:
    x, y, z = v
    return max(c[0] * x * x + c[1] * y * y + c[2] * z * z + 2 * (c[3] * x * y + c[4] * x * z + c[5] * y * z), 0.0)


@inline
def centred(origin: Vector, count: float, first: Vector, second: Covariance) -> tuple[Vector, Covariance]:
    """The mean and the covariance, from sums of offsets from `origin` and of their products."""
    shift = times(first, 1 / count)
    return along(origin, 1.0, shift), plus_outer(plus((0.0,) * 6, 1 / count, second), -1.0, shift)


@inline
def spread_of_rows(xyz: np.ndarray, start: int, stop: int) -> tuple[Vector, Covariance]:
    origin, first, second = vector(xyz[start], 0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for row in range(np.uint64(start + 1), np.uint64(stop)):
        offset = minus(vector(xyz[row], 0), origin)
        first, second = along(first, 1.0, offset), plus_outer(second, 1.0, offset)
    return centred(origin, stop - start, first, second)


@inline
def flattest(c: Covariance) -> tuple[Vector, Vector]:
    """The three principal variances, least first, and the direction of the least."""
    xx, yy, zz, xy, xz, yz = c
    trace = xx + yy + zz
    minors = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
    determinant = dot((xx, xy, xz), cross((xy, yy, yz), (xz, yz, zz)))
    least = 0.0
    for _ in range(5):  # Newton's steps on the characteristic polynomial, which rise to its least root
        value, slope = (
            ((least - trace) * least + minors) * least - determinant,
            (3 * least - 2 * trace) * least + minors,
        )
        if not (value < 0 and slope > 1e-12 * trace * trace):
            break
        least -= value / slope
        if -value < 1e-3 * least * slope:
            break
    half = 0.5 * (trace - least)
    apart = np.sqrt(max(half * half - (minors - 2 * least * half), 0.0))
    a, b, d = (xx - least, xy, xz), (xy, yy - least, yz), (xz, yz, zz - least)
    normal = cross(a, b)
    for other in (cross(a, d), cross(b, d)):
        normal = other if dot(other, other) > dot(normal, normal) else normal
    normal = times(normal, 1 / (trace * trace + 1e-300))
    return (least, max(half - apart, least), half + apart), unit(normal)
