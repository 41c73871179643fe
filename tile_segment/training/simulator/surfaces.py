"""Analytic surfaces: their parameters, their equality, and the nearest point on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE, TORUS

COINCIDENT = 1e-6


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(length(vectors), 1e-30)[..., None]


def surface(
    primitive: int,
    centre: ArrayLike = (0, 0, 0),
    axis: ArrayLike = (0, 0, 1),
    radius: float = 0,
    minor_radius: float = 0,
    half_angle: float = 0,
) -> np.ndarray:
    """One row of `Surfaces.rows`."""
    return np.array([primitive, *np.asarray(centre), *np.asarray(axis), radius, minor_radius, half_angle], float)


@dataclass(frozen=True)
class Surfaces:
    """A table of surfaces, in metres and radians. What does not apply to a primitive has no meaning."""

    rows: np.ndarray  # (k, 10)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray) -> "Surfaces":
        return Surfaces(self.rows[index])

    @property
    def primitive(self) -> np.ndarray:
        return self.rows[:, 0].astype(np.uint8)

    @property
    def centre(self) -> np.ndarray:
        """A point on the plane or the cylinder's axis, the centre of a sphere or torus, or a cone's apex."""
        return self.rows[:, 1:4]

    @property
    def axis(self) -> np.ndarray:
        """The unit normal or axis. A cone opens along it."""
        return self.rows[:, 4:7]

    @property
    def radius(self) -> np.ndarray:
        return self.rows[:, 7]

    @property
    def minor_radius(self) -> np.ndarray:
        return self.rows[:, 8]

    @property
    def half_angle(self) -> np.ndarray:
        return self.rows[:, 9]

    def moved(self, rotation: np.ndarray, shift: ArrayLike, scale: float = 1) -> "Surfaces":
        rows = self.rows.copy()
        rows[:, 1:4] = scale * self.centre @ rotation.T + shift
        rows[:, 4:7] = self.axis @ rotation.T
        rows[:, 7:9] *= scale
        return Surfaces(rows)

    def coincide(self, other: "Surfaces") -> np.ndarray:
        """Row by row, whether the two describe one analytic surface."""
        primitive, offset = self.primitive, other.centre - self.centre
        apart = np.select(
            [primitive == PLANE, primitive == CYLINDER],
            [abs(dot(offset, self.axis)), length(np.cross(offset, self.axis))],
            length(offset),
        )
        tilt = length(np.cross(self.axis, other.axis)) * (primitive != SPHERE)
        misfit = apart + tilt + abs(self.rows[:, 7:] - other.rows[:, 7:]).sum(1)
        return (primitive == other.primitive) & (primitive >= PLANE) & (primitive <= TORUS) & (misfit < COINCIDENT)

    def project(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest point to xyz[i] on surface i, and the normal there, of either sign."""
        normal, distance = self.axis.copy(), dot(xyz - self.centre, self.axis)
        primitives = self.primitive
        for primitive in (CYLINDER, SPHERE, CONE, TORUS):
            chosen = np.flatnonzero(primitives == primitive)
            some = self[chosen]
            offset = xyz[chosen] - some.centre
            radial = offset - distance[chosen, None] * some.axis
            if primitive == CONE:
                angle = some.half_angle[:, None]
                normal[chosen] = np.cos(angle) * unit(radial) - np.sin(angle) * some.axis
                distance[chosen] = dot(offset, normal[chosen])
                continue
            if primitive == TORUS:
                offset -= some.radius[:, None] * unit(radial)
            outward = radial if primitive == CYLINDER else offset
            normal[chosen] = unit(outward)
            distance[chosen] = length(outward) - (some.minor_radius if primitive == TORUS else some.radius)
        return xyz - distance[:, None] * normal, normal
