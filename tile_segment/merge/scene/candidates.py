"""The shapes that each region might be, and the evidence for each as inputs for a judge.

They are its own shape, the simpler ones that come near it, and free-form.
"""

from dataclasses import dataclass

import numpy as np

from tile_segment.merge.pieces import Summaries
from tile_segment.merge.scene.judge import squashed
from tile_segment.merge.scene.surroundings import in_context
from tile_segment.primitives import CONE, CYLINDER, FREE_FORM, NONE, PLANE, SPHERE, TORUS
from tile_segment.shapes.evidence import gather_evidence
from tile_segment.shapes.samples import Groups
from tile_segment.shapes.simplest import LEAST_BEND

RIVAL = 3.0  # times the rms of the region's own shape: a simpler one that misses by more is no candidate,
SAGGING, SAGGING_METRES = 0.015, 0.25  # unless by this share of the width, as an old floor or a drained roof may
LINE = 5.5  # sigmas: noise alone gives a line a width of 3.5 to 4
SMOOTH_METRES = 0.02  # the judge is not told the size of smaller departures, so that a part may have any scale


@dataclass(frozen=True)
class Candidates:
    region: np.ndarray  # rising
    shape: np.ndarray  # of SHAPE
    arc: np.ndarray
    errors: np.ndarray  # (c, 2) as the sample gives them. The judge knows by how much that falls short
    features: np.ndarray  # (c, f) float32, between -1 and 1


@np.errstate(all="ignore")  # a fit to a few equal points has no finite errors
def find_candidates(groups: Groups, regions: Summaries, which: np.ndarray) -> Candidates:
    """Their `region` is a place in `which`."""
    whole, fits = gather_evidence(groups, regions.shape, which)
    own, is_tried = regions.shape["kind"][which], (fits["surface"]["kind"] != NONE) & (fits["surface"]["share"] > 0)
    fits[:, FREE_FORM], is_tried[:, FREE_FORM] = fits[:, PLANE], whole["samples"] > 0  # it is weighed against a plane
    misses = np.where(is_tried, fits["rms"], np.inf)
    region, kind = np.nonzero(is_tried & _could_be(whole, fits, own, misses))
    fit, rows = fits[region, kind], which[region]
    features = [
        *(np.equal.outer(np.arange(PLANE, FREE_FORM + 1), each) for each in (kind, own[region])),
        _of_fit(whole[region], fit, kind, misses[region], regions.points[rows], regions.context["ground"][rows]),
        in_context(regions)[:, rows],
    ]
    shape, errors = fit["surface"].copy(), np.hypot(fit["alone"], fit["jackknife"]) + 1e-9
    shape["kind"], inputs = kind, np.nan_to_num(np.vstack(features).T).clip(-1, 1).astype(np.float32)
    return Candidates(region, shape, fit["arc"], np.nan_to_num(errors, nan=1e9, posinf=1e9), inputs)


def _could_be(whole: np.ndarray, fits: np.ndarray, own: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """(regions, primitives)"""
    shapes, each = fits["surface"], np.arange(len(own))
    least = np.where(own == FREE_FORM, whole["unevenness"], misses[each, own])
    sagging = np.minimum(SAGGING * whole["width"], SAGGING_METRES)
    could = (misses <= RIVAL * least[:, None]) | (shapes["sigma"] <= sagging[:, None])
    could[:, CYLINDER:] &= fits["bend"][:, CYLINDER:] > LEAST_BEND
    could[:, FREE_FORM] = could[each, own] = True
    # Any plane fits a line, and so does a cylinder as thick as the noise.
    could[:, PLANE] &= whole["width"] >= LINE * shapes["sigma"][:, PLANE]
    could[:, CYLINDER] &= 2 * shapes["radius"][:, CYLINDER] >= LINE * shapes["sigma"][:, CYLINDER]
    return could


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
        *(
            whole["unevenness"] / noise,
            whole["roughness"] / noise,
            (rms / noise) ** 2,
            (rms / whole["unevenness"]) ** 2,
        ),
        *(20 * rms / reach, 100 * rms / width, np.maximum(rms / SMOOTH_METRES, 1), (shape["sigma"] / rms) ** 4),
        *((fit["mean_miss"] / rms / 0.8) ** 8, 30 * fit["askew"], 30 * fit["bend"] + 0.01),
        *((np.minimum(misses[:, rival] / rms, 1e3) + 0.01) ** 2 for rival in range(PLANE, FREE_FORM)),
        *(
            radius / reach / 3,
            tube / reach / 3,
            tube / rms / 30,
            tube / radius,
            fit["depth"] * is_round / radius + 0.01,
        ),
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
