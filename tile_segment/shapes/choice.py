"""Which shape explains a sample: the simplest that fits, or none."""

import numpy as np

from tile_segment.geometry.algebra import accumulate, copy, cross, dot, length, minus, principal_axes, vector
from tile_segment.kernels import subroutine
from tile_segment.primitives import CYLINDER, FREE_FORM, NONE, PLANE, TORUS
from tile_segment.shapes.guesses import guess_axes, guess_plane, guess_revolved, spread_of
from tile_segment.shapes.refine import FREEDOM, QUIETEST, mean_of, refine, rms
from tile_segment.shapes.surface import (
    AXIS,
    GAIN,
    KIND,
    NOISE,
    NORMAL,
    REACH,
    SHAPE_WIDTH,
    SHARE,
    SIGMA,
    UNEVENNESS,
    VOTE,
    distance,
)

TOLERANCE = 3.0  # a shape fits if its rms is within this many times the noise
WHOLE = 0.85  # a shape with this share of inliers explains the sample by itself
LEAST_BEND = 0.006  # the variance of the normals over an arc of 15 degrees
# The tolerances of building, none of which a shape may exceed: shares of its length and its width, and metres.
BUILT_LENGTH, BUILT_WIDTH, BUILT_METRES = 0.003, 0.03, 0.025
STARTS = 6
CHOOSING_SAMPLE = 160


@subroutine
def as_built(sample: np.ndarray) -> float:
    """How far a surface of this size may depart from its shape, in rms, although it was built to be that shape."""
    middle, thinnest, longest = spread_of(sample)
    across, length_squared, width_squared = cross(thinnest, longest), 0.0, 0.0
    for row in sample:
        offset = minus(vector(row, 0), middle)
        length_squared += 12 * dot(offset, longest) ** 2 / len(sample)
        width_squared += 12 * dot(offset, across) ** 2 / len(sample)
    return min(BUILT_LENGTH * np.sqrt(length_squared), BUILT_WIDTH * np.sqrt(width_squared), BUILT_METRES)


@subroutine
def choose_shape(sample: np.ndarray, split: bool, shape: np.ndarray) -> None:
    """Fit the sample. With `split`, a sample of several surfaces gets the shape of one, and a low SHARE."""
    votes = np.zeros(FREE_FORM + 1)
    for row in sample:
        votes[int(row[VOTE])] += 1 / len(sample)
    local = mean_of(sample, UNEVENNESS)
    exact = local < 0.01 * mean_of(sample, REACH)
    # The votes spare the many small regions a search. A wide pipe looks flat or free-form to the network.
    thorough = exact or len(sample) >= CHOOSING_SAMPLE
    curved = thorough or 1 - votes[NONE] - votes[PLANE] - votes[FREE_FORM] > 0.08
    _simplest(sample, votes, local, curved, shape)
    if shape[SHARE] >= WHOLE and shape[SIGMA] <= 1.5 * local:
        return
    fits = shape[SIGMA] <= TOLERANCE * local and shape[SHARE] >= (WHOLE if votes[FREE_FORM] > 0.5 else 0.6)
    if split and len(sample) >= 24 and (thorough or votes[FREE_FORM] + votes[NONE] < 0.5):
        part = np.zeros(SHAPE_WIDTH)
        _dominant(sample, votes, local, curved, part)
        if part[SHARE] > 0 and (part[GAIN] > shape[GAIN] or not fits) and (exact or _creased(part, sample, local)):
            copy(part, shape)
            return
    if not fits:  # noise varies over a surface, and the fit may have locked on to its quietest part
        refine(shape, sample, max(3 * local, 2 * shape[SIGMA]), 2)
        fits = shape[SIGMA] <= max(TOLERANCE * local, as_built(sample)) and shape[SHARE] >= 0.8
    if not fits:
        shape[KIND], shape[SIGMA], shape[SHARE] = FREE_FORM, local, 1.0


@subroutine
def _fit_plane(sample: np.ndarray, plane: np.ndarray) -> None:
    guess_plane(sample, plane)
    refine(plane, sample, rms(plane, sample, np.inf), 12)


