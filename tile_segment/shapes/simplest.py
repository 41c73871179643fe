"""The primitive that fits a sample best for its number of parameters."""

import numpy as np

from tile_segment.geometry.algebra import accumulate, principal_axes, vector
from tile_segment.kernels import subroutine
from tile_segment.primitives import CONE, CYLINDER, PLANE, TORUS
from tile_segment.shapes.guesses import Axis, guess_axes, guess_plane, guess_revolved
from tile_segment.shapes.refine import FREEDOM, INLIER, QUIETEST, refine, rms
from tile_segment.shapes.surface import Shape, distance, free_form

LEAST_BEND = 0.006  # the variance of the normals over an arc of 15 degrees
FAR_BETTER = 0.1  # a curved shape with this share of the rms needs only this share of that bend
# In log-likelihood per sample.
PRICE, PRICE_PER_SAMPLE = 2.0, 0.05  # of a parameter: one over the whole sample, and one on each, for unevenness
VOTE_WORTH = 0.4  # of the network's votes, if all are for one primitive
# When the search for something better ends early.
NEARLY_ALL = 0.95  # a share of inliers
FLAT, FLAT_VOTES = 1.2, 0.8  # a plane within this many times the unevenness, with this share of the votes
PERFECT = 1.05 * QUIETEST  # times the noise: no shape can come closer
BEHIND = 1.1  # times the best rms, after a few steps: it will not catch up
GUESSES, FIRST_STEPS = 2, 8  # that are tried for a cone or a torus, and the steps that each gets
LEAST_CURVED = 12  # samples
SAMPLES_TO_FIT = 2.5


@subroutine
def fit_plane(sample: np.ndarray) -> Shape:
    guess = guess_plane(sample)
    return refine(guess, sample, rms(guess, sample, np.inf), 12)


@subroutine
def simplest_shape(sample: np.ndarray, votes: np.ndarray, local: float, curved: bool) -> Shape:
    """The shape with the best gain, less a price for each parameter, plus a little for the network's votes."""
    best = fit_plane(sample)
    is_flat = best.share > NEARLY_ALL and best.sigma < FLAT * local and votes[PLANE] > FLAT_VOTES
    if not curved or is_flat or len(sample) < LEAST_CURVED:
        return best
    axes, price = guess_axes(sample), PRICE_PER_SAMPLE + PRICE / len(sample)
    record = best.gain - price * FREEDOM[PLANE] + VOTE_WORTH * votes[PLANE]
    for kind in range(CYLINDER, TORUS + 1):
        is_perfect = best.share > NEARLY_ALL and best.sigma < PERFECT * best.noise
        if is_perfect or len(sample) < SAMPLES_TO_FIT * FREEDOM[kind]:
            break
        trial = roughly(kind, sample, axes, local)
        if not (trial.sigma <= BEHIND * best.sigma or trial.gain >= best.gain):
            continue
        trial = refine(trial, sample, FLAT * trial.sigma, 16)
        merit = trial.gain - price * FREEDOM[kind] + VOTE_WORTH * votes[kind]
        needed = LEAST_BEND * (FAR_BETTER if trial.sigma < FAR_BETTER * best.sigma else 1)
        if merit > record and bend_of(trial, sample) > needed:
            best, record = trial, merit
    return best


@subroutine
def roughly(kind: int, sample: np.ndarray, axes: tuple[Axis, ...], local: float) -> Shape:
    """A few steps from the closest guess. A cone or a torus has false minima, so it gets a second start if need be."""
    misses = np.empty(len(axes))
    for k, (place, direction) in enumerate(axes):
        miss = rms(guess_revolved(kind, sample, place, direction), sample, np.inf)
        misses[k] = miss if miss < np.inf else np.inf  # and not NaN
    best = free_form(np.inf, local, False)
    for start in range(GUESSES if kind in (CONE, TORUS) else 1):
        k = 0 if start and misses[0] < np.inf else int(np.argmin(misses))  # the first axis may fit ill, yet leads well
        if misses[k] < np.inf and best.sigma > FLAT * local:
            trial = refine(guess_revolved(kind, sample, axes[k][0], axes[k][1]), sample, misses[k], FIRST_STEPS)
            best, misses[k] = trial if trial.gain > best.gain else best, np.inf
    return best


@subroutine
def bend_of(shape: Shape, sample: np.ndarray) -> float:
    """The variance of the shape's normals over its inliers. A wall that barely bends is not a huge cylinder."""
    moments, count = np.zeros((3, 3)), 1e-9
    for row in sample:
        residual, normal = distance(shape, vector(row.xyz))
        if abs(residual) <= INLIER * shape.sigma:
            accumulate(moments, normal, 1.0)
            count += 1
    principal_axes(moments)
    return 1 - max(moments[0, 0], moments[1, 1], moments[2, 2]) / count
