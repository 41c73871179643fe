"""A shape, and the distance to it.

All five primitives are surfaces of revolution, so one function of the distance from the axis and the height along it
describes them all. Lengths are in metres.
"""

from typing import Any, NamedTuple

import numpy as np

from tile_segment.geometry.algebra import Vector, along, dot, length, minus, put, times, vector
from tile_segment.kernels import inline, kernel
from tile_segment.primitives import CONE, CYLINDER, FREE_FORM, PLANE, SPHERE, TORUS


class Shape(NamedTuple):
    """As kernels work with it. Arrays hold shapes as records of SHAPE, which the functions here take too."""

    kind: Any  # an int64, whatever it was made from, so that all shapes have one type
    centre: Vector
    axis: Vector
    radius: float  # a cone's is the one at its centre
    second: float  # a cone's half angle, in radians; a torus's minor radius
    sigma: float  # the rms distance of the inliers
    share: float  # the inliers' share of the sample
    gain: float  # the mean log-likelihood ratio of a point on this shape to a point on none
    noise: float  # of the scan there
    exact: bool  # whether it has none


_SCALARS = [(name, "f8") for name in ("radius", "second", "sigma", "share", "gain", "noise")]
SHAPE = np.dtype([("centre", "f8", 3), ("axis", "f8", 3), *_SCALARS, ("kind", "i4"), ("exact", "i4")])


@inline
def guessed(kind: int, centre: Vector, axis: Vector, radius: float, second: float) -> Shape:
    return Shape(np.int64(kind), centre, axis, radius, second, 0.0, 0.0, 0.0, 0.0, False)


@inline
def free_form(sigma: float, noise: float, exact: bool) -> Shape:
    return Shape(np.int64(FREE_FORM), (0.0, 0.0, 0.0), (0.0, 0.0, 1.0), 0.0, 0.0, sigma, 1.0, 0.0, noise, exact)


@inline
def read_shape(row: Any) -> Shape:
    place = np.int64(row.kind), vector(row.centre), vector(row.axis), row.radius, row.second
    return Shape(*place, row.sigma, row.share, row.gain, row.noise, row.exact != 0)


@inline
def write_shape(row: Any, shape: Shape) -> None:
    put(row.centre, 0, shape.centre)
    put(row.axis, 0, shape.axis)
    row.kind, row.radius, row.second, row.sigma = shape.kind, shape.radius, shape.second, shape.sigma
    row.share, row.gain, row.noise, row.exact = shape.share, shape.gain, shape.noise, shape.exact


@inline
def is_fitted(shape: Shape) -> bool:
    return PLANE <= shape.kind <= TORUS


@inline
def locate(centre: Vector, axis: Vector, point: Vector) -> tuple[float, float, Vector]:
    """The point's distance from the axis, its height along it, and the unit vector away from it."""
    offset = minus(point, centre)
    height = dot(offset, axis)
    outward = along(offset, -height, axis)
    radial = length(outward) + 1e-12
    return radial, height, times(outward, 1.0 / radial)


class Section(NamedTuple):
    """The curve that is turned about the axis: a circle, or a line."""

    is_circle: bool
    radial: float  # of the circle's centre, or of the line at height 0
    radius: float  # of the circle
    away: float  # the line's normal
    up: float


@inline
def section(shape: Shape) -> Section:
    kind = shape.kind
    if kind == CONE:
        return Section(False, shape.radius, 0.0, np.cos(shape.second), -np.sin(shape.second))
    if kind == SPHERE:
        return Section(True, 0.0, shape.radius, 0.0, 0.0)
    return Section(kind == TORUS, shape.radius, shape.second, 1.0 * (kind == CYLINDER), 1.0 * (kind == PLANE))


@inline
def profile(curve: Section, radial: float, height: float) -> tuple[float, float, float]:
    """The signed distance to the surface, and its slopes away from the axis and along it."""
    across = radial - curve.radial
    if not curve.is_circle:
        return across * curve.away + height * curve.up, curve.away, curve.up
    reach = np.sqrt(across * across + height * height) + 1e-12
    return reach - curve.radius, across * (1 / reach), height * (1 / reach)


@inline
def distance(shape: Shape, point: Vector) -> tuple[float, Vector]:
    """The signed distance to the surface, and the unit normal there."""
    axis = vector(shape.axis)
    if shape.kind == PLANE:
        return dot(minus(point, vector(shape.centre)), axis), axis
    radial, height, outward = locate(vector(shape.centre), axis, point)
    residual, away, up = profile(section(shape), radial, height)
    return residual, along(times(outward, away), up, axis)


def project(shapes: np.ndarray, instance: np.ndarray, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's signed distance to the shape of its instance (from 1), and the normal. NaN where there is none."""
    residual, normal = np.full(len(xyz), np.nan, np.float32), np.full((len(xyz), 3), np.nan, np.float32)
    _project(np.array(shapes), instance.astype(np.int64) - 1, np.array(xyz, np.float64, order="C"), residual, normal)
    return residual, normal


@kernel
def _project(shapes: np.ndarray, rows: np.ndarray, xyz: np.ndarray, residual: np.ndarray, normal: np.ndarray) -> None:
    for i in range(len(xyz)):
        if rows[i] >= 0 and is_fitted(shapes[rows[i]]):
            residual[i], direction = distance(shapes[rows[i]], vector(xyz[i], 0))
            put(normal[i], 0, direction)
