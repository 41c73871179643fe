"""A finished scene: one mesh, its instances and objects, and the rays and samples that land on it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.training.simulator.rays import first_hits, make_target
from tile_segment.training.simulator.solids import Solid, weld
from tile_segment.training.simulator.surfaces import Surfaces, dot, length, unit

WELDED = 2e-6
MAX_FACES_AT_VERTEX = 8


@dataclass(frozen=True)
class Hits:
    """Points on a stage's triangles."""

    xyz: np.ndarray  # (n, 3)
    triangle: np.ndarray  # (n,)
    ray: np.ndarray  # (n, 3) from the sensor to the point; the normal, where there is no sensor
    station: np.ndarray  # (n,) the tripod position, pass or strip

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, index: np.ndarray) -> "Hits":
        return Hits(self.xyz[index], self.triangle[index], self.ray[index], self.station[index])

    @staticmethod
    def join(parts: list["Hits"]) -> "Hits":
        return Hits(*(np.concatenate([getattr(part, name) for part in parts]) for name in Hits.__annotations__))


def find_instances(solid: Solid) -> tuple[np.ndarray, Surfaces]:
    """Each triangle's instance, and each instance's surface. Triangles that touch on one surface are one instance."""
    vertex = weld(solid.vertices, WELDED)[1][solid.triangles]
    corners, node = np.unique(vertex * len(solid.surfaces) + solid.face[:, None], return_inverse=True)
    node = node.reshape(-1, 3)
    vertex, face = np.divmod(corners, len(solid.surfaces))
    links = [node[:, :2], node[:, 1:]]
    for step in range(1, MAX_FACES_AT_VERTEX):
        first = np.flatnonzero(vertex[step:] == vertex[:-step])
        first = first[solid.surfaces[face[first]].coincide(solid.surfaces[face[first + step]])]
        links.append(np.column_stack([first, first + step]))
    a, b = np.concatenate(links).T
    group = connected_components(coo_array((np.ones(len(a), bool), (a, b)), (len(corners),) * 2), directed=False)[1]
    leaf = solid.surfaces.primitive[solid.face] == NONE
    # The leaves of one crown share a row, which holds their size.
    key = np.where(leaf, -1 - solid.face, group[node[:, 0]])
    _, first, instance = np.unique(key, return_index=True, return_inverse=True)
    return instance, solid.surfaces[solid.face[first]]


class Stage:
    def __init__(self, solid: Solid) -> None:
        self.solid = solid
        self.instance, self.surfaces = find_instances(solid)
        self.primitive = self.surfaces.primitive[self.instance]
        self.object_class = solid.tags[solid.face, 0]
        self.object = np.unique(solid.tags @ [1, 256], return_inverse=True)[1][solid.face]
        self.area_normals = solid.area_normals()
        self.normals = unit(self.area_normals)
        self._target = make_target(solid.vertices, solid.triangles)

    def cast(
        self,
        origins: np.ndarray,
        directions: np.ndarray,
        station: int | np.ndarray = 0,
        reach: float = np.inf,
        from_inside: bool = False,
    ) -> Hits:
        """The first hit of each unit ray, leaving out misses and, by default, rays that start inside a solid."""
        origins = np.broadcast_to(origins, directions.shape)
        met, ranges = first_hits(
            self._target, np.array(origins, float, order="C"), np.array(directions, float, order="C")
        )
        hit = np.flatnonzero(ranges < reach)
        triangle, ray = met[hit], directions[hit] * ranges[hit, None]
        hits = Hits(origins[hit] + ray, triangle, ray, np.broadcast_to(station, len(directions))[hit])
        seen = (dot(ray, self.normals[triangle]) < 0) | (self.primitive[triangle] == NONE)
        return hits if from_inside or seen.all() else hits[seen]

    def sample(self, rng: np.random.Generator, count: int) -> Hits:
        """Uniform by area, hidden faces included."""
        xyz, triangle = self.solid.sample(rng, count)
        return Hits(xyz, triangle, self.normals[triangle], np.zeros(count, int))

    def exact(self, hits: Hits) -> tuple[np.ndarray, np.ndarray]:
        """The hits moved from their facets to the true surfaces, and the outward normals there."""
        xyz, normal = self.surfaces[self.instance[hits.triangle]].project(hits.xyz)
        facet, primitive = self.normals[hits.triangle], self.primitive[hits.triangle]
        normal *= np.where(dot(normal, facet) < 0, -1, 1)[:, None]
        leaf, free = primitive == NONE, primitive == FREE_FORM
        xyz[leaf], normal[leaf] = hits.xyz[leaf], facet[leaf]
        if free.any():
            xyz[free], normal[free] = self._smooth(hits[free])
        return xyz, normal

    def _smooth(self, hits: Hits) -> tuple[np.ndarray, np.ndarray]:
        """Phong tessellation, which hides the facets of a free-form mesh."""
        free = self.primitive == FREE_FORM
        vertex_normals = np.zeros_like(self.solid.vertices)
        np.add.at(vertex_normals, self.solid.triangles[free], self.area_normals[free, None])
        corners = self.solid.triangles[hits.triangle]
        normals, spokes = unit(vertex_normals)[corners], self.solid.vertices[corners] - hits.xyz[:, None]
        weights = length(np.cross(spokes[:, [1, 2, 0]], spokes[:, [2, 0, 1]]))
        weights /= weights.sum(1, keepdims=True)
        bulge = np.einsum("nk,nki->ni", weights * dot(spokes, normals), normals) / 2
        return hits.xyz + bulge, unit(np.einsum("nk,nki->ni", weights, normals))
