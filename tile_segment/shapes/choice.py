"""Which shape explains a sample: the simplest that fits, one that fits a part of it, or none."""

import numpy as np

from tile_segment.geometry.algebra import dot, length, minus, vector
from tile_segment.kernels import subroutine
from tile_segment.primitives import FREE_FORM, NONE, PLANE
from tile_segment.shapes.refine import FREEDOM, INLIER, refine
from tile_segment.shapes.samples import means_of, scattered, sides_of, spread_of
from tile_segment.shapes.simplest import LEAST_BEND, bend_of, fit_plane, simplest_shape
from tile_segment.shapes.surface import Shape, distance, free_form

CHOOSING_SAMPLE = 160
# How far the points may lie from a shape, in rms, as multiples of the unevenness there.
CLOSE = 1.5  # this near, nothing better is sought
LOOSE = 3.0  # this near, it serves if nothing better is found
# The shares of a sample that a shape must have as inliers.
WHOLE = 0.85  # to explain the sample by itself
MOST = 0.6  # to be kept, while its outliers go to other regions
WIDENED = 0.8  # to be kept after a fit with a wider band
PART = 0.12  # to be split off
# The tolerances of building, none of which a shape may exceed: shares of its length and its width, and metres.
BUILT_LENGTH, BUILT_WIDTH, BUILT_METRES = 0.003, 0.03, 0.025
RIPPLED = 2.0  # times those tolerances, for ripples: they average out, and leave the shape sure
CHANGES = 0.3  # the share of steps between samples at which ripples change sign. For pure noise it is a half
GENTLE = np.cos(np.radians(25))  # their mean slope is less. Pipes in a rack are steeper
CRISP = 0.01  # of the reach: with less unevenness, any misfit is a second surface, however tangent
CURVED_VOTES = 0.08  # the share that makes a small region worth a search for curved shapes
LEAST_SPLIT = 24  # samples: two parts of fewer have no shapes to speak of
STARTS = 6  # of the search for a part; a large sample gets three times as many
SEED_SHARE, LEAST_SEED, SMALL_SEED = 1 / 6, 14, 18  # of the sample, and samples: what a part is first fitted to
SAMPLES_PER_PARAMETER = 3.5  # of a part, at the least
ROUNDED = 8 * LEAST_BEND  # a curved part that bends this much is no chance fit to an uneven surface
TURNED, TILTED = np.cos(np.radians(10)), np.cos(np.radians(2))  # an outlier's normal, and the outliers' own plane
LEAST_OUTLIERS = 12  # that are fitted with a plane of their own


@subroutine
def as_built(sample: np.ndarray) -> float:
    """How far a surface of this size may depart from its shape, in rms, although it was built to be that shape."""
    long, wide = sides_of(sample, spread_of(sample))
    return min(BUILT_LENGTH * long, BUILT_WIDTH * wide, BUILT_METRES)


@subroutine
def choose_shape(sample: np.ndarray, split: bool) -> Shape:
    """With `split`, a sample of several surfaces gets the shape of one, and a low share."""
    votes = np.zeros(FREE_FORM + 1)
    for row in sample:
        votes[row.vote] += 1 / len(sample)
    reach, noise, local = means_of(sample)
    is_crisp = local < CRISP * reach
    # The votes spare the many small regions a search. A wide pipe looks flat or free-form to the network.
    thorough = is_crisp or len(sample) >= CHOOSING_SAMPLE
    curved = thorough or 1 - votes[NONE] - votes[PLANE] - votes[FREE_FORM] > CURVED_VOTES
    shape = simplest_shape(sample, votes, local, curved)
    if shape.share >= WHOLE and shape.sigma <= CLOSE * local:
        return shape
    fits = shape.sigma <= LOOSE * local and shape.share >= (WHOLE if votes[FREE_FORM] > 0.5 else MOST)
    if split and len(sample) >= LEAST_SPLIT and (thorough or votes[FREE_FORM] + votes[NONE] < 0.5):
        part = _dominant(sample, votes, local, curved)
        is_better = part.kind != FREE_FORM and (part.gain > shape.gain or not fits)
        if is_better and (is_crisp or _creased(part, sample, local)):
            return part
    if not fits:  # noise varies over a surface, and the fit may have locked on to its quietest part
        shape = refine(shape, sample, max(LOOSE * local, 2 * shape.sigma), 2)
        allowed = as_built(sample) * (RIPPLED if _only_ripples(shape, sample) else 1)
        fits = shape.sigma <= max(LOOSE * local, allowed) and shape.share >= WIDENED
    return shape if fits else free_form(local, noise, shape.exact)


@subroutine
def _only_ripples(shape: Shape, sample: np.ndarray) -> bool:
    """Whether the residuals change sign from one sample to the next, as in gentle waves far shorter than the surface.

    A form of its own keeps them on one side for long stretches. Samples are in Morton order.
    """
    changes, was_above, facing = 0, False, 0.0
    for row in sample:
        residual, normal = distance(shape, vector(row.xyz))
        changes, was_above = changes + ((residual > 0) != was_above), residual > 0
        facing += abs(dot(normal, vector(row.normal)))
    return changes > CHANGES * len(sample) and facing > GENTLE * len(sample)


@subroutine
def _dominant(sample: np.ndarray, votes: np.ndarray, local: float, curved: bool) -> Shape:
    """Fit a few small parts of the sample, let each spread, and keep the one that explains most to within the noise."""
    size, best = max(LEAST_SEED, int(SEED_SHARE * len(sample))), free_form(local, local, False)
    part, gaps = np.empty_like(sample[:size]), np.empty(len(sample))
    for start in range(3 * STARTS if len(sample) >= CHOOSING_SAMPLE else STARTS):
        if start >= STARTS and best.kind != FREE_FORM:
            break
        seed = sample[scattered(start, len(sample))]
        for i in range(len(sample)):  # every other part keeps to samples that face as its seed does
            turn = 1 - abs(dot(vector(sample[i].normal), vector(seed.normal)))
            gaps[i] = length(minus(vector(sample[i].xyz), vector(seed.xyz))) * (1 + 2 * turn * (start % 2))
        for k in range(size):
            nearest = np.argmin(gaps)
            part[k], gaps[nearest] = sample[nearest], np.inf
        trial = simplest_shape(part[: size if start < 2 * STARTS else SMALL_SEED], votes, local, curved)
        if trial.sigma > LOOSE * local:
            continue
        trial = refine(trial, sample, CLOSE * trial.sigma, 12)
        enough = trial.share > PART and trial.share * len(sample) >= SAMPLES_PER_PARAMETER * FREEDOM[trial.kind]
        if enough and trial.sigma <= CLOSE * local and trial.gain > best.gain:
            best = trial
    return best


@subroutine
def _creased(shape: Shape, sample: np.ndarray, local: float) -> bool:
    """Whether the shape is well rounded, or its outliers turn away or form a plane. If not, all is gently uneven."""
    if shape.kind != PLANE and bend_of(shape, sample) > ROUNDED:
        return True
    rest, outliers, turned = np.empty_like(sample), 0, 0
    for row in sample:
        residual, normal = distance(shape, vector(row.xyz))
        if abs(residual) > INLIER * shape.sigma:
            rest[outliers] = row
            outliers += 1
            turned += abs(dot(normal, vector(row.normal))) < TURNED
    if 2 * turned >= outliers or outliers < LEAST_OUTLIERS:
        return 2 * turned >= outliers
    plane = fit_plane(rest[:outliers])
    return plane.share >= WHOLE and plane.sigma <= CLOSE * local and abs(dot(plane.axis, shape.axis)) < TILTED
