"""What a real sensor does to the exact points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.surfaces import dot, length, unit


@dataclass(frozen=True)
class Effects:
    """Lengths are in median spacings, and shares are of all points."""

    noise: float = 0  # along the ray
    noise_limits: tuple[float, float] = (0, np.inf)  # metres
    scatter: float = 0  # noise in every direction, as a share of the noise along the ray
    noise_growth: float = 0  # the power of the range that the noise follows
    misregistration: float = 0
    waviness: float = 0
    depth_step: float = 0
    grazing: float = 0  # the cosine of incidence below which points start to drop out
    ghosts: float = 0  # a share of the depth jumps
    outliers: float = 0
    duplicates: float = 0
    rounding: float = 0  # metres
    errors: np.ndarray | None = None  # (n, 3) metres, from a sensor that works out its own errors and dropouts


def scanner_effects(dice: Dice) -> Effects:
    """Mostly mild."""

    def sometimes(probability: float, low: float, high: float) -> float:
        return dice.size(low, high) * dice.chance(probability)

    return Effects(
        noise=dice.pick(0, dice.size(0.02, 0.25), dice.uniform(0.2, 0.5), dice.size(0.5, 1.3), weights=(7, 63, 25, 5)),
        scatter=dice.pick(0, 0.2, dice.random()),
        noise_growth=dice.pick(0, 0, 0.5),
        misregistration=sometimes(0.3, 0.03, 0.3),
        waviness=sometimes(0.15, 0.04, 0.3),
        depth_step=sometimes(0.06, 0.1, 0.7),
        grazing=sometimes(0.5, 0.04, 0.25),
        ghosts=sometimes(0.35, 0.05, 0.5),
        outliers=sometimes(0.5, 1e-4, 4e-3),
        duplicates=sometimes(0.1, 0.005, 0.1),
        rounding=dice.pick(0, 0.001),
    )


def median_spacing(dice: Dice, xyz: np.ndarray) -> float:
    """The side of the square of surface that a typical point has to itself."""
    share = min(1, 60_000 / len(xyz))
    some = xyz[dice.random(len(xyz)) < share]
    neighbours = min(9, len(some))
    reach = KDTree(some, balanced_tree=False).query(some[dice.integers(len(some), size=1000)], [neighbours])[0]
    return float(np.median(reach) * np.sqrt(np.pi / 8 * share))


def survivors(dice: Dice, effects: Effects, hits: Hits, facets: np.ndarray) -> Hits:
    """Drop points at grazing angles, and repeat the duplicates."""
    kept = abs(dot(unit(hits.ray), facets)) >= effects.grazing * dice.random(len(hits))
    return hits[np.repeat(np.arange(len(hits)), kept * (1 + (dice.random(len(hits)) < effects.duplicates)))]


def patchy(dice: Dice, stage: Stage, hits: Hits, delicate: np.ndarray) -> Hits:
    """Lose blotches anywhere, and among the `delicate` hits most of some faces: the dark, the glossy and the thin."""
    area = np.bincount(stage.instance, length(stage.area_normals)) / 2
    risk = np.where(area < 0.05, dice.pick(0.1, 0.4, 0.8), dice.size(0.02, 0.2))
    limit = np.where(dice.random(len(area)) < risk, dice.uniform(-2, 0.5, len(area)), np.inf)
    limit = np.minimum(np.where(delicate, limit[stage.instance[hits.triangle]], np.inf), dice.uniform(1.1, 2.5))
    return hits[dice.waves(hits.xyz, dice.size(0.3, 1.5)) + dice.normal(0, 0.2, len(hits)) < limit]


def measure(
    dice: Dice, effects: Effects, hits: Hits, clean: np.ndarray, normal: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points as measured, which of them are ghosts or outliers, and which are outliers."""
    count, ranges, direction = len(hits), length(hits.ray), unit(hits.ray)
    sigma = np.clip(effects.noise * spacing, *effects.noise_limits)
    sigma = sigma * np.minimum(ranges / np.median(ranges), 4) ** effects.noise_growth
    error = sigma * dice.normal(size=count)
    if step := effects.depth_step * spacing:
        error = np.round((ranges + error) / step) * step - ranges
    xyz = clean + error[:, None] * direction
    if effects.errors is not None:
        xyz += effects.errors
    if effects.scatter:
        xyz += effects.scatter * sigma[:, None] * dice.normal(size=(count, 3))
    if effects.misregistration:
        shifts = dice.normal(0, effects.misregistration * spacing, (hits.station.max() + 1, 3))
        xyz += (shifts - shifts.mean(0))[hits.station]
    if effects.waviness:
        xyz += effects.waviness * spacing * dice.waves(clean, spacing * dice.size(8, 40))[:, None] * normal

    stray = dice.random(count) < effects.outliers
    xyz[stray] += unit(dice.normal(size=(stray.sum(), 3))) * spacing * dice.uniform(4, 30, (stray.sum(), 1))
    outlier = stray.copy()
    if effects.ghosts:
        # A beam that straddles an edge returns a range between its own and its neighbour's.
        jump = np.diff(ranges, append=ranges[-1])
        gap = np.diff(clean, axis=0, append=clean[-1:])
        edge = (abs(dot(gap, normal)) > 3 * spacing) & (length(gap) < 1.1 * abs(jump)) & (abs(jump) < 60 * spacing)
        ghost = edge & (dice.random(count) < effects.ghosts)
        xyz[ghost] += (jump[ghost] * dice.uniform(0.2, 0.8, ghost.sum()))[:, None] * direction[ghost]
        stray |= ghost
    repeat = np.flatnonzero((clean[1:] == clean[:-1]).all(1))
    for column in (xyz, stray, outlier):
        column[repeat + 1] = column[repeat]
    return xyz, stray, outlier
