"""One labelling for the scene, in two steps, so that only what is still open enters the global one.

A district of neighbouring jobs is stitched at its seams, joined across shadows and judged, with the jobs round it in
view. It keeps samples only of the regions that go on into those. Then the districts are stitched, and the instances
numbered.
"""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from tile_segment.geometry.arrays import concatenate, take
from tile_segment.geometry.union_find import components, group_rows, label_count, relabel, renumber
from tile_segment.merge.join import join_explained
from tile_segment.merge.pieces import Pieces, Samples, Summaries
from tile_segment.merge.scene.gaps import outline
from tile_segment.merge.scene.heirs import pass_to_heirs
from tile_segment.merge.scene.judge import Judge, Judges
from tile_segment.merge.scene.measures import InstanceTable
from tile_segment.merge.scene.seams import continue_smoothly, seam_links
from tile_segment.merge.scene.shadows import join_across_shadows
from tile_segment.merge.scene.verdicts import Verdicts, pass_verdicts
from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.shapes.fit import choose_shapes, polish_shapes
from tile_segment.shapes.samples import GOLDEN, Groups, draw_rows
from tile_segment.shapes.surface import SHAPE

OPEN_SAMPLES = 512  # kept of a region that goes on into another district
SEAM_SLACK = 2.0  # see `join_explained`. It is wide, as two jobs have agreed that these are one


@dataclass(frozen=True)
class Links:
    """From a district's regions to the pieces of other districts that are part of them."""

    region: np.ndarray
    job: np.ndarray
    piece: np.ndarray  # within that job


@dataclass(frozen=True)
class District:
    of_piece: np.ndarray  # int32, for the pieces of its jobs in order: the row in `regions`
    regions: Summaries
    verdicts: Verdicts
    samples: Samples
    links: Links


@dataclass(frozen=True)
class Surfaces:
    """The instances, and then the clutter: regions too doubtful to be instances, which objects are made of too."""

    primitive: np.ndarray  # uint8; clutter is free-form
    area: np.ndarray


@dataclass(frozen=True)
class Instances:
    of_piece: np.ndarray  # uint32, for the pieces of all jobs in order: the surface, from 1; 0 is none
    table: InstanceTable
    surfaces: Surfaces


@dataclass(frozen=True)
class Joined:
    """Pieces as they are joined so far."""

    pieces: Summaries
    samples: Groups  # of the pieces
    of_piece: np.ndarray
    shapes: np.ndarray

    @cached_property
    def groups(self) -> Groups:
        return _regroup(self.samples, self.of_piece, self.pieces.points)

    @cached_property
    def regions(self) -> Summaries:
        return self.pieces.summed(self.of_piece, self.shapes)

    @property
    def is_joined(self) -> np.ndarray:
        return np.bincount(self.of_piece) > 1

    def after(self, numbers: np.ndarray, shapes: np.ndarray) -> "Joined":
        """With each region's new number, and the shapes by those numbers."""
        return replace(self, of_piece=numbers[self.of_piece], shapes=shapes)


def stitch_district(jobs: Mapping[int, Pieces], own: range, judges: Judges) -> District:
    """`jobs` has the `own` ones and those round them, by their numbers."""
    counts = [*map(len, jobs.values())]
    job, piece = np.repeat([*jobs], counts), np.concatenate([*map(np.arange, counts)])
    is_own = (job >= own.start) & (job < own.stop)
    found = join_pieces([*jobs.values()], is_own, judges.gaps)
    verdicts = pass_verdicts(found.groups, found.regions, np.arange(len(found.shapes)), judges.shapes)
    heir = pass_to_heirs(found.groups, found.regions, verdicts)
    region, groups = heir[found.of_piece], found.groups
    is_kept = np.bincount(region, is_own, len(heir)) > 0
    numbers, is_link = renumber(is_kept), ~is_own & is_kept[region]
    wanted = OPEN_SAMPLES * (np.bincount(region, is_link, len(heir)) > 0)
    kept = groups.pool[draw_rows(groups.starts, groups.rows, wanted)]
    return District(
        numbers[region[is_own]],
        take(replace(found.pieces, heir=0 * piece), is_own).summed(numbers[region[is_own]], found.shapes[is_kept]),
        take(verdicts, is_kept),
        Samples(np.repeat(numbers, np.minimum(wanted, groups.sizes)), kept),
        Links(numbers[region[is_link]], job[is_link], piece[is_link]),
    )


