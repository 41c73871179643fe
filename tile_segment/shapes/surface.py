"""A shape, and the distance to it.

All five primitives are surfaces of revolution, so one function of the distance from the axis and the height along it
describes them all. A shape is a row of float64, in metres.
"""

from typing import NamedTuple

import numpy as np

from tile_segment.geometry.algebra import Vector, along, dot, length, minus, put, times, vector
from tile_segment.kernels import inline, kernel
from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE, TORUS

# Columns of a shape. A cone's RADIUS is the one at its CENTRE, and its SECOND is the half angle, in radians.
# A torus's SECOND is its minor radius. SIGMA is the rms distance of the inliers, and SHARE their share of the sample.
# SCATTER is the noise of the scan there, and EXACT says that it has none.
KIND, CENTRE, AXIS, RADIUS, SECOND, SIGMA, SHARE, GAIN, SCATTER, EXACT = 0, 1, 4, 7, 8, 9, 10, 11, 12, 13
SHAPE_WIDTH = 14

# Columns of a sample, which is what shapes are fitted to: a position, then what the networks say of its cell.
NORMAL, ROUGHNESS, REACH, VOTE, NOISE, UNEVENNESS = 3, 6, 7, 8, 9, 10
SAMPLE_WIDTH = 11


@inline
def is_fitted(shape: np.ndarray) -> bool:
    return PLANE <= shape[KIND] <= TORUS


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
def section(shape: np.ndarray) -> Section:
    kind = shape[KIND]
    if kind == CONE:
        return Section(False, shape[RADIUS], 0.0, np.cos(shape[SECOND]), -np.sin(shape[SECOND]))
    if kind == SPHERE:
        return Section(True, 0.0, shape[RADIUS], 0.0, 0.0)
    return Section(kind == TORUS, shape[RADIUS], shape[SECOND], 1.0 * (kind == CYLINDER), 1.0 * (kind == PLANE))


@inline
def profile(curve: Section, radial: float, height: float) -> tuple[float, float, float]:
    """The signed distance to the surface, and its slopes away from the axis and along it."""
    across = radial - curve.radial
    if not curve.is_circle:
        return across * curve.away + height * curve.up, curve.away, curve.up
    reach = np.sqrt(across * across + height * height) + 1e-12
    return reach - curve.radius, across * (1 / reach), height * (1 / reach)


@inline
def distance(shape: np.ndarray, point: Vector) -> tuple[float, Vector]:
    """The signed distance to the surface, and the unit normal there."""
    axis = vector(shape, AXIS)
    if shape[KIND] == PLANE:
        return dot(minus(point, vector(shape, CENTRE)), axis), axis
    radial, height, outward = locate(vector(shape, CENTRE), axis, point)
    residual, away, up = profile(section(shape), radial, height)
    return residual, along(times(outward, away), up, axis)


def project(shapes: np.ndarray, instance: np.ndarray, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's signed distance to the shape of its instance (from 1), and the normal. NaN where there is none."""
    residual, normal = np.full(len(xyz), np.nan, np.float32), np.full((len(xyz), 3), np.nan, np.float32)
    _project(np.array(shapes, np.float64), instance.astype(np.int64) - 1, np.array(xyz, np.float64), residual, normal)
    return residual, normal


@kernel
def _project(shapes: np.ndarray, rows: np.ndarray, xyz: np.ndarray, residual: np.ndarray, normal: np.ndarray) -> None:
    for i in range(len(xyz)):
        if rows[i] >= 0 and is_fitted(shapes[rows[i]]):
            residual[i], direction = distance(shapes[rows[i]], vector(xyz[i], 0))
            put(normal[i], 0, direction)
