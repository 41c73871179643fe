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
    times,
    vector,
)
from tile_segment.kernels import subroutine
from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE
from tile_segment.shapes.samples import spread_of
from tile_segment.shapes.surface import Shape, guessed, locate

Axis = tuple[Vector, Vector]  # a point and a direction


@subroutine
def guess_plane(sample: np.ndarray) -> Shape:
    spread = spread_of(sample)
    return guessed(PLANE, spread.middle, spread.thinnest, 0.0, 0.0)


@subroutine
def guess_axes(sample: np.ndarray) -> tuple[Axis, ...]:
    """Likely axes. Those that ignore the normals serve narrow rings and thin pipes."""
    middle, thinnest, longest = spread_of(sample)
    normals, lines = np.zeros((3, 3)), np.zeros((6, 6))
    for row in sample:
        n = vector(row.normal)
        accumulate(normals, n, 1.0)
        accumulate(lines, n + cross(minus(vector(row.xyz), middle), n), 1.0)
    # Every normal of a surface of revolution meets its axis, which is linear in Pluecker coordinates.
    eliminate(lines, 3)
    direction, _ = principal_axes(lines[3:, 3:].copy())
    moment = (
        dot(vector(lines[0], 3), direction),
        dot(vector(lines[1], 3), direction),
        dot(vector(lines[2], 3), direction),
    )
    across, steadiest = cross(thinnest, longest), principal_axes(normals)[0]
    return (
        (along(middle, -1.0, cross(direction, moment)), direction),
        (circle_centre(sample, middle, steadiest), steadiest),
        (circle_centre(sample, middle, thinnest), thinnest),
        (circle_centre(sample, middle, longest), longest),
        (circle_centre(sample, middle, across), across),
    )


@subroutine
def circle_centre(sample: np.ndarray, middle: Vector, axis: Vector) -> Vector:
    """Of the sample as seen along the axis."""
    u, v = perpendiculars(axis)
    system = np.zeros((4, 4))
    for row in sample:
        offset = minus(vector(row.xyz), middle)
        x, y = dot(offset, u), dot(offset, v)
        accumulate(system, (2 * x, 2 * y, 1.0, x * x + y * y), 1.0)
    eliminate(system, 3)
    return along(along(middle, system[0, 3], u), system[1, 3], v)


@subroutine
def guess_revolved(kind: int, sample: np.ndarray, place: Vector, axis: Vector) -> Shape:
    """The curved shape about this axis whose profile, a line or a circle, suits the sample."""
    if kind == SPHERE:
        return _guess_sphere(sample)
    system, second = np.zeros((4, 4)), 0.0
    for row in sample:
        radial, height, _ = locate(place, axis, vector(row.xyz))
        accumulate(system, (1.0, radial, height, radial * radial + height * height), 1.0 / len(sample))
    radial, height = system[0, 1], system[0, 2]
    if kind == CONE:
        across, up = system[1, 1] - radial * radial, system[2, 2] - height * height
        second = 0.5 * np.arctan2(2 * (system[1, 2] - radial * height), up - across)
    elif kind != CYLINDER:
        eliminate(system, 3)
        radial, height = 0.5 * system[1, 3], 0.5 * system[2, 3]
        second = np.sqrt(abs(system[0, 3] + radial * radial + height * height))
    return guessed(kind, along(place, height, axis), axis, radial, second)


@subroutine
def _guess_sphere(sample: np.ndarray) -> Shape:
    origin, system = vector(sample[0].xyz), np.zeros((5, 5))
    for row in sample:
        p = minus(vector(row.xyz), origin)
        accumulate(system, (p[0], p[1], p[2], 1.0, dot(p, p)), 1.0)
    eliminate(system, 4)
    centre = times((system[0, 4], system[1, 4], system[2, 4]), 0.5)
    radius = np.sqrt(abs(system[3, 4] + dot(centre, centre)))
    return guessed(SPHERE, along(origin, 1.0, centre), (0.0, 0.0, 1.0), radius, 0.0)