def join_pieces(jobs: Sequence[Pieces], is_own: np.ndarray, judge: Judge) -> Joined:
    """At their seams, and across shadows."""
    pieces = concatenate([job.summaries for job in jobs])
    samples = gather_samples([job.samples for job in jobs], _firsts(jobs))
    found = _join_linked(pieces, samples, *seam_links([job.rim for job in jobs], _firsts(jobs)))
    if len(pieces):
        outlines = outline(found.groups, found.shapes, np.bincount(found.of_piece, pieces.points))
        is_own = np.bincount(found.of_piece, is_own) > 0
        numbers, shapes = join_across_shadows(found.groups, found.shapes, outlines, is_own, judge)
        parts = np.bincount(numbers)[numbers[found.of_piece]]
        found = replace(found, pieces=replace(pieces, parts=parts)).after(numbers, shapes)
    polish_shapes(found.groups, found.is_joined, found.shapes)
    return found


def stitch_scene(
    districts: Sequence[District], counts: np.ndarray, corners: np.ndarray, min_points: int, judge: Judge
) -> Instances:
    """`counts` has how many pieces each job has, and `corners` the corner of each district's island."""
    if not districts:
        return Instances(np.zeros(0, np.uint32), InstanceTable.empty(), Surfaces(np.zeros(0, np.uint8), np.zeros(0)))
    parts = [district.regions for district in districts]
    firsts, links = _firsts(parts), concatenate([district.links for district in districts])
    part_of_piece = np.concatenate([each.of_piece + firsts[i] for i, each in enumerate(districts)])
    here = links.region + np.repeat(firsts[:-1], [len(each.links.region) for each in districts])
    there = part_of_piece[(np.cumsum(counts) - counts)[links.job] + links.piece]
    samples = gather_samples([district.samples for district in districts], firsts)
    found = _join_linked(concatenate(parts), samples, *np.unique([here, there], axis=1))
    polish_shapes(found.groups, found.is_joined, found.shapes)

    any_part, joined = np.unique(found.of_piece, return_index=True)[1], np.flatnonzero(found.is_joined)
    verdicts = take(concatenate([district.verdicts for district in districts]), any_part)
    anew = pass_verdicts(found.groups, found.regions, joined, judge)
    for field in fields(Verdicts):
        getattr(verdicts, field.name)[joined] = getattr(anew, field.name)
    wanted = (found.regions.points >= min_points) & (verdicts.shape["kind"] != NONE)
    shift = np.repeat(corners, np.diff(firsts), axis=0)[any_part]
    table = InstanceTable.of(take(found.regions, wanted), take(verdicts, wanted), shift[wanted])
    is_clutter = (found.regions.points >= min_points) & verdicts.is_surface & ~wanted
    surface = np.where(is_clutter, renumber(is_clutter) + wanted.sum(), renumber(wanted)) + 1
    primitives = np.append(table.primitive, np.full(is_clutter.sum(), FREE_FORM, np.uint8))
    surfaces = Surfaces(primitives, np.append(table.area, found.regions.area[is_clutter]))
    return Instances(surface.astype(np.uint32)[found.of_piece[part_of_piece]], table, surfaces)


def _join_linked(pieces: Summaries, samples: Groups, first: np.ndarray, second: np.ndarray) -> Joined:
    smooth = continue_smoothly(pieces, first, second)
    region = components(len(pieces), first[smooth], second[smooth])
    shapes = np.empty(label_count(region), SHAPE)
    shapes[region] = pieces.shape
    found = Joined(pieces, samples, region, shapes)
    choose_shapes(found.groups, found.is_joined, False, shapes)
    return found.after(*join_explained(found.groups, shapes, region[first], region[second], SEAM_SLACK))


def gather_samples(samples: Sequence[Samples], firsts: np.ndarray) -> Groups:
    """Those of every piece, numbered from `firsts`. The pool also holds those that lie on no piece."""
    owners = [relabel(each.piece, np.arange(*firsts[i : i + 2])) for i, each in enumerate(samples)]
    return Groups(np.concatenate([each.pool for each in samples]), *group_rows(np.concatenate(owners), firsts[-1]))


def _firsts(tables: Sequence[Sized]) -> np.ndarray:
    return np.cumsum([0, *map(len, tables)])


def _regroup(samples: Groups, region: np.ndarray, points: np.ndarray) -> Groups:
    """The samples of each region. Those of a piece that is small within its region are thinned."""
    weight = (points + 1) / (samples.sizes + 1)
    heaviest = np.zeros(label_count(region))
    np.maximum.at(heaviest, region, weight)
    chance = np.repeat(weight / heaviest[region], samples.sizes)
    kept = (np.arange(len(chance)) - np.repeat(samples.starts[:-1], samples.sizes)) * GOLDEN % 1 < chance
    starts, rows = group_rows(np.where(kept, np.repeat(region, samples.sizes), np.int32(-1)), len(heaviest))
    return Groups(samples.pool, starts, samples.rows[rows])
