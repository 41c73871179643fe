"""The whole model: the instances' faces, welded where they meet and wound alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from tile_segment.meshing.charts import Charts
from tile_segment.meshing.faces import Faces
from tile_segment.meshing.rings import Rings
from tile_segment.meshing.tubes import Tube

WELD = 0.25  # of the tolerance: nearer vertices become one


@dataclass(frozen=True)
class Model:
    """In the local coordinates of its result. The mappings go by the instance's row, which is its id less one."""

    vertices: np.ndarray  # (v, 3) float64 metres
    triangles: np.ndarray  # (t, 3) int32, in the order of their instances
    instance: np.ndarray  # (t,) uint32 ids
    tolerance: float
    charts: Charts
    regions: Mapping[int, shapely.Geometry]  # of the planes, on their charts
    tubes: Mapping[int, Tube]  # of the cylinders and the tori

    def by_instance(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each instance's id, its own vertices, and its triangles over those."""
        ids, starts = np.unique(self.instance, return_index=True)
        for instance, triangles in zip(ids.tolist(), np.split(self.triangles, starts[1:]), strict=False):
            used, corners = np.unique(triangles, return_inverse=True)
            yield instance, self.vertices[used], corners.reshape(-1, 3)

    def outline(self, row: int) -> list[list[np.ndarray]]:
        """Each part of a plane as rings (n, 3), the outer first. A ring does not repeat its first corner."""
        parts: list[list[np.ndarray]] = []
        rings = Rings.of(self.regions[row])
        for ring, is_hole in zip(
            np.split(self.charts.lift(row, rings.rows), rings.starts[1:-1]), rings.is_hole, strict=True
        ):
            if not is_hole:
                parts.append([])
            parts[-1].append(ring)
        return parts


def weld(faces: Sequence[Faces], tolerance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vertices, the triangles and their instances."""
    faces = sorted(faces, key=lambda each: each.row)
    counts, firsts = [len(each.triangles) for each in faces], np.cumsum([0, *(len(each.vertices) for each in faces)])
    if not sum(counts):
        return np.empty((0, 3)), np.empty((0, 3), np.int32), np.empty(0, np.uint32)
    vertices, piece = np.concatenate([each.vertices for each in faces]), np.repeat(np.arange(len(faces)), counts)
    triangles = np.concatenate([each.triangles for each in faces]) + firsts[piece, None]
    group = groups_of(len(vertices), *cKDTree(vertices).query_pairs(WELD * tolerance, output_type="ndarray").T)
    vertices = np.column_stack([np.bincount(group, axis) for axis in vertices.T]) / np.bincount(group)[:, None]
    triangles = group[triangles]
    whole = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    used, triangles = np.unique(triangles[whole], return_inverse=True)
    vertices, triangles, piece = vertices[used], triangles.reshape(-1, 3).astype(np.int32), piece[whole]
    turned = _turned(vertices, triangles, piece, len(faces))[piece]
    triangles[turned] = triangles[turned, ::-1]
    return vertices, triangles, np.array([each.row + 1 for each in faces], np.uint32)[piece]


def groups_of(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The connected component of each node, given the two ends of each link."""
    return connected_components(coo_array((np.ones(len(one), bool), (one, other)), (count, count)), directed=False)[1]


def _turned(vertices: np.ndarray, triangles: np.ndarray, piece: np.ndarray, count: int) -> np.ndarray:
    """Which pieces to turn over, so that neighbours agree, a closed body faces outwards, and anything else faces up."""
    start, end = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    keys = np.minimum(start, end).astype(np.int64) << 32 | np.maximum(start, end)
    order = np.argsort(keys)
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    one, other = order[shared], order[shared + 1]
    # Node 2i is piece i as it is, and node 2i + 1 is piece i turned over. Sides that agree run opposite ways.
    a, b = 2 * piece[one // 3], 2 * piece[other // 3] + (start[one] == start[other])
    as_is, over = groups_of(2 * count, np.append(a, a + 1), np.append(b, b ^ 1)).reshape(-1, 2).T
    body, sign = np.minimum(as_is, over)[piece], np.sign(over - as_is)
    is_open = np.ones(len(keys), bool)
    is_open[one] = is_open[other] = False
    a, b, c = (vertices[corner] for corner in triangles.T)
    normal = np.cross(b - a, c - a) * sign[piece, None]
    volume, upward, gaps = (
        np.bincount(body, each, 2 * count)
        for each in ((normal * a).sum(1), normal[:, 2], is_open.reshape(-1, 3).sum(1))
    )
    return np.where(gaps == 0, volume, upward)[np.minimum(as_is, over)] * sign < 0
