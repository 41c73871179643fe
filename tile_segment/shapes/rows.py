"""Cylinders that lie side by side, as conduits on a tray or the vaults of a ceiling do.

Together they pass for a rough plane, or for no shape at all. Seen along their axes, each is a plain arc.
"""

import numpy as np

from tile_segment.geometry.algebra import Vector, accumulate, dot, minus, principal_axes, vector
from tile_segment.kernels import subroutine
from tile_segment.primitives import CYLINDER
from tile_segment.shapes.guesses import circle_centre, guess_revolved
from tile_segment.shapes.refine import INLIER, refine, rms
from tile_segment.shapes.samples import scattered, spread_of
from tile_segment.shapes.simplest import LEAST_BEND, bend_of
from tile_segment.shapes.surface import distance, write_shape

ROW_SAMPLE = 1024
MOST_IN_ROW = 16
LEAST_ON_ONE = 24  # samples
SEEDS = (24, 96)  # samples that a cylinder is first fitted to: for a long row, and for a short one
TRIES = 6  # failures, one after another, that end the search
COVERED = 0.7  # the share of the sample that a row must explain
STRAIGHT = 0.25  # the most that the normals vary along the axes, as a share of how they vary across
ARCHED = 2 * LEAST_BEND
ROUGH_AXIS, FINE_AXIS = 0.15, 0.02  # what a distance along the axis counts, before and after one cylinder has fixed it
PARALLEL = np.cos(np.radians(8))


@subroutine
def find_row(sample: np.ndarray, limit: float, row: np.ndarray) -> int:
    """Fills `row` with cylinders whose sigma is within the `limit`. Returns how many, or 0 if they make no row."""
    moments = np.zeros((3, 3))
    for each in sample:
        accumulate(moments, vector(each.normal), 1 / len(sample))
    axis, _ = principal_axes(moments)
    a, b, c = moments[0, 0], moments[1, 1], moments[2, 2]
    along, across = min(a, b, c), a + b + c - min(a, b, c) - max(a, b, c)
    rest, left, count, failed = sample.copy(), len(sample), 0, 0
    for start in range(MOST_IN_ROW * TRIES if across > ARCHED and along < STRAIGHT * across else 0):
        if failed == TRIES or count == MOST_IN_ROW or left < LEAST_ON_ONE:
            break
        failed, slant = failed + 1, FINE_AXIS if count else ROUGH_AXIS
        part = _nearest_in_profile(rest[:left], scattered(start, left), axis, slant, SEEDS[start % 2])
        shape = guess_revolved(CYLINDER, part, circle_centre(part, spread_of(part).middle, axis), axis)
        shape = refine(shape, part, rms(shape, part, np.inf), 6)
        if not shape.sigma <= limit:
            continue
        shape = refine(shape, rest[:left], 1.5 * shape.sigma, 12)
        is_arc = abs(dot(shape.axis, axis)) > PARALLEL and bend_of(shape, rest[:left]) > ARCHED
        if is_arc and shape.sigma <= limit and shape.share * left >= LEAST_ON_ONE:
            write_shape(row[count], shape)
            axis, count, failed, before, left = shape.axis, count + 1, 0, left, 0
            for p in range(before):
                rest[left] = rest[p]
                left += abs(distance(shape, vector(rest[p].xyz))[0]) > INLIER * shape.sigma
    return count if count > 1 and left <= (1 - COVERED) * len(sample) else 0


@subroutine
def _nearest_in_profile(sample: np.ndarray, seed: int, axis: Vector, slant: float, count: int) -> np.ndarray:
    gaps, part = np.empty(len(sample)), np.empty_like(sample[:count])
    for p in range(len(sample)):
        offset = minus(vector(sample[p].xyz), vector(sample[seed].xyz))
        gaps[p] = dot(offset, offset) - (1 - slant**2) * dot(offset, axis) ** 2
    for k in range(len(part)):
        nearest = np.argmin(gaps)
        part[k], gaps[nearest] = sample[nearest], np.inf
    return part