@subroutine
def _simplest(sample: np.ndarray, votes: np.ndarray, local: float, curved: bool, best: np.ndarray) -> None:
    """The shape with the best gain, less a price for each parameter, plus a little for the network's votes."""
    floor = QUIETEST * mean_of(sample, NOISE)
    _fit_plane(sample, best)
    if not curved or len(sample) < 12 or (best[SHARE] > 0.95 and best[SIGMA] < 1.2 * local and votes[PLANE] > 0.8):
        return
    axes, trial, guess = guess_axes(sample), np.zeros(SHAPE_WIDTH), np.zeros(SHAPE_WIDTH)
    price = 0.05 + 2.0 / len(sample)
    record = best[GAIN] - price * FREEDOM[PLANE] + 0.4 * votes[PLANE]
    for kind in range(CYLINDER, TORUS + 1):
        if len(sample) < 2.5 * FREEDOM[kind] or (best[SHARE] > 0.95 and best[SIGMA] < 1.05 * floor):
            break
        least = np.inf
        for axis in axes:
            guess_revolved(kind, sample, axis, guess)
            miss = rms(guess, sample, np.inf)
            if miss < least:
                least = miss
                copy(guess, trial)
        if not least < np.inf:
            continue
        refine(trial, sample, least, 6)
        if trial[SIGMA] > 1.1 * best[SIGMA] and trial[GAIN] < best[GAIN]:  # it will not catch up
            continue
        refine(trial, sample, 1.2 * trial[SIGMA], 16)
        merit = trial[GAIN] - price * FREEDOM[kind] + 0.4 * votes[kind]
        if merit > record and _bend(trial, sample) > LEAST_BEND * (0.1 if trial[SIGMA] < 0.1 * best[SIGMA] else 1):
            record = merit
            copy(trial, best)


@subroutine
def _dominant(sample: np.ndarray, votes: np.ndarray, local: float, curved: bool, best: np.ndarray) -> None:
    """Fit a few small parts of the sample, let each spread, and keep the one that explains most to within the noise."""
    size = max(14, len(sample) // 6)
    part, gaps, trial = np.empty((size, sample.shape[1])), np.empty(len(sample)), np.zeros(SHAPE_WIDTH)
    for start in range(3 * STARTS if len(sample) >= CHOOSING_SAMPLE else STARTS):
        if start >= STARTS and best[SHARE] > 0:
            break
        seed = sample[int((start + 0.5) * 0.618034 % 1 * len(sample))]
        for i in range(len(sample)):
            turn = 1 - abs(dot(vector(sample[i], NORMAL), vector(seed, NORMAL)))
            gaps[i] = length(minus(vector(sample[i], 0), vector(seed, 0))) * (1 + 2 * turn * (start % 2))
        for k in range(size):
            nearest = np.argmin(gaps)
            copy(sample[nearest], part[k])
            gaps[nearest] = np.inf
        _simplest(part[: size if start < 2 * STARTS else 18], votes, local, curved, trial)
        if trial[SIGMA] > TOLERANCE * local:
            continue
        refine(trial, sample, 1.5 * trial[SIGMA], 12)
        enough = trial[SHARE] > 0.12 and trial[SHARE] * len(sample) >= 3.5 * FREEDOM[int(trial[KIND])]
        if enough and trial[SIGMA] <= 1.5 * local and trial[GAIN] > best[GAIN]:
            copy(trial, best)


@subroutine
def _creased(shape: np.ndarray, sample: np.ndarray, local: float) -> bool:
    """Whether the shape is well rounded, or its outliers turn away or form a plane. If not, all is gently uneven."""
    if shape[KIND] != PLANE and _bend(shape, sample) > 8 * LEAST_BEND:
        return True
    rest, plane = np.empty_like(sample), np.zeros(SHAPE_WIDTH)
    outliers = turned = 0
    for row in sample:
        residual, normal = distance(shape, vector(row, 0))
        if abs(residual) > 3 * shape[SIGMA]:
            copy(row, rest[outliers])
            outliers += 1
            turned += abs(dot(normal, vector(row, NORMAL))) < 0.985
    if turned >= 0.5 * outliers or outliers < 12:
        return turned >= 0.5 * outliers
    _fit_plane(rest[:outliers], plane)
    tilted = abs(dot(vector(plane, AXIS), vector(shape, AXIS))) < 0.9994
    return plane[SHARE] >= WHOLE and plane[SIGMA] <= 1.5 * local and tilted


@subroutine
def _bend(shape: np.ndarray, sample: np.ndarray) -> float:
    """The variance of the shape's normals over its inliers. A wall that barely bends is not a huge cylinder."""
    moments, count = np.zeros((3, 3)), 1e-9
    for row in sample:
        residual, normal = distance(shape, vector(row, 0))
        if abs(residual) <= 3 * shape[SIGMA]:
            accumulate(moments, normal, 1.0)
            count += 1
    principal_axes(moments)
    return 1 - max(moments[0, 0], moments[1, 1], moments[2, 2]) / count
