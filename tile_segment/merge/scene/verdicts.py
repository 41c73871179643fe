"""Which regions are really there, as which shape, and how precisely.

A region's own shape, the simpler ones that come near it, and free-form are its candidates. A judge gives each the
probability that it is real, and the likeliest is taken if that is high enough.
"""

from dataclasses import dataclass

import numpy as np

from tile_segment.merge.pieces import Summaries
from tile_segment.merge.scene.judge import Judge, ruling, squashed
from tile_segment.merge.scene.surroundings import in_context
from tile_segment.primitives import CONE, CYLINDER, FREE_FORM, NONE, PLANE, SPHERE, TORUS
from tile_segment.shapes.evidence import gather_evidence
from tile_segment.shapes.samples import Groups
from tile_segment.shapes.simplest import LEAST_BEND

RIVAL = 3.0  # times the rms of the region's own shape: a simpler one that misses by more is no candidate,
SAGGING, SAGGING_METRES = 0.015, 0.25  # unless by this share of the width, as an old floor or a drained roof may
LINE = 5.5  # sigmas: noise alone gives a line a width of 3.5 to 4
# The least probability that a region is a whole surface. A small one may be chance, while a large one must not be lost.
LEAST_WHOLE = 0.45
MANY_POINTS, WIDE = (3000, 30_000), (10, 40)  # points, and square metres: between the two it falls to nothing
LEAST_SURFACE, LEAST_REAL = 0.5, 0.1  # a large one is still foliage or free-form below these
SMOOTH_METRES = 0.02  # the judge is not told the size of smaller departures, so that a part may have any scale
# The judge's outputs. Logits: that a candidate is most of a true surface, that it is real even if only a part of one,
# and that it is no foliage. Then the logarithms of the factors on its two errors.
WHOLE, REAL, SURFACE, ERRORS = 0, 1, 2, slice(3, 5)


@dataclass(frozen=True)
class Verdicts:
    """A row for each region. Errors are standard deviations, in metres and radians."""

    shape: np.ndarray  # of SHAPE; of kind NONE if nothing is there
    confidence: np.ndarray
    whole: np.ndarray  # the probability that it is most of its surface
    arc: np.ndarray  # radians
    errors: np.ndarray  # (k, 2), of the radius and the direction


@dataclass(frozen=True)
class Candidates:
    region: np.ndarray  # rising
    shape: np.ndarray  # of SHAPE
    arc: np.ndarray
    errors: np.ndarray  # (c, 2) as the sample gives them. The judge knows by how much that falls short
    features: np.ndarray  # (c, f) float32


def pass_verdicts(groups: Groups, regions: Summaries, which: np.ndarray, judge: Judge) -> Verdicts:
    """On the regions `which`."""
    found = find_candidates(groups, regions, which)
    said = ruling(judge, found.features).astype(float)
    chance = (1 + np.tanh(said / 2)) / 2
    confidence = chance[:, REAL]
    order = np.lexsort((np.where(found.shape["kind"] == FREE_FORM, confidence.clip(LEAST_REAL), confidence), found.region))
    best = order[np.diff(found.region[order], append=-1) != 0]
    rows = which[found.region[best]]
    needed = LEAST_WHOLE * np.minimum(_fading(regions.points[rows], MANY_POINTS), _fading(regions.area[rows], WIDE))
    best = best[(chance[best, WHOLE] >= needed) & (chance[best, SURFACE] >= LEAST_SURFACE)]

    def spread(values: np.ndarray) -> np.ndarray:
        out = np.zeros((len(which), *values.shape[1:]), values.dtype)
        out[found.region[best]] = values[best]
        return out

    return Verdicts(*map(spread, (found.shape, confidence, chance[:, WHOLE], found.arc, found.errors * np.exp(said[:, ERRORS]))))


def _fading(size: np.ndarray, between: tuple[float, float]) -> np.ndarray:
    return np.interp(np.log(size + 1e-12), np.log(between), [1, 0])


