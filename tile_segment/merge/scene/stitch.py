"""One labelling for the scene, in two steps, so that only what is still open enters the global one.

A district of neighbouring jobs is stitched at its seams and joined across shadows. Its regions are pieces again, with
samples only where they touch another district. Then the districts are stitched, and the instances numbered.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tile_segment.geometry.arrays import concatenate
from tile_segment.geometry.union_find import components, group_rows, label_count, relabel, renumber
from tile_segment.merge.join import join_explained
from tile_segment.merge.pieces import Pieces, Samples, Summaries
from tile_segment.merge.scene.gaps import outline
from tile_segment.merge.scene.measures import InstanceTable, measure, sum_pieces
from tile_segment.merge.scene.seams import continue_smoothly, seam_links
from tile_segment.merge.scene.shadows import join_across_shadows
from tile_segment.primitives import CYLINDER, NONE, PLANE
from tile_segment.shapes.fit import choose_shapes, polish_shapes
from tile_segment.shapes.samples import Groups, draw_rows
from tile_segment.shapes.surface import SHAPE

OPEN_SAMPLES = 512  # kept of a region that touches another district
SEAM_SLACK = 2.0  # see `join_explained`. It is wide, as two jobs have agreed that these are one
LINE = 5.5  # sigmas: noise alone gives a line a width of 3.5 to 4


@dataclass(frozen=True)
class District:
    of_piece: np.ndarray  # int32, for the pieces of its jobs in order: the row in `regions`
    regions: Pieces


@dataclass(frozen=True)
class Instances:
    of_piece: np.ndarray  # uint32, for the pieces of all jobs in order: the instance, from 1; 0 is none
    table: InstanceTable


@dataclass(frozen=True)
class _Regions:
    """Pieces as they are joined so far."""

    samples: Groups  # of the pieces
    points: np.ndarray  # of the pieces
    of_piece: np.ndarray
    shapes: np.ndarray

    @cached_property
    def groups(self) -> Groups:
        return _regroup(self.samples, self.of_piece, self.points)

    @property
    def is_joined(self) -> np.ndarray:
        return np.bincount(self.of_piece) > 1

    def outlines(self) -> np.ndarray:
        return outline(self.groups, self.shapes, np.bincount(self.of_piece, self.points))

    def after(self, numbers: np.ndarray, shapes: np.ndarray) -> "_Regions":
        """With each region's new number, and the shapes by those numbers."""
        return replace(self, of_piece=numbers[self.of_piece], shapes=shapes)


def _join_at_seams(pieces: Summaries, samples: Groups, first: np.ndarray, second: np.ndarray) -> _Regions:
    smooth = continue_smoothly(pieces, first, second)
    region = components(len(pieces.shape), first[smooth], second[smooth])
    shapes = np.empty(label_count(region), SHAPE)
    shapes[region] = pieces.shape
    found = _Regions(samples, pieces.points, region, shapes)
    choose_shapes(found.groups, found.is_joined, False, shapes)
    return found.after(*join_explained(found.groups, shapes, region[first], region[second], SEAM_SLACK))


def stitch_district(jobs: Sequence[Pieces], judge: Mapping[str, np.ndarray] | None) -> District:
    """Without the weights that judge gaps, only the seams are stitched."""
    pieces = concatenate([job.summaries for job in jobs])
    first, second, rim = seam_links([job.rim for job in jobs], _firsts(jobs))
    found = _join_at_seams(pieces, gather_samples(jobs), first, second)
    if judge and len(found.shapes):
        found = found.after(*join_across_shadows(found.groups, found.shapes, found.outlines(), judge))
    region, groups, shapes = found.of_piece, found.groups, found.shapes
    polish_shapes(groups, found.is_joined, shapes)

    # Any plane fits a line, and so does a cylinder as thick as the noise. A line is no instance.
    width = np.where(shapes["kind"] == CYLINDER, 2 * shapes["radius"], found.outlines()["width"])
    is_line = np.isin(shapes["kind"], (PLANE, CYLINDER)) & (width < LINE * shapes["sigma"]) & (groups.sizes > 0)
    shapes["kind"][is_line] = NONE

    wanted = np.zeros(len(shapes), np.int64)
    wanted[region[rim.piece]] = OPEN_SAMPLES
    kept = groups.pool[draw_rows(groups.starts, groups.rows, wanted)]
    owner = np.repeat(np.arange(len(shapes), dtype=np.int32), np.minimum(wanted, groups.sizes))
    rim = replace(rim, piece=region[rim.piece], outer=np.zeros_like(rim.outer))
    return District(region, Pieces(sum_pieces(pieces, region, shapes, groups), Samples(owner, kept), rim))


def stitch_scene(districts: Sequence[District], corners: np.ndarray, min_points: int) -> Instances:
    """`corners` has that of each district's island."""
    if not districts:
        return Instances(np.zeros(0, np.uint32), InstanceTable.empty())
    parts = [district.regions for district in districts]
    scene = stitch_district(parts, judge=None)
    shift = np.empty((len(scene.regions), 3))
    shift[scene.of_piece] = np.repeat(corners, [*map(len, parts)], axis=0)
    regions = scene.regions.summaries.moved(shift)
    wanted = (regions.points >= min_points) & (regions.shape["kind"] != NONE)
    part_of_piece = np.concatenate(
        [each.of_piece + first for each, first in zip(districts, _firsts(parts), strict=False)]
    )
    numbers = (renumber(wanted) + 1).astype(np.uint32)
    return Instances(numbers[scene.of_piece[part_of_piece]], measure(regions, wanted))


def gather_samples(jobs: Sequence[Pieces]) -> Groups:
    """The samples of every piece of every job. The pool also holds those that lie on no piece."""
    pool, firsts = np.concatenate([job.samples.pool for job in jobs]), _firsts(jobs)
    owners = [relabel(job.samples.piece, np.arange(len(job)) + firsts[i]) for i, job in enumerate(jobs)]
    return Groups(pool, *group_rows(np.concatenate(owners), firsts[-1]))


def _firsts(jobs: Sequence[Pieces]) -> np.ndarray:
    return np.cumsum([0, *map(len, jobs)])


def _regroup(samples: Groups, region: np.ndarray, points: np.ndarray) -> Groups:
    """The samples of each region. Those of a piece that is small within its region are thinned."""
    weight = (points + 1) / (samples.sizes + 1)
    heaviest = np.zeros(label_count(region))
    np.maximum.at(heaviest, region, weight)
    chance = np.repeat(weight / heaviest[region], samples.sizes)
    kept = (np.arange(len(chance)) - np.repeat(samples.starts[:-1], samples.sizes)) * 0.6180339887 % 1 < chance
    starts, rows = group_rows(np.where(kept, np.repeat(region, samples.sizes), np.int32(-1)), len(heaviest))
    return Groups(samples.pool, starts, samples.rows[rows])
