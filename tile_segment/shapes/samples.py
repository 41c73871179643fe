"""Samples, which are what shapes are fitted to, and groups of them. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from tile_segment.geometry.algebra import Vector, accumulate, along, cross, dot, minus, principal_axes, vector
from tile_segment.kernels import inline, kernel, subroutine

# A position, and what the networks say of its cell.
SAMPLE = np.dtype(
    [
        ("xyz", "f8", 3),
        ("normal", "f4", 3),
        ("roughness", "f4"),  # the rms distance of the neighbouring cells from the local plane
        ("reach", "f4"),  # their rms distance from this one
        ("noise", "f4"),  # these two are those of `cells.Fields`
        ("unevenness", "f4"),
        ("vote", "i4"),  # the likeliest primitive
    ]
)
_UNIFORM = 12  # the square of an even stretch's length, in its variances
GOLDEN = 0.618034


class Groups(NamedTuple):
    """The samples of group g are `pool[rows[starts[g] : starts[g + 1]]]`."""

    pool: np.ndarray  # of SAMPLE
    starts: np.ndarray  # int64
    rows: np.ndarray  # int32

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)


class Means(NamedTuple):
    reach: float
    noise: float
    unevenness: float


class Spread(NamedTuple):
    middle: Vector
    thinnest: Vector  # the directions of least and of most extent
    longest: Vector


@subroutine
def members(groups: Groups, g: int) -> np.ndarray:
    return groups.rows[groups.starts[g] : groups.starts[g + 1]]


@inline
def pick(k: int, wanted: int, available: int) -> int:
    """The k-th of `wanted` evenly spread rows. Rows are in Morton order, so these cover the surface evenly."""
    low, high = k * available // wanted, (k + 1) * available // wanted
    return low + (k * 2654435761 >> 8) % (high - low)


@inline
def scattered(k: int, available: int) -> int:
    """The k-th of a series of rows that is well spread wherever it ends."""
    return int((k + 0.5) * GOLDEN % 1 * available)


@subroutine
def draw(pool: np.ndarray, rows: np.ndarray, most: int) -> np.ndarray:
    sample = np.empty(min(len(rows), most), SAMPLE)
    for k in range(len(sample)):
        sample[k] = pool[rows[pick(k, len(sample), len(rows))]]
    return sample


@kernel
def draw_rows(starts: np.ndarray, rows: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Up to `most[g]` evenly spread rows of each group."""
    drawn, count = np.empty(len(rows), np.int32), 0
    for g in range(len(most)):
        size = starts[g + 1] - starts[g]
        for k in range(min(size, most[g])):
            drawn[count] = rows[starts[g] + pick(k, min(size, most[g]), size)]
            count += 1
    return drawn[:count]


@subroutine
def positions(sample: np.ndarray) -> np.ndarray:
    """As (3, n), so that loops over them vectorise."""
    xyz = np.empty((3, len(sample)))
    for p in range(len(sample)):
        xyz[0, p], xyz[1, p], xyz[2, p] = vector(sample[p].xyz)
    return xyz


@subroutine
def means_of(sample: np.ndarray) -> Means:
    reach = noise = unevenness = 0.0
    for row in sample:
        reach, noise, unevenness = reach + row.reach, noise + row.noise, unevenness + row.unevenness
    return Means(reach / len(sample), noise / len(sample), unevenness / len(sample))


@subroutine
def spread_of(sample: np.ndarray) -> Spread:
    middle, moments = (0.0, 0.0, 0.0), np.zeros((3, 3))
    for row in sample:
        middle = along(middle, 1.0 / len(sample), vector(row.xyz))
    for row in sample:
        accumulate(moments, minus(vector(row.xyz), middle), 1.0)
    thinnest, longest = principal_axes(moments)
    return Spread(middle, thinnest, longest)


@subroutine
def sides_of(sample: np.ndarray, spread: Spread) -> tuple[float, float]:
    """The length and the width of the rectangle that spreads as the sample does."""
    across, length, width = cross(spread.thinnest, spread.longest), 0.0, 0.0
    for row in sample:
        offset = minus(vector(row.xyz), spread.middle)
        length, width = length + dot(offset, spread.longest) ** 2, width + dot(offset, across) ** 2
    return np.sqrt(_UNIFORM * length / len(sample)), np.sqrt(_UNIFORM * width / len(sample))