def find_candidates(groups: Groups, regions: Summaries, which: np.ndarray) -> Candidates:
    """Their `region` is a place in `which`."""
    whole, fits = gather_evidence(groups, regions.shape, which)
    own, shapes = regions.shape["kind"][which], fits["surface"]
    fits[:, FREE_FORM] = fits[:, PLANE]  # it is weighed by how far from flat it is
    is_tried = (shapes["kind"] != NONE) & (shapes["share"] > 0)
    is_tried[:, FREE_FORM] = whole["samples"] > 0
    misses = np.where(is_tried, fits["rms"], np.inf)
    least = np.where(own == FREE_FORM, whole["unevenness"], misses[np.arange(len(own)), own])
    sagging = np.minimum(SAGGING * whole["width"], SAGGING_METRES)
    is_near = (misses <= RIVAL * least[:, None]) | (shapes["sigma"] <= sagging[:, None])
    is_near[:, CYLINDER:] &= fits["bend"][:, CYLINDER:] > LEAST_BEND
    is_near[:, FREE_FORM] = is_near[np.arange(len(own)), own] = True
    # Any plane fits a line, and so does a cylinder as thick as the noise.
    is_near[:, PLANE] &= whole["width"] >= LINE * shapes["sigma"][:, PLANE]
    is_near[:, CYLINDER] &= 2 * shapes["radius"][:, CYLINDER] >= LINE * shapes["sigma"][:, CYLINDER]
    region, kind = np.nonzero(is_tried & is_near)
    fit, rows = fits[region, kind], which[region]
    features = np.vstack(
        [
            *(np.equal.outer(np.arange(PLANE, FREE_FORM + 1), each) for each in (kind, own[region])),
            _of_fit(whole[region], fit, kind, misses[region], regions.points[rows], regions.area[rows]),
            in_context(regions)[:, rows],
        ]
    )
    features = np.nan_to_num(features.T).clip(-1, 1).astype(np.float32)
    shape = fit["surface"].copy()
    shape["kind"] = kind
    errors = np.hypot(fit["alone"], fit["jackknife"]) + 1e-9
    return Candidates(region, shape, fit["arc"], errors, features)


def _of_fit(
    whole: np.ndarray, fit: np.ndarray, kind: np.ndarray, misses: np.ndarray, points: np.ndarray, area: np.ndarray
) -> np.ndarray:
    shape, reach, noise = fit["surface"], whole["reach"], whole["noise"]
    rms, width, length = fit["rms"] + noise / 100, whole["width"] + noise, whole["length"] + noise
    is_round = (kind > PLANE) & (kind < FREE_FORM)
    radius = np.where(is_round, np.abs(shape["radius"]) + noise, width)
    tube = np.where(kind == TORUS, np.abs(shape["second"]) + noise, radius)
    ratios = [
        *(points / 200, whole["samples"] / 64, area / reach**2 / 50, area / reach**2 / points, area / width / length),
        *(length / width / 3, width / reach / 4, 20 * noise / reach, whole["off_curve"] / noise / 10),
        *(whole["unevenness"] / noise, whole["roughness"] / noise, (rms / noise) ** 2, (rms / whole["unevenness"]) ** 2),
        *(20 * rms / reach, 100 * rms / width, np.maximum(rms / SMOOTH_METRES, 1), (shape["sigma"] / rms) ** 4),
        *((fit["mean_miss"] / rms / 0.8) ** 8, 30 * fit["askew"], 30 * fit["bend"] + 0.01),
        *((np.minimum(misses[:, rival] / rms, 1e3) + 0.01) ** 2 for rival in range(PLANE, FREE_FORM)),
        *(radius / reach / 3, tube / reach / 3, tube / rms / 30, tube / radius, fit["depth"] * is_round / radius + 0.01),
        *(100 * fit[name][:, 0] / radius + 0.001 for name in ("alone", "jackknife")),
        *(100 * fit[name][:, 1] + 0.001 for name in ("alone", "jackknife")),
        fit["jackknife"][:, 1] / (fit["alone"][:, 1] + 1e-12) + 0.01,
    ]
    upright = np.abs(shape["axis"][:, 2]) * (kind != SPHERE)
    shares = [
        *(fit["serial"], fit["bowed"], fit["arc"] / np.pi - 1, fit["tube_arc"] / np.pi - 1, shape["share"]),
        *(np.abs(np.sin(shape["second"])) * (kind == CONE), shape["exact"], *whole["votes"].T),
        *(whole["votes"][np.arange(len(kind)), kind], upright, np.exp(-20 * upright), np.exp(-400 * (1 - upright))),
    ]
    return np.vstack([squashed(ratios), shares])
