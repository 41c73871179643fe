"""Objects within one block: from its patches to pieces of objects, in the few numbers that stitching needs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tile_segment.geometry.union_find import label_count, renumber
from tile_segment.merge.pieces import Rim
from tile_segment.objects import grouping, network
from tile_segment.objects.boxes import Hulls, patch_hulls
from tile_segment.objects.graph import FARTHEST_NEIGHBOUR, make_graph
from tile_segment.objects.operations import CpuOperations, sum_rows
from tile_segment.objects.patches import Patches

BLOCK_PATCHES = 80_000  # in a block's core, unless one job has more
WIDEST_BLOCK = 60_000
HALO, HALO_PATCHES = 24, 60_000
CACHED_ROWS = 2048  # so many edges at a time stay in the processor's cache
CAUTIONS = (1.5, 1.5, 0.6)  # logits, for linking patches and for each round of grouping


@dataclass(frozen=True)
class Members:
    """A row for each surface that an object, or a piece of one, has points of."""

    owner: np.ndarray  # int64
    instance: np.ndarray  # int64; 0 is none
    points: np.ndarray  # int64

    def summed(self, new_owner: np.ndarray) -> "Members":
        keys, row = np.unique(new_owner.astype(np.int64)[self.owner] << 32 | self.instance, return_inverse=True)
        return Members(keys >> 32, keys & 0xFFFFFFFF, np.bincount(row, self.points).astype(np.int64))


@dataclass(frozen=True)
class ObjectPieces:
    """A row for the part of each object that lies in a block's core."""

    votes: np.ndarray  # (k, classes) float32: the area that speaks for each class
    hulls: Hulls
    members: Members
    rim: Rim  # patches, by their number in the scene


def split_blocks(counts: np.ndarray, boxes: np.ndarray) -> list[range]:
    """Runs of jobs, from their numbers of patches and their (2, 3) boxes. Jobs come in k-d order."""

    def split(jobs: range) -> list[range]:
        narrow = np.ptp(boxes[jobs], axis=(0, 1)).max() <= WIDEST_BLOCK
        first, second = jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]
        if not (counts[first].any() and counts[second].any()) or (counts[jobs].sum() <= BLOCK_PATCHES and narrow):
            return [jobs]
        return split(first) + split(second)

    return split(range(len(counts))) if len(counts) else []


def core_and_halo(xyz: np.ndarray, core: int) -> np.ndarray:
    """The first `core` rows, and those of the others that are near them."""
    distance = _distances(xyz[core:], xyz[:core], HALO)
    near = np.argsort(distance, kind="stable")[: min(HALO_PATCHES, np.isfinite(distance).sum())]
    return np.append(np.arange(core), core + np.sort(near))


def find_objects(
    patches: Patches, core: int, places: np.ndarray, metres: float, weights: Mapping[str, np.ndarray], classes: int
) -> tuple[np.ndarray, ObjectPieces]:
    """The piece of each patch in the core, and the pieces. The first `core` patches are the core, the rest its halo."""
    ops, graph = CpuOperations(weights), make_graph(patches, metres)
    said = network.predict(ops, graph)
    edges = graph.touching()
    parts = np.array_split(edges, 1 + len(edges) // CACHED_ROWS)
    contacts = *graph.ends(edges), np.concatenate([network.score_contacts(ops, graph, said, part) for part in parts])
    objects = grouping.grow_fragments(ops, graph, said, classes, contacts, CAUTIONS)
    found = objects.of_patch

    present = np.bincount(found[:core], minlength=label_count(found)) > 0
    piece = renumber(present)[found]
    own = piece[:core]
    votes = sum_rows(objects.classes[found[:core]], own, graph.blobs.area[:core], label_count(own))
    members = Members(np.arange(core), patches.instance[:core], patches.points[:core]).summed(own)
    inner, outer = patches.xyz[:core], patches.xyz[core:]
    on_rim = np.isfinite(
        np.append(_distances(inner, outer, FARTHEST_NEIGHBOUR), _distances(outer, inner, FARTHEST_NEIGHBOUR))
    )
    rim = np.flatnonzero(on_rim & (piece >= 0))
    hulls = patch_hulls(patches, np.where(np.arange(len(piece)) < core, piece, np.int32(-1)))
    return own, ObjectPieces(votes, hulls, members, Rim(places[rim], piece[rim], rim < core))


def _distances(points: np.ndarray, targets: np.ndarray, limit: float) -> np.ndarray:
    """To the nearest target; infinite beyond the limit."""
    return KDTree(targets, balanced_tree=False, compact_nodes=False).query(points, distance_upper_bound=limit)[0]
