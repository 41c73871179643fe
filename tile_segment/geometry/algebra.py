"""Small linear algebra for kernels, where a call to LAPACK would cost more than the work."""

import numpy as np

from tile_segment.kernels import inline, subroutine

Vector = tuple[float, float, float]


@inline
def vector(row: np.ndarray | Vector, start: int = 0) -> Vector:
    return np.float64(row[start]), np.float64(row[start + 1]), np.float64(row[start + 2])


@inline
def put(row: np.ndarray, start: int, v: Vector) -> None:
    row[start], row[start + 1], row[start + 2] = v


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def along(a: Vector, t: float, b: Vector) -> Vector:
    """a + t b"""
    return a[0] + t * b[0], a[1] + t * b[1], a[2] + t * b[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(a: Vector, t: float) -> Vector:
    return a[0] * t, a[1] * t, a[2] * t


@inline
def length(a: Vector) -> float:
    return np.sqrt(dot(a, a))


@inline
def squared_distance(a: Vector, b: Vector) -> float:
    return dot(minus(a, b), minus(a, b))


@inline
def unit(a: Vector) -> Vector:
    return times(a, 1.0 / (length(a) + 1e-30))


@inline
def perpendiculars(axis: Vector) -> tuple[Vector, Vector]:
    u = unit(cross(axis, (1.0, 0.0, 0.0) if abs(axis[0]) < 0.7 else (0.0, 1.0, 0.0)))
    return u, cross(axis, u)


@inline
def accumulate(system: np.ndarray, row: tuple[float, ...], weight: float) -> None:
    """Add an equation, whose last entry is its right-hand side, to normal equations."""
    for i in range(len(row)):
        for j in range(len(row)):
            system[i, j] += weight * row[i] * row[j]


@subroutine
def eliminate(system: np.ndarray, unknowns: int) -> None:
    """Gauss-Jordan on positive semi-definite normal equations. Later columns then hold the solutions."""
    for i in range(unknowns):
        scale = 1.0 / (system[i, i] + 1e-18)
        for k in range(len(system)):
            system[i, k] *= scale
        for j in range(len(system)):
            factor = system[j, i] * (j != i)
            for k in range(len(system)):
                system[j, k] -= factor * system[i, k]


@subroutine
def principal_axes(matrix: np.ndarray) -> tuple[Vector, Vector]:
    """The eigenvectors of a symmetric 3x3 matrix with the least and the greatest eigenvalue, by Jacobi rotations."""
    axes = np.zeros((3, 3))
    axes[0, 0] = axes[1, 1] = axes[2, 2] = 1.0
    for turn in range(15):
        p, q = turn % 3, (turn + 1) % 3
        if abs(matrix[p, q]) <= 1e-14 * (abs(matrix[p, p]) + abs(matrix[q, q])):
            continue
        theta = (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
        tangent = np.copysign(1.0, theta) / (abs(theta) + np.sqrt(theta * theta + 1))
        c = 1 / np.sqrt(tangent * tangent + 1)
        s = tangent * c
        for k in range(3):
            matrix[k, p], matrix[k, q] = c * matrix[k, p] - s * matrix[k, q], s * matrix[k, p] + c * matrix[k, q]
        for k in range(3):
            matrix[p, k], matrix[q, k] = c * matrix[p, k] - s * matrix[q, k], s * matrix[p, k] + c * matrix[q, k]
            axes[p, k], axes[q, k] = c * axes[p, k] - s * axes[q, k], s * axes[p, k] + c * axes[q, k]
    least = most = 0
    for k in range(1, 3):
        least = k if matrix[k, k] < matrix[least, least] else least
        most = k if matrix[k, k] >= matrix[most, most] else most
    return vector(axes[least], 0), vector(axes[most], 0)
