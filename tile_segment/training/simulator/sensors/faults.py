"""The faults that make real scans rough. Any of them can be added to any scene, alone or together."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.sensors.effects import Effects, median_spacing
from tile_segment.training.simulator.sensors.scanners import clear_spots, sweep, tripods
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.surfaces import dot, length, unit


@dataclass(frozen=True)
class Measured:
    """A scan before its faults of position."""

    hits: Hits
    clean: np.ndarray  # (n, 3)
    normal: np.ndarray  # (n, 3)
    instance: np.ndarray  # (n,)
    leaf: np.ndarray  # (n,) bool
    spacing: float


def rescan(dice: Dice, faults: Collection[str], stage: Stage, hits: Hits, effects: Effects) -> tuple[Hits, Effects]:
    """The faults that lie in where the rays go, and the quiet that lets the others show."""
    if effects.errors is not None:  # such a sensor has worked out its own faults
        return hits, effects
    if {"terraces", "ripples", "as-built", "matched", "rounded"} & set(faults) and dice.chance(0.7):
        quiet = dice.size(0.005, 0.12)
        effects = replace(effects, noise=quiet, noise_limits=(0, np.inf), waviness=0, misregistration=0, depth_step=0)
    is_on_the_ground = np.ptp(length(hits.ray)) > 0.01  # aircraft and samples of a part give unit rays
    if "lines" in faults and is_on_the_ground:
        places = (hits.xyz - hits.ray)[dice.integers(len(hits), size=dice.pick(1, 1, 2, 2, 3))]
        swept, noise = sweep(dice, stage, places, len(hits)), dice.size(0.002, 0.03)
        hits = swept if len(swept) > len(hits) / 100 else hits  # from high above, a level sweep meets nothing
        effects = replace(effects, noise_limits=(noise, noise), scatter=0, waviness=0, depth_step=0)
    if "mixed" in faults:
        spacing = median_spacing(dice, hits.xyz)
        some = hits[dice.integers(len(hits), size=12)]
        spot = clear_spots(dice, stage, some.xyz - unit(some.ray) * spacing * dice.size(8, 40), 1)
        close = tripods(dice, stage, spot, len(hits) // 2, spacing * dice.size(30, 150))
        # The noise is that of the first scan, whose spacing no longer is the median.
        noise = float(np.clip(effects.noise * spacing, *effects.noise_limits))
        effects = replace(effects, noise_limits=(noise, noise), misregistration=0, noise_growth=0, depth_step=0)
        hits = Hits.join([hits, replace(close, station=close.station + hits.station.max() + 1)])
    return hits, effects


def _mixed(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """The last station is a quieter scanner."""
    quieter = (scan.hits.station == scan.hits.station.max()) & ~scan.leaf
    return np.where(quieter[:, None], scan.clean + (xyz - scan.clean) * dice.size(0.05, 0.6), xyz)


def _flattened(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """Part of the largest surface has no noise at all, as a lake that was levelled."""
    largest = scan.instance == np.bincount(scan.instance).argmax()
    depth = dice.waves(scan.clean, scan.spacing * dice.size(150, 600))
    return np.where(
        (largest & (depth >= np.quantile(depth[largest], dice.uniform(0.3, 0.75))))[:, None], scan.clean, xyz
    )


def _as_built(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """Surfaces are only as flat as they were built: off by millimetres over metres, and some are textured too."""
    wavelength = scan.spacing * dice.size(40, 400)
    bow = dice.waves(scan.clean, wavelength) + dice.size(0.02, 0.3) * dice.waves(scan.clean, wavelength / 4)
    texture = dice.waves(scan.clean, scan.spacing * dice.size(4, 15)) * scan.spacing * dice.size(0.02, 0.2)
    is_textured = (dice.random(scan.instance.max() + 1) < dice.pick(0, 0.3))[scan.instance]
    return xyz + (wavelength * dice.size(0.0004, 0.003) * bow + texture * is_textured)[:, None] * scan.normal


def _settled(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """Old floors sag, roofs drain and pipes are dented: by up to a hundredth of each surface's width."""
    counts, xyz = np.bincount(scan.instance), xyz.copy()
    chosen = (counts > 200) & (dice.random(len(counts)) < dice.uniform(0.3, 1))
    rows = np.split(np.argsort(scan.instance, kind="stable"), np.cumsum(counts))
    for own in (rows[instance] for instance in np.flatnonzero(chosen)):
        width = np.sqrt(12 * np.linalg.eigvalsh(np.cov(scan.clean[own].T))[1].clip(1e-12))
        long, short = (dice.waves(scan.clean[own], width * dice.size(*span)) for span in ((0.7, 3), (0.15, 0.7)))
        depth = min(width * dice.size(0.001, 0.012), 0.2) * (long + dice.size(0.05, 0.5) * short)
        xyz[own] += depth[:, None] * scan.normal[own]
    return xyz


