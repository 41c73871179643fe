"""First guesses of a shape, in closed form. `refine.py` takes them from there."""

import numpy as np

from tile_segment.geometry.algebra import (
    Vector,
    accumulate,
    along,
    cross,
    dot,
    eliminate,
    minus,
    perpendiculars,
    principal_axes,
    put,
    times,
    vector,
)
from tile_segment.kernels import subroutine
from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE
from tile_segment.shapes.surface import AXIS, CENTRE, KIND, NORMAL, RADIUS, SECOND, locate

AXES = 5


@subroutine
def spread_of(sample: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """The centroid, and the directions of least and of most extent."""
    middle, moments = (0.0, 0.0, 0.0), np.zeros((3, 3))
    for row in sample:
        middle = along(middle, 1.0 / len(sample), vector(row, 0))
    for row in sample:
        accumulate(moments, minus(vector(row, 0), middle), 1.0)
    thinnest, longest = principal_axes(moments)
    return middle, thinnest, longest


@subroutine
def guess_plane(sample: np.ndarray, shape: np.ndarray) -> None:
    middle, thinnest, _ = spread_of(sample)
    shape[KIND], shape[RADIUS], shape[SECOND] = PLANE, 0.0, 0.0
    put(shape, CENTRE, middle)
    put(shape, AXIS, thinnest)


@subroutine
def guess_axes(sample: np.ndarray) -> np.ndarray:
    """Likely axes, as a point and a direction. Those that ignore the normals serve narrow rings and thin pipes."""
    middle, thinnest, longest = spread_of(sample)
    normals, lines = np.zeros((3, 3)), np.zeros((6, 6))
    for row in sample:
        n = vector(row, NORMAL)
        accumulate(normals, n, 1.0)
        accumulate(lines, n + cross(minus(vector(row, 0), middle), n), 1.0)
    # Every normal of a surface of revolution meets its axis, which is linear in Pluecker coordinates.
    eliminate(lines, 3)
    direction, _ = principal_axes(lines[3:, 3:].copy())
    moment = (
        dot(vector(lines[0], 3), direction),
        dot(vector(lines[1], 3), direction),
        dot(vector(lines[2], 3), direction),
    )
    axes = np.empty((AXES, 6))
    put(axes[0], 0, along(middle, -1.0, cross(direction, moment)))
    put(axes[0], 3, direction)
    for k, other in enumerate((principal_axes(normals)[0], thinnest, longest, cross(thinnest, longest))):
        put(axes[k + 1], 0, _circle_centre(sample, middle, other))
        put(axes[k + 1], 3, other)
    return axes


@subroutine
def _circle_centre(sample: np.ndarray, middle: Vector, axis: Vector) -> Vector:
    """Of the sample as seen along the axis."""
    u, v = perpendiculars(axis)
    system = np.zeros((4, 4))
    for row in sample:
        offset = minus(vector(row, 0), middle)
        x, y = dot(offset, u), dot(offset, v)
        accumulate(system, (2 * x, 2 * y, 1.0, x * x + y * y), 1.0)
    eliminate(system, 3)
    return along(along(middle, system[0, 3], u), system[1, 3], v)


@subroutine
def guess_revolved(kind: int, sample: np.ndarray, axis: np.ndarray, shape: np.ndarray) -> None:
    """The curved shape about this axis whose profile, a line or a circle, suits the sample."""
    if kind == SPHERE:
        _guess_sphere(sample, shape)
        return
    shape[KIND], shape[SECOND] = kind, 0.0
    put(shape, CENTRE, vector(axis, 0))
    put(shape, AXIS, vector(axis, 3))
    system = np.zeros((4, 4))
    for row in sample:
        radial, height, _ = locate(vector(axis, 0), vector(axis, 3), vector(row, 0))
        accumulate(system, (1.0, radial, height, radial * radial + height * height), 1.0 / len(sample))
    radial, height = system[0, 1], system[0, 2]
    if kind == CONE:
        across, up = system[1, 1] - radial * radial, system[2, 2] - height * height
        shape[SECOND] = 0.5 * np.arctan2(2 * (system[1, 2] - radial * height), up - across)
    elif kind != CYLINDER:
        eliminate(system, 3)
        radial, height = 0.5 * system[1, 3], 0.5 * system[2, 3]
        shape[SECOND] = np.sqrt(abs(system[0, 3] + radial * radial + height * height))
    shape[RADIUS] = radial
    put(shape, CENTRE, along(vector(axis, 0), height, vector(axis, 3)))


@subroutine
def _guess_sphere(sample: np.ndarray, shape: np.ndarray) -> None:
    origin, system = vector(sample[0], 0), np.zeros((5, 5))
    for row in sample:
        p = minus(vector(row, 0), origin)
        accumulate(system, (p[0], p[1], p[2], 1.0, dot(p, p)), 1.0)
    eliminate(system, 4)
    centre = times((system[0, 4], system[1, 4], system[2, 4]), 0.5)
    shape[KIND], shape[RADIUS], shape[SECOND] = SPHERE, np.sqrt(abs(system[3, 4] + dot(centre, centre))), 0.0
    put(shape, CENTRE, along(origin, 1.0, centre))
    put(shape, AXIS, (0.0, 0.0, 1.0))
