"""One set of objects for the scene. Pieces that two blocks gave the same patches are one object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tile_segment.geometry.arrays import concatenate
from tile_segment.geometry.union_find import components, label_count, relabel, renumber
from tile_segment.merge.scene.seams import seam_links
from tile_segment.objects.block import Members, ObjectPieces
from tile_segment.objects.boxes import Boxes, fit_boxes
from tile_segment.objects.operations import sum_rows

MEMBER = 0.1  # a surface belongs to an object if they share this part of the points of either


@dataclass(frozen=True)
class ObjectTable:
    """A row for each object, in patch sizes on the scene's lattice."""

    object_class: np.ndarray  # uint8
    points: np.ndarray  # int64
    boxes: Boxes
    members: Members  # in order of their owners, which are rows of this table


@dataclass(frozen=True)
class Objects:
    of_piece: np.ndarray  # uint32, for the pieces of all blocks in order: the object, from 1; 0 is none
    table: ObjectTable


def stitch_objects(blocks: Sequence[ObjectPieces], classes: Sequence[int], min_points: int, instances: int) -> Objects:
    """`classes` has the value of each class that pieces vote for. Surfaces past the `instances` are clutter."""
    if not blocks:
        none, boxes = np.zeros(0, np.int64), Boxes(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))
        return Objects(none.astype(np.uint32), ObjectTable(none.astype(np.uint8), none, boxes, Members(*[none] * 3)))
    firsts = np.cumsum([0, *(len(block.votes) for block in blocks)])
    joined = components(firsts[-1], *seam_links([block.rim for block in blocks], firsts))
    members = concatenate([replace(b.members, owner=b.members.owner + firsts[i]) for i, b in enumerate(blocks)])
    members = members.summed(joined)
    points = np.bincount(members.owner, members.points).astype(np.int64)
    votes = sum_rows(np.concatenate([b.votes for b in blocks]), joined, np.ones(len(joined)), label_count(joined))

    wanted = points >= min_points
    row = renumber(wanted)
    on_surface = np.bincount(members.instance, members.points)[members.instance]
    listed = members.points >= MEMBER * np.minimum(on_surface, points[members.owner])
    listed &= wanted[members.owner] & (members.instance > 0) & (members.instance <= instances)
    table = ObjectTable(
        np.array(classes, np.uint8)[votes[wanted].argmax(axis=1)],
        points[wanted],
        fit_boxes(concatenate([block.hulls for block in blocks]).joined(relabel(joined, row))),
        Members(row[members.owner[listed]], members.instance[listed], members.points[listed]),
    )
    return Objects((row[joined] + 1).astype(np.uint32), table)
