"""What the object network takes: the patches and three coarser levels, each a graph of nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.algebra import Vector, dot, length, minus, times, vector
from tile_segment.geometry.morton import morton_key
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.kernels import inline, kernel
from tile_segment.objects.blobs import Blobs
from tile_segment.objects.patches import Patches
from tile_segment.primitives import CYLINDER, FREE_FORM, NONE, PLANE

SIZES = (1.0, 3.0, 8.0, 24.0)  # of the voxels at each level
NODE_WIDTH, PATCH_WIDTH, NODE_PAIR_WIDTH = 16, 24, 16
FARTHEST_NEIGHBOUR = 10  # voxels: no edge is longer
OWN_NODE = 6  # a surface with this area stays apart from others at the second level
TOUCHING = 9  # nearest patches
COLUMNS = (6, 24)  # the widths over which a patch's height is measured


@dataclass(frozen=True)
class Level:
    features: np.ndarray  # (m, NODE_WIDTH) float32
    neighbours: np.ndarray  # (m, 16) int32, nearest first; a node fills what it lacks with itself
    pairs: np.ndarray  # (m, 16, NODE_PAIR_WIDTH) float32
    parent: np.ndarray  # the node of each row of the level below; at the first level, each patch's surface
    share: np.ndarray  # float32: that row's part of the node's area


@dataclass(frozen=True)
class Graph:
    blobs: Blobs  # of the patches
    features: np.ndarray  # (m, PATCH_WIDTH) float32: each patch's place on its surface, and its height
    metres: np.ndarray  # (m,) the patch size, which is all that the network knows of metric size
    levels: list[Level]

    @property
    def surface(self) -> np.ndarray:
        """Numbered densely. A patch on no instance is a surface of its own."""
        return self.levels[0].parent

    def touching(self) -> np.ndarray:
        """An edge for each pair of touching patches, as its flat place among the first level's neighbours."""
        return _touching(self.levels[0].neighbours)

    def ends(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        neighbours = self.levels[0].neighbours
        return edges // neighbours.shape[1], neighbours.take(edges)


def make_graph(patches: Patches, metres: float | np.ndarray) -> Graph:
    blobs = Blobs.of(patches)
    surface = _numbers(np.where(patches.instance > 0, patches.instance, -1 - np.arange(len(patches))))
    surfaces = blobs.pooled(surface)
    levels = [_level(blobs, SIZES[0], surface, surface, blobs.shares(surface))]
    below, apart = blobs, np.where(surfaces.area[surface] > OWN_NODE, surface + 1, 0)
    for size in SIZES[1:]:
        parent = _numbers(_numbers(_voxels(below.xyz, size)).astype(np.int64) << 32 | apart)
        nodes = below.pooled(parent)
        owner = -1 - np.arange(len(nodes))
        owner[parent[apart > 0]] = apart[apart > 0]
        levels.append(_level(nodes, size, owner, parent, below.shares(parent)))
        below, apart = nodes, np.zeros(len(nodes), np.int64)
    metres = np.broadcast_to(metres, len(patches))
    return Graph(blobs, _patch_features(patches, blobs, surfaces, surface, metres), metres, levels)


def nearest(xyz: np.ndarray) -> np.ndarray:
    """The 16 nearest of each of these points, which come in any order."""
    xyz = xyz - xyz.min(axis=0)
    xyz /= max(1.0, xyz.max() / 60_000)
    keys = _voxels(xyz, 1.0)
    order = np.argsort(keys, kind="stable").astype(np.int32)
    found = np.empty((len(xyz), 16), np.int32)
    found[order] = order[find_neighbours(xyz[order].astype(np.float32), keys[order])]
    return found


def _numbers(keys: np.ndarray) -> np.ndarray:
    return np.unique(keys, return_inverse=True)[1].astype(np.int32)


def _voxels(xyz: np.ndarray, size: float) -> np.ndarray:
    return morton_key(*(np.floor(xyz / size).astype(np.int64) & 0x1FFFFF).T)


def _level(blobs: Blobs, size: float, surface: np.ndarray, parent: np.ndarray, share: np.ndarray) -> Level:
    xyz, spread = blobs.xyz / size, blobs.covariance / size**2
    neighbours = nearest(xyz)
    pairs = _pair_features(xyz, spread, blobs.normal, surface.astype(np.int64), neighbours)
    x, y, z = blobs.normal.T
    heading = [x * x - y * y, 2 * x * y, 2 * x * z, 2 * y * z]
    stretch = np.column_stack(
        [(spread[:, 0, 0] - spread[:, 1, 1]) / 2, spread[:, 0, 1], spread[:, 0, 2], spread[:, 1, 2]]
    )
    stretch *= 2 / (np.trace(spread, axis1=1, axis2=2)[:, None] + 0.01)
    features = np.column_stack([blobs.outline(size), *heading, stretch]).astype(np.float32)
    return Level(features, neighbours, pairs, parent, share)


def _patch_features(
    patches: Patches, blobs: Blobs, surfaces: Blobs, surface: np.ndarray, metres: np.ndarray
) -> np.ndarray:
    z, inward = blobs.xyz[:, 2], surfaces.xyz[surface] - blobs.xyz
    lengths = [*inward.T, np.hypot(*inward[:, :2].T), z - surfaces.bottom[surface]]
    for width in COLUMNS:
        lengths += [z - _lowest(blobs.xyz, z, width), -_lowest(blobs.xyz, -z, width) - z]
    columns = [
        np.arcsinh(np.column_stack(lengths) / 2) / 2,
        surfaces.outline(4)[surface],
        patches.primitive[:, None] == [NONE, PLANE, CYLINDER, FREE_FORM],
        np.log(np.minimum(patches.points, 12)) / 2,
        np.log(metres / 0.08) / 2,
        np.arcsinh(lengths[-2] * metres * 2),
    ]
    return np.column_stack(columns).astype(np.float32)


def _lowest(xyz: np.ndarray, z: np.ndarray, width: float) -> np.ndarray:
    """The least `z` in each point's column and the eight round it."""
    x, y = np.floor(xyz[:, :2] / width).astype(np.int64).T
    keys, column = np.unique((x << 32) + y, return_inverse=True)
    least = np.full(len(keys), np.inf)
    np.minimum.at(least, column, z)
    around = keys[:, None] + [(a << 32) + b for a in (-1, 0, 1) for b in (-1, 0, 1)]
    found = np.minimum(np.searchsorted(keys, around), len(keys) - 1)
    return np.where(keys[found] == around, least[found], np.inf).min(axis=1)[column]


@kernel
def _touching(neighbours: np.ndarray) -> np.ndarray:
    edges, count = np.empty(len(neighbours) * TOUCHING, np.int32), 0
    for i in range(len(neighbours)):
        for k in range(TOUCHING):
            j, listed = neighbours[i, k], False
            for back in range(TOUCHING * (j <= i)):
                listed |= neighbours[j, back] == i
            edges[count] = i * neighbours.shape[1] + k
            count += i != j and not listed
    return edges[:count]


@inline
def _reach(covariance: np.ndarray, way: Vector) -> float:
    """How far an evenly filled blob extends along a unit vector."""
    image = dot(vector(covariance[0], 0), way), dot(vector(covariance[1], 0), way), dot(vector(covariance[2], 0), way)
    return np.sqrt(max(3 * dot(image, way), 0.0))


@kernel
def _pair_features(
    xyz: np.ndarray, covariance: np.ndarray, normal: np.ndarray, surface: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """None depends on the sign of a normal. Edges that are too long are taken out of `neighbours`."""
    out = np.empty((len(xyz), neighbours.shape[1], NODE_PAIR_WIDTH), np.float32)
    for i in range(len(xyz)):
        for k in range(neighbours.shape[1]):
            if length(minus(vector(xyz[neighbours[i, k]], 0), vector(xyz[i], 0))) > FARTHEST_NEIGHBOUR:
                neighbours[i, k] = i
            j, row = neighbours[i, k], out[i, k]
            edge, own, other = minus(vector(xyz[j], 0), vector(xyz[i], 0)), vector(normal[i], 0), vector(normal[j], 0)
            apart = length(edge)
            way, shrink = times(edge, 1 / (apart + 1e-6)), 1 / (1 + apart / 6)
            gap = apart - _reach(covariance[i], way) - _reach(covariance[j], way)
            edge = times(edge, shrink)
            above, below = 2 * dot(own, edge), 2 * dot(other, edge)
            row[0], row[1], row[2], row[3] = edge[0], edge[1], edge[2], apart * shrink - 1
            row[4], row[5], row[6] = (
                np.sqrt(edge[0] ** 2 + edge[1] ** 2) - 1,
                2 * gap * shrink,
                surface[i] == surface[j],
            )
            row[7], row[8], row[9] = abs(dot(own, other)), np.sqrt(abs(above)), np.sqrt(abs(below))
            row[10], row[11], row[12], row[13] = own[0] * above, own[1] * above, own[2] * above, other[2] * below
            row[14], row[15] = 2 * dot(own, way) * dot(other, way) * dot(own, other), way[2]
    return out
