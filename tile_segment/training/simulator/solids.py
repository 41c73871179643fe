"""Triangle meshes whose triangles remember their analytic surface and their object, and booleans between them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from manifold3d import Manifold, Mesh64, OpType
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from tile_segment.objects.classes import NONE
from tile_segment.training.simulator.surfaces import Surfaces, length, unit

IDENTITY = np.eye(3)
SNAP = 2.0**30


@dataclass(frozen=True)
class Solid:
    vertices: np.ndarray  # (v, 3)
    triangles: np.ndarray  # (t, 3), anticlockwise from outside
    face: np.ndarray  # (t,) rows of `surfaces`
    surfaces: Surfaces
    # (k, 2), the class and the owner of each row of `surfaces`; faces that agree in both are one object.
    # Owners from 0 up are renumbered when solids are joined, so that copies differ. Negative ones are not.
    tags: np.ndarray

    @staticmethod
    def untagged(vertices: np.ndarray, triangles: np.ndarray, face: np.ndarray, surfaces: Surfaces) -> "Solid":
        return Solid(vertices, triangles, face, surfaces, np.full((len(surfaces), 2), (NONE, 0)))

    @property
    def size(self) -> np.ndarray:
        return np.ptp(self.vertices, axis=0)

    def tagged(self, object_class: int) -> "Solid":
        """The faces that have no object yet become one."""
        return self._claimed(object_class, int((self.tags[:, 0] == NONE).argmax()), True)

    def part_of(self, object_class: int, number: int = 0, faces: np.ndarray | bool = True) -> "Solid":
        """Those of `faces` that have no object yet join the scene's one object of this class and number."""
        return self._claimed(object_class, -1 - number, faces)

    def _claimed(self, object_class: int, owner: int, faces: np.ndarray | bool) -> "Solid":
        free = (self.tags[:, 0] == NONE) & faces
        return replace(self, tags=np.where(free[:, None], (object_class, owner), self.tags))

    def moved(self, rotation: np.ndarray = IDENTITY, shift: ArrayLike = 0, scale: float = 1) -> "Solid":
        vertices = scale * self.vertices @ rotation.T + shift
        return Solid(vertices, self.triangles, self.face, self.surfaces.moved(rotation, shift, scale), self.tags)

    def at(self, x: float = 0, y: float = 0, z: float = 0) -> "Solid":
        return self.moved(shift=np.array([x, y, z]))

    def turned(self, degrees: float, axis: str = "z") -> "Solid":
        return self.moved(_rotation(degrees, axis))

    def along(self, direction: ArrayLike, origin: ArrayLike = 0) -> "Solid":
        """Turn z to `direction`, keeping x level, and move to `origin`."""
        return self.moved(frame(direction), origin)

    def standing(self) -> "Solid":
        """Moved to stand on the origin."""
        return self.moved(shift=-self.vertices.min(0) - self.size * [0.5, 0.5, 0])

    def facing(self, direction: ArrayLike, cosine: float = 0.99) -> np.ndarray:
        """Which faces have a triangle that looks in this direction."""
        return np.bincount(self.face, unit(self.area_normals()) @ direction > cosine, len(self.surfaces)) > 0

    def sample(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points that are uniform by area, and their triangles."""
        area = length(self.area_normals())
        triangle = rng.choice(len(area), count, p=area / area.sum())
        weights = rng.dirichlet(np.ones(3), count)
        return np.einsum("nk,nki->ni", weights, self.vertices[self.triangles[triangle]]), triangle

    def area_normals(self) -> np.ndarray:
        """Each triangle's outward normal, as long as twice its area."""
        a, b, c = self.vertices[self.triangles.T]
        return np.cross(b - a, c - a)

    def __sub__(self, other: "Solid") -> "Solid":
        return _boolean([self, other], OpType.Subtract)

    def __and__(self, other: "Solid") -> "Solid":
        return _boolean([self, other], OpType.Intersect)


@lru_cache(maxsize=64)
def _rotation(degrees: float, axis: str) -> np.ndarray:
    return Rotation.from_euler(axis, degrees, degrees=True).as_matrix()


def frame(direction: ArrayLike) -> np.ndarray:
    """The rotation that takes z to `direction` and keeps x level."""
    z = unit(np.asarray(direction, float))
    x = unit(np.array([-z[1], z[0], 0])) if abs(z[2]) < 1 - 1e-12 else IDENTITY[0]
    return np.array([x, [-z[2] * x[1], z[2] * x[0], z[0] * x[1] - z[1] * x[0]], z]).T


def union(*solids: Solid) -> Solid:
    return _boolean(list(solids), OpType.Add)


def cut(solid: Solid, tools: Iterable[Solid]) -> Solid:
    return _boolean([solid, *tools], OpType.Subtract)


def gather(solids: list[Solid]) -> Solid:
    """One mesh, with no boolean: for solids that do not meet, or whose meeting changes no instance."""
    first_vertex = np.cumsum([0] + [len(solid.vertices) for solid in solids])
    first_face = np.cumsum([0] + [len(solid.surfaces) for solid in solids])
    return Solid(
        np.concatenate([solid.vertices for solid in solids]),
        np.concatenate([solid.triangles + first for solid, first in zip(solids, first_vertex, strict=False)]),
        np.concatenate([solid.face + first for solid, first in zip(solids, first_face, strict=False)]),
        *_faces(solids),
    )


def _faces(solids: list[Solid]) -> tuple[Surfaces, np.ndarray]:
    """The surfaces and the tags of all."""
    counts = [len(solid.surfaces) for solid in solids]
    tags = np.concatenate([solid.tags for solid in solids])
    tags[:, 1] += np.repeat(np.cumsum(counts) - counts, counts) * (tags[:, 1] >= 0)
    return Surfaces(np.concatenate([solid.surfaces.rows for solid in solids])), tags


def weld(vertices: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """One vertex for each cube of side `tolerance` that holds any, and each vertex's place among those."""
    cube = np.floor(vertices / tolerance + 0.37).astype(np.int64)
    key = cube @ np.array([1, 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    return first, inverse


def _boolean(solids: list[Solid], operation: OpType) -> Solid:
    operands, first_face = [], 0
    for solid in solids:
        # Snapping makes faces that touch up to rounding error touch exactly.
        vertices = np.ascontiguousarray(np.round(solid.vertices * SNAP) / SNAP)
        triangles = np.ascontiguousarray(solid.triangles, np.uint64)
        operands.append(Manifold(Mesh64(vertices, triangles, face_id=(solid.face + first_face).astype(np.uint64))))
        first_face += len(solid.surfaces)
    mesh = Manifold.batch_boolean(operands, operation).to_mesh64()
    vertex = np.arange(len(mesh.vert_properties))
    vertex[mesh.merge_from_vert] = mesh.merge_to_vert
    return Solid(np.array(mesh.vert_properties), vertex[mesh.tri_verts], mesh.face_id.astype(np.int64), *_faces(solids))
