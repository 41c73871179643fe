"""Cut an island into jobs of about equal size. Boxes are (2, 3) and half-open."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tile_segment.geometry.cloud import SHIFT, sort_points
from tile_segment.geometry.neighbours import find_neighbours

HALO_SPACINGS = 12  # about the width of the coarsest cell, and more than that of a few scan lines
LEAST_HALO = 2  # steps: what is left of a halo however many points it holds
LEAST_HALO_POINTS = 2000  # that even a small job may have in its halo
WIDEST_SPACINGS = 1 << 16  # of a core, whose cloud then resolves a quarter of a spacing
DISTRICT_JOBS = 24
_FULLEST = 0.9  # of a job, by the sample's count: three standard errors below the limit
_PROBES, _PROBES_PER_JOB = 10_000, 100  # of the sample, at which the spacing is measured
_CORNER = SHIFT % 1 * 0.5 + 0.25  # in its step. Irrational, so that no cut meets a point of a regular grid


@dataclass(frozen=True)
class Island:
    """In metres."""

    corner: np.ndarray  # (3,) the least of its points, in the scene's frame
    extent: np.ndarray  # (3,)
    points: int
    sample: np.ndarray  # (n, 3) from the corner, in random order
    rate: float  # the sample's share of the points


@dataclass(frozen=True)
class Plan:
    """A row per job, in metres in the scene's frame. Every point lies in exactly one core."""

    cores: np.ndarray  # (jobs, 6)
    halos: np.ndarray  # (jobs, 6): the boxes that hold them with their cores
    corners: np.ndarray  # (jobs, 3) of their islands
    points: np.ndarray  # int64: in the core, estimated
    halo_points: np.ndarray  # int64, estimated
    island: np.ndarray  # int64, rising

    @classmethod
    def empty(cls) -> "Plan":
        boxes, counts = np.zeros((0, 6)), np.zeros(0, np.int64)
        return cls(boxes, boxes, np.zeros((0, 3)), counts, counts, counts)

    def __len__(self) -> int:
        return len(self.points)

    def core(self, job: int) -> np.ndarray:
        return self.cores[job].reshape(2, 3)

    def with_halo(self, job: int) -> np.ndarray:
        return self.halos[job].reshape(2, 3)

    @cached_property
    def districts(self) -> list[range]:
        """Runs of neighbouring jobs, each within one island."""
        firsts = np.flatnonzero(np.diff(self.island, prepend=-1, append=-1)).tolist()
        return [district for ends in pairwise(firsts) for district in _halves(range(*ends))]

    def around(self, jobs: range) -> list[int]:
        """These jobs, and those whose cores their halos reach."""
        halos, cores = self.halos[jobs, None], self.cores
        meets = ((halos[..., :3] <= cores[:, 3:]) & (cores[:, :3] <= halos[..., 3:])).all(axis=2).any(axis=0)
        return np.flatnonzero(meets & (self.island == self.island[jobs.start])).tolist()


def _halves(jobs: range) -> list[range]:
    """Jobs come in k-d order, so halves of their list are halves of the island."""
    middle = len(jobs) // 2
    return [jobs] if len(jobs) <= DISTRICT_JOBS else _halves(jobs[:middle]) + _halves(jobs[middle:])


