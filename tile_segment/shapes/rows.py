"""Cylinders that lie side by side, as conduits on a tray or the vaults of a ceiling do.

Together they pass for a rough plane, or for no shape at all. Seen along their axes, each is a plain arc.
"""

import numpy as np

from tile_segment.geometry.algebra import Vector, accumulate, dot, minus, principal_axes, vector
from tile_segment.kernels import subroutine
from tile_segment.primitives import CYLINDER
from tile_segment.shapes.guesses import circle_centre, guess_revolved
from tile_segment.shapes.refine import INLIER, refine, rms
from tile_segment.shapes.samples import means_of, scattered, spread_of
from tile_segment.shapes.simplest import LEAST_BEND, bend_of
from tile_segment.shapes.surface import Shape, distance, write_shape

ROW_SAMPLE = 1024
MOST_IN_ROW = 16
LEAST_ON_ONE = 24  # samples
SEEDS = (24, 96)  # samples that a cylinder is first fitted to: for a long row, and for a short one
GROWTHS = 4
TRIES = 6  # failures, one after another, that end the search
COVERED = 0.7  # the share of the sample that a row must explain
STRAIGHT = 0.25  # the most that the normals vary along the axes, as a share of how they vary across
ARCHED = 2 * LEAST_BEND
ROUGH_AXIS, FINE_AXIS = 0.15, 0.02  # what a distance along the axis counts, before and after one cylinder has fixed it
WIDER = 2.5  # times the first: the most that radii differ. A much wider one only grazes several of the others
THINNEST, NARROWEST = 4.0, 0.35  # the least radius, in its rms and in reaches. Scan lines lie side by side too
MISREAD = 0.15  # of the noise: the least that it may really be, as the ribs of a fine row pass for noise
PARALLEL = np.cos(np.radians(8))


@subroutine
def ribs_of(sample: np.ndarray) -> tuple[bool, Vector]:
    """Whether the normals turn about one axis only, and that axis."""
    moments = np.zeros((3, 3))
    for each in sample:
        accumulate(moments, vector(each.normal), 1 / len(sample))
    axis, _ = principal_axes(moments)
    a, b, c = moments[0, 0], moments[1, 1], moments[2, 2]
    along, across = min(a, b, c), a + b + c - min(a, b, c) - max(a, b, c)
    return across > ARCHED and along < STRAIGHT * across, axis


@subroutine
def find_row(sample: np.ndarray, axis: Vector, limit: float, row: np.ndarray) -> int:
    """Fills `row` with cylinders whose sigma is within the `limit`. Returns how many, or 0 if they make no row."""
    rest, count, failed = sample, 0, 0
    for start in range(MOST_IN_ROW * TRIES):
        if failed == TRIES or count == MOST_IN_ROW or len(rest) < LEAST_ON_ONE:
            break
        failed, slant = failed + 1, FINE_AXIS if count else ROUGH_AXIS
        part = _nearest_in_profile(rest, scattered(start, len(rest)), axis, slant, SEEDS[start % 2])
        shape = guess_revolved(CYLINDER, part, circle_centre(part, spread_of(part).middle, axis), axis)
        shape = refine(shape, part, rms(shape, part, np.inf), 6)
        for _ in range(GROWTHS):  # on its inliers alone, as the next in the row would pull it wider
            part = _select(rest, shape, True)
            if not (shape.sigma <= limit and len(part) >= LEAST_ON_ONE):
                break
            shape = refine(shape, part, shape.sigma, 4)
        else:
            is_alike = not count or abs(np.log(shape.radius / row[0].radius)) < np.log(WIDER)
            miss = max(rms(shape, part, np.inf), MISREAD * shape.noise)
            is_tube = shape.radius > max(THINNEST * miss, NARROWEST * means_of(part).reach) and bend_of(shape, part) > ARCHED
            if shape.sigma <= limit and is_alike and is_tube and abs(dot(shape.axis, axis)) > PARALLEL:
                write_shape(row[count], shape)
                row[count].sigma, row[count].noise = miss, min(shape.noise, miss)
                axis, count, failed, rest = shape.axis, count + 1, 0, _select(rest, shape, False)
    return count if count > 1 and len(rest) <= (1 - COVERED) * len(sample) else 0


@subroutine
def _select(sample: np.ndarray, shape: Shape, inliers: bool) -> np.ndarray:
    chosen, count = np.empty_like(sample), 0
    for row in sample:
        chosen[count] = row
        count += (abs(distance(shape, vector(row.xyz))[0]) <= INLIER * shape.sigma) == inliers
    return chosen[:count]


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
