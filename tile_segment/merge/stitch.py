"""One labelling for the scene: stitch the jobs' pieces at the seams, join across shadows, and number the instances."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from tile_segment.merge.gaps import outline
from tile_segment.merge.measures import InstanceTable, measure
from tile_segment.merge.pieces import Pieces, Rim, Summaries
from tile_segment.merge.shadows import join_across_shadows
from tile_segment.merge.union_find import components, group_rows, label_count, relabel
from tile_segment.primitives import PLANE
from tile_segment.shapes.fit import Groups, choose_shapes, polish_shapes
from tile_segment.shapes.surface import KIND, SAMPLE_WIDTH, SIGMA
from tile_segment.storage.weights import load_judge

LINE = 5.5  # sigmas: noise alone gives a line a width of about 3.5
Table = TypeVar("Table", bound=Any)


@dataclass(frozen=True)
class Instances:
    of_piece: np.ndarray  # uint32, for the pieces of all jobs in order: the instance, from 1; 0 is none
    table: InstanceTable


def stitch(jobs: Sequence[Pieces], noise: float, min_points: int) -> Instances:
    if not sum(map(len, jobs)):
        return Instances(np.zeros(0, np.uint32), InstanceTable.empty())
    pieces: Summaries = _concatenate([job.summaries for job in jobs])
    samples = gather_samples(jobs)

    region = components(len(pieces.shape), *seam_links([job.rim for job in jobs], _firsts(jobs)))
    groups = _regroup(samples, region, pieces.cells)
    shapes = np.empty((label_count(region), pieces.shape.shape[1]))
    shapes[region] = pieces.shape
    choose_shapes(groups, np.bincount(region) > 1, noise, False, shapes)

    outlines = outline(groups, shapes, np.bincount(region, pieces.cells))
    joined, shapes = join_across_shadows(groups, shapes, outlines, noise, load_judge())
    region = joined[region]
    groups = _regroup(samples, region, pieces.cells)
    polish_shapes(groups, np.bincount(region) > 1, noise, shapes)

    # Any plane fits a line, so a line is no instance.
    outlines = outline(groups, shapes, np.bincount(region, pieces.cells))
    is_line = (shapes[:, KIND] == PLANE) & (outlines.width < LINE * shapes[:, SIGMA])
    wanted = (np.bincount(region, pieces.points) >= min_points) & ~is_line
    table = measure(pieces, region, shapes, groups, wanted)
    return Instances((np.cumsum(wanted) * wanted).astype(np.uint32)[region], table)


def gather_samples(jobs: Sequence[Pieces]) -> Groups:
    """The samples of every piece of every job. The pool also holds those that lie on no piece."""
    pool = np.empty((sum(len(job.samples.piece) for job in jobs), SAMPLE_WIDTH))
    np.concatenate([job.samples.xyz for job in jobs], out=pool[:, :3])
    np.concatenate([job.samples.rest for job in jobs], out=pool[:, 3:])
    firsts = _firsts(jobs)
    owners = [relabel(job.samples.piece, np.arange(len(job)) + firsts[i]) for i, job in enumerate(jobs)]
    return Groups(pool, *group_rows(np.concatenate(owners), firsts[-1]))


def seam_links(rims: Sequence[Rim], firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of pieces that are one region: their jobs gave them mostly the same cells along a seam."""
    rim: Rim = _concatenate(rims)
    piece = rim.piece + np.repeat(firsts[:-1], [len(each.piece) for each in rims])
    order = np.argsort(rim.place[rim.owned])
    places, owners = rim.place[rim.owned][order], piece[rim.owned][order]
    if not len(places):
        return owners, owners
    at = np.searchsorted(places, rim.place[~rim.owned]).clip(max=len(places) - 1)
    seen = places[at] == rim.place[~rim.owned]
    pairs = np.sort(np.stack([owners[at[seen]], piece[~rim.owned][seen]]).astype(np.int64), axis=0)
    keys, shared = np.unique(pairs[0] << 32 | pairs[1], return_counts=True)
    ends = np.stack([keys >> 32, keys & 0xFFFFFFFF])
    # Each piece's share is of its cells on the seam with the other piece's job.
    side = np.unique(ends * len(firsts) + np.searchsorted(firsts, ends[::-1], "right"), return_inverse=True)[1]
    side = side.reshape(ends.shape)
    totals = np.bincount(side.ravel(), np.tile(shared, 2))[side]
    first, second = ends[:, (2 * shared > totals.min(axis=0)) & ((shared >= 6) | (2 * shared > totals.max(axis=0)))]
    return first, second


def _firsts(jobs: Sequence[Pieces]) -> np.ndarray:
    return np.cumsum([0, *map(len, jobs)])


def _regroup(samples: Groups, region: np.ndarray, cells: np.ndarray) -> Groups:
    """The samples of each region. Those of a piece that is small within its region are thinned."""
    weight = (cells + 1) / (samples.sizes + 1)
    heaviest = np.zeros(label_count(region))
    np.maximum.at(heaviest, region, weight)
    chance = np.repeat(np.sqrt(weight / heaviest[region]), samples.sizes)
    kept = np.arange(len(chance)) * 0.6180339887 % 1 < chance
    starts, rows = group_rows(np.where(kept, np.repeat(region, samples.sizes), np.int32(-1)), len(heaviest))
    return Groups(samples.pool, starts, samples.rows[rows])


def _concatenate(tables: Sequence[Table]) -> Table:
    return type(tables[0])(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(tables[0])))
