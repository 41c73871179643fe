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
from tile_segment.shapes.surface import Shape, distance, free_form, write_shape

ROW_SAMPLE = 1024
MOST_IN_ROW = 16
LEAST_ON_ONE = 24  # samples
SEEDS = (16, 96, 32)  # samples that a cylinder is first fitted to, in turn: few suit a long row, and many a short one
GROWTHS = 4  # rounds in which it takes its inliers and is fitted to them
TRIES = 6  # seeds for each cylinder
COVERED = 0.7  # the share of the sample that a row must explain
STRAIGHT = 0.25  # the most that the normals vary along the axes, as a share of how they vary across
ARCHED = 2 * LEAST_BEND
SLANTS = 0.15, 0.02  # what a distance along the axis counts, before and after one cylinder has fixed it
WIDER = 2.5  # times the first: the most that radii differ. A much wider one only grazes several of the others
THINNEST, NARROWEST = 4.0, 0.35  # the least radius, in its rms and in reaches. Scan lines lie side by side too
TOO_GOOD = 0.1  # of the noise: a closer fit runs through the corners of a lattice of rounded coordinates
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
def find_row(sample: np.ndarray, axis: Vector, limit: float, to_beat: float, row: np.ndarray) -> int:
    """Fills `row` with cylinders whose sigma is within the `limit`. Returns how many, or 0 if they make no row.

    The search ends at once if even the best of them misses by more than `to_beat`.
    """
    rest, count = sample, 0
    while count < MOST_IN_ROW and len(rest) >= LEAST_ON_ONE:
        best, record = free_form(0.0, 0.0, False), 0.0
        for start in range(count * TRIES, (count + 1) * TRIES):
            part = _nearest_in_profile(
                rest, scattered(start, len(rest)), axis, SLANTS[min(count, 1)], SEEDS[start % len(SEEDS)]
            )
            shape, part = _grown(part, rest, axis, limit)
            is_alike = not count or abs(np.log(shape.radius / row[0].radius)) < np.log(WIDER)
            if len(part) and is_alike and _merit(shape, part, limit) > record:
                best, record = shape, _merit(shape, part, limit)
        miss = rms(best, _select(rest, best, True), np.inf) if record else np.inf
        if not miss < (np.inf if count else to_beat):
            break
        write_shape(row[count], best)
        row[count].sigma, row[count].noise = miss, min(best.noise, miss)
        axis, count, rest = best.axis, count + 1, _select(rest, best, False)
    return count if count > 1 and len(rest) <= (1 - COVERED) * len(sample) else 0


@subroutine
def _grown(part: np.ndarray, sample: np.ndarray, axis: Vector, limit: float) -> tuple[Shape, np.ndarray]:
    """The cylinder that grows from a part of the sample, and its inliers. It has none if it could not be of the row."""
    shape = guess_revolved(CYLINDER, part, circle_centre(part, spread_of(part).middle, axis), axis)
    shape = refine(shape, part, rms(shape, part, np.inf), 6)
    for _ in range(GROWTHS):  # on its inliers alone, as the next in the row would pull it wider
        part = _select(sample, shape, True)
        if not (shape.sigma <= limit and len(part) >= LEAST_ON_ONE):
            return shape, part[:0]
        shape = refine(shape, part, shape.sigma, 4)
    miss = rms(shape, part, np.inf)  # with no floor, as the ribs of a fine row pass for noise
    is_tube = shape.radius > max(THINNEST * miss, NARROWEST * means_of(part).reach) and miss > TOO_GOOD * shape.noise
    is_sound = (
        is_tube and shape.sigma <= limit and abs(dot(shape.axis, axis)) > PARALLEL and bend_of(shape, part) > ARCHED
    )
    return shape, part if is_sound else part[:0]


@subroutine
def _merit(shape: Shape, inliers: np.ndarray, limit: float) -> float:
    """A close fit counts most: one that straddles two of the row has more inliers than either."""
    return np.sqrt(len(inliers)) * limit / rms(shape, inliers, np.inf)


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
