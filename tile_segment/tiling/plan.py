"""Cut a scene into jobs of about equal size. Lengths are in voxels, and boxes are half-open (2, 3) int64."""

import math
from dataclasses import dataclass

import numpy as np

from tile_segment.tiling.job import ALIGNMENT, MAX_JOB_VOXELS

HALO_SPACINGS = 6
LEAST_HALO = 8
WIDEST_HALO = 2048
CROWDED_HALO = 2  # what is left of a halo however many points it holds
WIDEST_CORE = MAX_JOB_VOXELS - 2 * WIDEST_HALO - ALIGNMENT
_FULLEST = 0.9  # of a job, by the sample's count: three standard errors below the limit


@dataclass(frozen=True)
class Plan:
    """A row per job. Every point lies in exactly one core."""

    low: np.ndarray  # (jobs, 3) int64: the core
    high: np.ndarray
    halo: np.ndarray  # (jobs,) int64: its width
    points: np.ndarray  # (jobs,) int64: in the core, estimated
    halo_points: np.ndarray  # (jobs,) int64, estimated

    def __len__(self) -> int:
        return len(self.halo)

    def core(self, job: int) -> np.ndarray:
        return np.array([self.low[job], self.high[job]])

    def with_halo(self, job: int) -> np.ndarray:
        return np.array([np.maximum(self.low[job] - self.halo[job], 0), self.high[job] + self.halo[job]])


def split_evenly(sample: np.ndarray, box: np.ndarray, capacity: float) -> list[np.ndarray]:
    """Fill `box` with cores that each hold less than `capacity` of the sample's voxels, (n, 3) int64."""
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


def is_too_wide(core: np.ndarray) -> bool:
    return bool((core[1] - core[0]).max() > WIDEST_CORE)


def split_narrow(voxels: np.ndarray) -> list[np.ndarray]:
    """Tight cores, none too wide, round all these voxels. Empty space between them belongs to no job."""
    if not len(voxels):
        return []
    box = np.array([voxels.min(axis=0), voxels.max(axis=0) + 1])
    if not is_too_wide(box):
        return [box]
    axis = np.argmax(box[1] - box[0])
    below = voxels[:, axis] < box[:, axis].sum() // 2
    return split_narrow(voxels[below]) + split_narrow(voxels[~below])


def add_halos(cores: list[np.ndarray], sample: np.ndarray, rate: float, spacing: float, job_points: int) -> Plan:
    """Give each core a halo. `sample` is (n, 3) positions in random order, and `spacing` is the scene's own."""
    local_spacing = _local_spacing(sample, spacing) if len(cores) > 1 else np.full(len(sample), spacing)
    order = np.argsort(sample[:, 0])
    columns, local_spacing = np.floor(sample.T.take(order, axis=1)), local_spacing[order]

    def near(core: np.ndarray, reach: int) -> tuple[slice, np.ndarray]:
        rows = slice(*np.searchsorted(columns[0], core[:, 0] + [-reach, reach]))
        outside = np.maximum(core[0, :, None] - columns[:, rows], columns[:, rows] - core[1, :, None] + 1)
        return rows, outside.max(axis=0)  # the narrowest halo that takes each point; 0 or less in the core

    halos, points, halo_points, allowed = [], [], [], int(job_points / 2 * rate)
    for core in cores:
        rows, outside = near(core, 0)
        spacings = local_spacing[rows][outside <= 0]
        points.append(max(1, round(len(spacings) / rate)))
        sparse = np.nanquantile(spacings, 0.9) if np.isfinite(spacings).any() else spacing
        halo = min(max(math.ceil(HALO_SPACINGS * sparse), LEAST_HALO), WIDEST_HALO)
        _, outside = near(core, halo)
        taken = np.sort(outside[(outside > 0) & (outside <= halo)])
        halos.append(halo if len(taken) <= allowed else max(int(taken[allowed]) - 1, CROWDED_HALO))
        halo_points.append(round((taken <= halos[-1]).sum() / rate))
    boxes = np.array(cores, np.int64).reshape(-1, 2, 3)
    return Plan(boxes[:, 0], boxes[:, 1], *(np.array(column, np.int64) for column in (halos, points, halo_points)))


def _local_spacing(sample: np.ndarray, spacing: float, neighbours: int = 8, every: int = 10) -> np.ndarray:
    """The spacing at some of the sample's points, NaN at the rest: the scene's, scaled by how far neighbours are."""
    from scipy.spatial import KDTree

    local = np.full(len(sample), np.nan)
    distinct = np.r_[True, np.any([np.diff(column) for column in sample.T], axis=0)][: len(sample)]
    if distinct.sum() > neighbours:
        tree = KDTree(sample.compress(distinct, axis=0), leafsize=32, compact_nodes=False, balanced_tree=False)
        asked = np.argsort(sample[::every, 0]) * every  # so that one search follows much the same path as the last
        reach = tree.query(sample[asked], [neighbours + 1])[0][:, 0]
        local[asked] = spacing * reach / np.median(reach)
    return local
