"""A shape, and the distance to it.

All five primitives are surfaces of revolution, so one function of the distance from the axis and the height along it
describes them all. A shape is a row of float64, in metres.
"""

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
def locate(shape: np.ndarray, point: Vector) -> tuple[float, float, Vector]:
    """The point's distance from the axis, its height along it, and the unit vector away from it."""
    offset, axis = minus(point, vector(shape, CENTRE)), vector(shape, AXIS)
    height = dot(offset, axis)
    outward = along(offset, -height, axis)
    radial = length(outward) + 1e-12
    return radial, height, times(outward, 1.0 / radial)


@inline
def profile(shape: np.ndarray, radial: float, height: float) -> tuple[float, float, float]:
    """The signed distance to the surface, and its slopes away from the axis and along it."""
    kind = shape[KIND]
    if kind == PLANE:
        return height, 0.0, 1.0
    if kind == CYLINDER:
        return radial - shape[RADIUS], 1.0, 0.0
    if kind == CONE:
        cosine, sine = np.cos(shape[SECOND]), np.sin(shape[SECOND])
        return (radial - shape[RADIUS]) * cosine - height * sine, cosine, -sine
    across, radius = (radial, shape[RADIUS]) if kind == SPHERE else (radial - shape[RADIUS], shape[SECOND])
    reach = np.sqrt(across * across + height * height) + 1e-12
    return reach - radius, across / reach, height / reach


@inline
def distance(shape: np.ndarray, point: Vector) -> tuple[float, Vector]:
    """The signed distance to the surface, and the unit normal there."""
    axis = vector(shape, AXIS)
    if shape[KIND] == PLANE:
        return dot(minus(point, vector(shape, CENTRE)), axis), axis
    radial, height, outward = locate(shape, point)
    residual, away, up = profile(shape, radial, height)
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