def plan_island(island: Island, number: int, job_points: int, read: Callable[[np.ndarray], np.ndarray]) -> Plan:
    """`read` gives the points in a box. Cuts lie on a lattice of the island's own, and lengths here are its steps."""
    spacing = _spacings(island, max(_PROBES, _PROBES_PER_JOB * island.points // job_points))
    step = float(f"{np.nanquantile(spacing, 0.1) / 2:.2g}")
    sample, usual = (island.sample / step + _CORNER).astype(np.int64), np.nanmedian(spacing) / step
    order = np.argsort(sample[:, 0], kind="stable")
    columns, spacing = sample.T.take(order, axis=1), spacing[order] / step
    whole = np.array([np.zeros(3), island.extent / step + _CORNER + 1], np.int64)

    def in_metres(box: np.ndarray) -> np.ndarray:
        return (box - _CORNER) * step + island.corner

    def around(core: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
        """For the sample nearby: the narrowest halo that takes each point, which is 0 or less in the core."""
        rows = slice(*np.searchsorted(columns[0], core[:, 0] + [-reach, reach]))
        outside = np.maximum(core[0, :, None] - columns[:, rows], columns[:, rows] - core[1, :, None] + 1)
        return outside.max(axis=0), spacing[rows]

    def spacing_in(core: np.ndarray, quantile: float) -> float:
        outside, near = around(core, 0)
        known = near[(outside <= 0) & np.isfinite(near)]
        return np.quantile(known, quantile) if len(known) else usual

    def narrowed(core: np.ndarray) -> list[np.ndarray]:
        # The sample cannot say where strays are, so a core that is too wide is read in full.
        if np.ptp(core, axis=0).max() <= (widest := WIDEST_SPACINGS * spacing_in(core, 0.1)):
            return [core]
        return split_narrow(((read(in_metres(core)) - island.corner) / step + _CORNER).astype(np.int64), widest)

    def with_halo(core: np.ndarray) -> tuple:
        halo = math.ceil(HALO_SPACINGS * spacing_in(core, 0.9))
        outside, _ = around(core, halo)
        held, taken = (outside <= 0).sum(), np.sort(outside[(outside > 0) & (outside <= halo)])
        if len(taken) > (allowed := int(max(held / 2, min(LEAST_HALO_POINTS, job_points / 2) * island.rate))):
            halo = max(int(taken[allowed]) - 1, LEAST_HALO)
        box = np.clip(core + np.array([[-halo], [halo]]), *whole)
        counts = max(1, round(held / island.rate)), round((taken <= halo).sum() / island.rate)
        return in_metres(core).ravel(), in_metres(box).ravel(), island.corner, *counts, number

    cores = [part for core in split_evenly(sample, whole, job_points * island.rate) for part in narrowed(core)]
    return Plan(*map(np.array, zip(*map(with_halo, cores), strict=True)))


def split_evenly(sample: np.ndarray, box: np.ndarray, capacity: float) -> list[np.ndarray]:
    """Fill `box` with cores that each hold less than `capacity` of the sample's steps, (n, 3) int64."""
    parts, columns = math.ceil(len(sample) / (capacity * _FULLEST)), np.ascontiguousarray(sample.T)
    if parts <= 1 or not (spread := np.ptp(columns, axis=1)).any():
        return [box]
    # Cut across the axis where points are thinnest at the cut, so that it does not run along a wall or a floor.
    share = parts // 2 / parts
    ranks = np.around((len(sample) - 1) * np.array([share - 0.1, share, share + 0.1])).astype(int)
    before, middle, after = np.sort(columns)[:, ranks].T  # quicker than np.quantile
    axis = np.lexsort((spread, np.minimum(middle - before, after - middle)))[-1]
    cut = max(middle[axis], columns[axis].min() + 1)
    below, lower, upper = columns[axis] < cut, box.copy(), box.copy()
    lower[1, axis] = upper[0, axis] = cut
    left, right = (columns.compress(side, axis=1).T for side in (below, ~below))
    return split_evenly(left, lower, capacity) + split_evenly(right, upper, capacity)


def split_narrow(steps: np.ndarray, widest: float) -> list[np.ndarray]:
    """Tight cores, none too wide, round all these points. Empty space between them belongs to no job."""
    if not len(steps):
        return []
    box = np.array([steps.min(axis=0), steps.max(axis=0) + 1])
    if np.ptp(box, axis=0).max() <= widest:
        return [box]
    axis = np.argmax(box[1] - box[0])
    below = steps[:, axis] < box[:, axis].sum() // 2
    return split_narrow(steps[below], widest) + split_narrow(steps[~below], widest)


def _spacings(island: Island, probes: int, rank: int = 8) -> np.ndarray:
    """In metres, at the first points of the sample, and NaN at the rest. It takes the points to lie on surfaces."""
    spacing, some = np.full(len(island.sample), np.nan), island.sample[:probes]
    distinct = np.flatnonzero(np.diff(some, axis=0, prepend=np.nan).any(axis=1))  # equal points have equal draws
    if len(distinct) <= rank:
        return np.full(max(len(spacing), 1), max(island.extent.max(), 1e-3))
    cloud = sort_points(some[distinct])
    near = find_neighbours((cloud.xyz / cloud.step).astype(np.float32), cloud.keys)[:, rank - 1]
    reach = np.maximum(np.linalg.norm(cloud.xyz[near] - cloud.xyz, axis=1), cloud.step)
    spacing[distinct] = cloud.unsorted(reach) * np.sqrt(np.pi / rank * island.rate * len(some) / len(spacing))
    return spacing