def _smoothed(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """Mobile mappers move each point on to the plane of its neighbours, so noise turns into quiet lumps."""
    drift = np.column_stack([dice.waves(xyz, scan.spacing * dice.size(10, 40)) for _ in range(3)])
    xyz = xyz + scan.spacing * (dice.size(0.05, 0.5) * drift + dice.normal(0, dice.size(0.1, 0.6), xyz.shape))
    near = KDTree(xyz, balanced_tree=False).query(xyz, min(dice.count(12, 36), len(xyz)))[1]
    for _ in range(dice.count(1, 2)):
        middle = xyz[near].mean(axis=1)
        offsets = xyz[near] - middle[:, None]
        normal = np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets)[1][..., 0]
        xyz = xyz - dot(xyz - middle, normal)[:, None] * normal
    return xyz


def _ripples(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """A stereo camera's errors of depth are smooth across its image, and grow with the range."""
    wavelength, ranges = scan.spacing * dice.size(6, 60), length(scan.hits.ray)
    typical = np.median(ranges)
    image = unit(scan.hits.ray) * typical if np.ptp(ranges) > 0.01 else scan.clean
    waves = (dice.waves(image, wavelength) + dice.waves(image, wavelength * dice.uniform(0.5, 2))) / 2**0.5
    height = wavelength * dice.size(0.006, 0.035) * np.minimum(ranges / typical, 2) ** dice.pick(1, 2)
    return xyz + (height * waves)[:, None] * unit(scan.hits.ray)


def _matched(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """Matching images smooths: creases are rounded, crowns become lumps, and the noise comes in bumps."""
    distance, near = KDTree(xyz, balanced_tree=False).query(xyz, min(dice.count(4, 14), len(xyz)))
    weight = np.exp(-np.square(distance / (scan.spacing * dice.uniform(1.5, 4))))
    shift = np.einsum("nk,nki->ni", weight, xyz[near]) / weight.sum(1, keepdims=True) - xyz
    shift = np.where(scan.leaf[:, None], shift, dot(shift, scan.normal)[:, None] * scan.normal)
    bumps = np.add(*(dice.waves(xyz, scan.spacing * dice.size(4, 25)) for _ in range(2))) * dice.size(0.03, 0.2)
    way = dice.pick(scan.normal, unit(scan.hits.ray))
    return xyz + dice.uniform(0.4, 1) * shift + (scan.spacing * bumps)[:, None] * way


def _terraces(dice: Dice, scan: Measured, xyz: np.ndarray) -> np.ndarray:
    """Depth comes in steps: along a camera's axis if the rays have one, and otherwise along each ray."""
    ray, step = unit(scan.hits.ray), scan.spacing * dice.size(0.5, 3.5)
    axes = np.array([np.bincount(scan.hits.station, column) for column in ray.T]).T
    cosine = dot(ray, unit(axes)[scan.hits.station])
    cosine = cosine if cosine.min() > 0.5 else np.ones(len(ray))
    depth = dot(xyz - scan.hits.xyz + scan.hits.ray, ray) * cosine
    if np.ptp(length(scan.hits.ray)) <= 0.01:  # there is no origin, so heights are in steps, as in an elevation model
        return np.column_stack([xyz[:, :2], np.round(xyz[:, 2] / step * 2) * step / 2])
    return xyz + ((np.round(depth / step) * step - depth) / cosine)[:, None] * ray


# In the order in which they arise. Lines come before these, and rounding after.
_SPOILERS: dict[str, Callable[[Dice, Measured, np.ndarray], np.ndarray]] = {
    "mixed": _mixed,
    "flattened": _flattened,
    "as-built": _as_built,
    "settled": _settled,
    "ripples": _ripples,
    "matched": _matched,
    "smoothed": _smoothed,
    "terraces": _terraces,
}
FAULTS: tuple[str, ...] = ("lines", *_SPOILERS, "rounded")


def spoil(dice: Dice, faults: Collection[str], scan: Measured, xyz: np.ndarray) -> np.ndarray:
    for name, spoiler in _SPOILERS.items():
        xyz = spoiler(dice, scan, xyz) if name in faults else xyz
    return xyz


def round_off(dice: Dice, xyz: np.ndarray, spacing: float) -> tuple[np.ndarray, float]:
    """Coordinates saved with too few digits, and the step. A few scans were turned afterwards."""
    step, axes = spacing * dice.size(0.4, 4.5), dice.rotation() if dice.chance(0.12) else np.eye(3)
    shift = dice.uniform(0, step, 3)
    return (np.round((xyz @ axes + shift) / step) * step - shift) @ axes.T, step
