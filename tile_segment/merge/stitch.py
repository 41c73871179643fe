"""One labelling for the scene: stitch the jobs' pieces at the seams, join across shadows, and number the instances."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from tile_segment.merge.measures import InstanceTable, measure
from tile_segment.merge.pieces import Pieces, Rim, Summaries
from tile_segment.merge.shadows import join_across_shadows
from tile_segment.merge.union_find import components, group_rows, label_count, relabel
from tile_segment.shapes.fit import Groups, choose_shapes, polish_shapes

Table = TypeVar("Table", bound=Any)


@dataclass(frozen=True)
class Instances:
    of_piece: np.ndarray  # uint32, for the pieces of all jobs in order: the instance, from 1; 0 is none
    table: InstanceTable


def stitch(jobs: Sequence[Pieces], noise: float, min_points: int) -> Instances:
    firsts = np.cumsum([0, *map(len, jobs)], dtype=np.int32)
    pieces: Summaries = _concatenate([job.summaries for job in jobs])
    samples = _concatenate([job.samples for job in jobs])
    shift = np.repeat(firsts[:-1], [len(job.samples.piece) for job in jobs])
    owner = np.where(samples.piece < 0, np.int32(-1), samples.piece + shift)
    pool = np.hstack([samples.xyz, samples.rest])

    region = components(firsts[-1], *seam_links([job.rim for job in jobs], firsts))
    groups = _regroup(pool, owner, region, pieces)
    shapes = np.empty((label_count(region), pieces.shape.shape[1]))
    shapes[region] = pieces.shape
    choose_shapes(groups, np.bincount(region) > 1, noise, False, shapes)

    joined, shapes = join_across_shadows(groups, shapes, np.bincount(region, pieces.cells), noise)
    region = joined[region]
    groups = _regroup(pool, owner, region, pieces)
    polish_shapes(groups, np.bincount(region) > 1, noise, shapes)

    wanted = np.bincount(region, pieces.points) >= min_points
    table = measure(pieces, region, shapes, groups, wanted)
    return Instances((np.cumsum(wanted) * wanted).astype(np.uint32)[region], table)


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


def _regroup(pool: np.ndarray, owner: np.ndarray, region: np.ndarray, pieces: Summaries) -> Groups:
    """The samples of each region. Those of a piece that is small within its region are thinned to match."""
    counts = np.bincount(owner + 1, minlength=len(region) + 1)[1:]
    weight = pieces.cells / np.maximum(counts, 1)
    heaviest = np.zeros(label_count(region))
    np.maximum.at(heaviest, region, weight)
    chance = np.append(np.sqrt((weight + 1e-9) / (heaviest[region] + 1e-9)), 0)[owner]
    kept = np.arange(len(owner)) * 0.6180339887 % 1 < chance
    return Groups(pool, *group_rows(np.where(kept, relabel(owner, region), np.int32(-1)), label_count(region)))


def _concatenate(tables: Sequence[Table]) -> Table:
    return type(tables[0])(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(tables[0])))
