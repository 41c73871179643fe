"""Which regions are really there, as which shape, and how precisely. A judge weighs each one's candidates."""

from dataclasses import dataclass

import numpy as np

from tile_segment.merge.pieces import Summaries
from tile_segment.merge.scene.candidates import find_candidates
from tile_segment.merge.scene.judge import Judge, ruling
from tile_segment.primitives import FREE_FORM, NONE, PLANE
from tile_segment.shapes.samples import Groups

# The judge's outputs. Logits: that a candidate is most of a true surface and would be found again, that it is real even
# if only a large part of one, and that it is no foliage. Then the logarithms of the factors on its two errors.
WHOLE, REAL, SURFACE, ERRORS = 0, 1, 2, slice(3, 5)
LEAST_SURFACE, LEAST_REAL = 0.5, 0.1  # below these probabilities a region is foliage, or has no primitive
# A small region may be chance, so it must be likely to be whole. A large one must not be lost, however doubtful.
LEAST_WHOLE = 0.37
MANY_POINTS = 1500, 9000  # between these, that falls to nothing
PLANE_AREA, PLANE_POINTS = (0.5, 2.0), (90, 180)  # and for a plane, as it passes both its square metres and its points
KEPT = 2.0  # a large region keeps the primitive that fits it, flaws and all, unless another is so many times as likely


@dataclass(frozen=True)
class Verdicts:
    """A row for each region."""

    shape: np.ndarray  # of SHAPE; of kind NONE if it is no instance
    is_surface: np.ndarray  # even then, unless it is foliage or a mere few points
    confidence: np.ndarray  # the probability that it is real
    whole: np.ndarray  # and that it is most of its surface
    arc: np.ndarray  # radians
    errors: np.ndarray  # (k, 2): the standard deviations of the radius and the direction, in metres and radians


def pass_verdicts(groups: Groups, regions: Summaries, which: np.ndarray, judge: Judge) -> Verdicts:
    """On the regions `which`."""
    found = find_candidates(groups, regions, which)
    said, kind, rows = ruling(judge, found.features).astype(float), found.shape["kind"], which[found.region]
    chance = (1 + np.tanh(said / 2)) / 2
    own = regions.shape["kind"][rows]
    is_settled = (own != FREE_FORM) & (regions.points[rows] >= MANY_POINTS[1])
    merit = chance[:, REAL] * np.where(is_settled & (kind == own), KEPT, 1)
    order = np.lexsort((merit.clip(LEAST_REAL * ((kind == FREE_FORM) & ~is_settled)), found.region))
    best = order[np.diff(found.region[order], append=-1) != 0]
    best = best[chance[best, SURFACE] >= LEAST_SURFACE]
    is_listed = chance[:, WHOLE] >= _needed(kind, regions.points[rows], regions.area[rows])

    def by_region(values: np.ndarray) -> np.ndarray:
        out = np.zeros((len(which), *values.shape[1:]), values.dtype)
        out[found.region[best]] = values[best]
        return out

    shape, errors = found.shape.copy(), found.errors * np.exp(said[:, ERRORS])
    shape["kind"][~is_listed] = NONE
    return Verdicts(
        *map(by_region, (shape, np.ones(len(kind), bool), chance[:, REAL], chance[:, WHOLE], found.arc, errors))
    )


def _needed(kind: np.ndarray, points: np.ndarray, area: np.ndarray) -> np.ndarray:
    def fading(size: np.ndarray, between: tuple[float, float]) -> np.ndarray:
        return np.interp(np.log(size + 1e-12), np.log(between), [1, 0])

    as_plane = np.where(kind == PLANE, np.maximum(fading(area, PLANE_AREA), fading(points, PLANE_POINTS)), 1)
    return LEAST_WHOLE * np.minimum(fading(points, MANY_POINTS), as_plane)
