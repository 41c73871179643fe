"""Scanners: where their rays go."""

from collections.abc import Callable

import numpy as np

from tile_segment.primitives import NONE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.solids import frame, weld
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.surfaces import length, unit

PILOT_RAYS = 3000
MAX_RAYS_PER_POINT = 3


def _spend(scan: Callable[[int], Hits], points: int) -> Hits:
    """Call `scan` with as many rays as give about `points` hits."""
    return scan(int(points / max(len(scan(PILOT_RAYS)) / PILOT_RAYS, 1 / MAX_RAYS_PER_POINT)))


def _grid(rays: int, aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """About `rays` places in the unit square, with `aspect` times as many steps in u as in v."""
    rows = max(2, round(np.sqrt(rays / aspect)))
    columns = max(2, rays // rows)
    return np.repeat(np.arange(columns) / columns, rows), np.tile(np.arange(rows) / rows, columns)


def _spherical(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    level = np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])


def clear_spots(dice: Dice, stage: Stage, spots: np.ndarray, count: int) -> np.ndarray:
    """The first `count` spots that stand in the open, or else those that come closest."""
    probe = unit(dice.normal(size=(100, 3)))
    clearance = []
    for spot in spots:
        ranges = length(stage.cast(spot, probe).ray)
        clearance.append(min(np.quantile(ranges, 0.1), 0.8) if len(ranges) > 30 else 0)
    order = np.argsort(np.negative(clearance), kind="stable")[:count]
    return spots[order]


def thin(hits: Hits, points: int) -> Hits:
    """One point per cube, as survey software exports it, with cubes that leave about `points`."""
    if len(hits) < 2:
        return hits
    side = float(np.ptp(hits.xyz, axis=0).max() / np.sqrt(points))
    for _ in range(4):
        kept = weld(hits.xyz, side)[0]
        side *= (len(kept) / points) ** 0.8
    return hits[np.sort(kept)]


def tripods(dice: Dice, stage: Stage, spots: np.ndarray, points: int, reach: float = np.inf) -> Hits:
    """One to four stations, each an angular grid."""
    stations = clear_spots(dice, stage, spots, dice.pick(1, 2, 3, 4, weights=(2, 3, 4, 4)))
    low, high = np.radians([dice.uniform(-62, -30), dice.pick(90, 75, 60, 45)])
    stretch = dice.pick(1, dice.size(0.5, 2), dice.size(2, 8), 1 / dice.size(2, 5), weights=(6, 2, 1.5, 0.7))
    starts, jitter = dice.uniform(0, 7, len(stations)), dice.pick(0, 0, 0.1, 0.3)

    def scan(rays: int) -> Hits:
        u, v = _grid(rays // len(stations), stretch * 2 * np.pi / (high - low))
        u = u + dice.normal(0, jitter / len(np.unique(u)), len(u))
        elevation = low + (high - low) * v
        return Hits.join(
            [
                stage.cast(spot, _spherical(starts[i] + 2 * np.pi * u, elevation), i, reach)
                for i, spot in enumerate(stations)
            ]
        )

    return thin(_spend(scan, 2 * points), points) if dice.chance(0.25) else _spend(scan, points)


def walk(dice: Dice, stage: Stage, spots: np.ndarray, points: int, reach: float = np.inf) -> Hits:
    """A hand-held scanner: a few tilted rings from each of many places."""
    places = clear_spots(dice, stage, spots, len(spots) * 2 // 3)
    rings, spread = dice.pick(32, 64, 0, 0), dice.uniform(0.3, 0.8)

    def scan(rays: int) -> Hits:
        parts = []
        for i, place in enumerate(places):
            count = rays // len(places)
            u, v = _grid(count, count / rings**2) if rings else dice.random((2, count))
            tilt = frame(dice.normal(0, 0.6, 3) + np.array([0, 0, 1]))
            parts.append(stage.cast(place, _spherical(2 * np.pi * u, spread * (2 * v - 1)) @ tilt.T, i, reach))
        return Hits.join(parts)

    return _spend(scan, points)


def sweep(dice: Dice, stage: Stage, places: np.ndarray, points: int) -> Hits:
    """One turn of a spinning lidar at each place: dense along its few lines, and sparse across them."""
    beams, spread = dice.pick(16, 32, 64, 128, weights=(2, 2, 3, 2)), dice.uniform(0.25, 0.8)
    steps = min(int(dice.size(900, 5000)), max(points // (beams * len(places)), 200))
    u, v = _grid(beams * steps, steps / beams)
    fan = _spherical(2 * np.pi * u, spread * (2 * v - dice.pick(1, dice.uniform(0.7, 1.6))))
    tilts = dice.normal(0, dice.pick(0.01, 0.01, 0.4), (len(places), 3)) + np.array([0, 0, 1])
    return Hits.join([stage.cast(place, fan @ frame(tilts[i]).T, i) for i, place in enumerate(places)])


def orbit(dice: Dice, stage: Stage, spots: np.ndarray, subject: np.ndarray, points: int) -> Hits:
    """A hand-held scanner that is pointed at the points `subject` from many places."""
    places, spread = clear_spots(dice, stage, spots, dice.count(6, len(spots) * 2 // 3)), dice.uniform(0.25, 0.7)
    station = np.sort(dice.integers(len(places), size=points))
    targets = subject[dice.integers(len(subject), size=points)] + dice.normal(0, spread, (points, 3))
    return stage.cast(places[station], unit(targets - places[station]), station)


def on_foot(dice: Dice, stage: Stage, spots: np.ndarray, points: int, reach: float = np.inf) -> Hits:
    return dice.pick(tripods, walk, weights=(4, 1))(dice, stage, spots, points, reach)


def drive(dice: Dice, stage: Stage, distance: float, lane: float, points: int) -> Hits:
    """Profile scanners on a vehicle that drives along x from the origin."""
    height, yaw, pitch = dice.uniform(1.9, 2.8), dice.uniform(0, 0.9), dice.uniform(0, 0.7)
    planes = [frame((1, side * yaw, pitch)) for side in dice.pick((1,), (1, -1), (1, -1))]
    aspect, sway = distance / 50 / dice.size(0.6, 3), dice.uniform(0, 0.4)

    def scan(rays: int) -> Hits:
        u, v = _grid(rays // len(planes), aspect)
        x = distance * (u + v * u[u > 0][0])
        origins = np.column_stack([x, lane + sway * np.sin(x / 6), np.full(len(x), height)])
        fan = _spherical(2 * np.pi * v, np.zeros(len(v)))
        return Hits.join([stage.cast(origins, fan @ plane.T, i, 40) for i, plane in enumerate(planes)])

    return _spend(scan, points)


def fly(dice: Dice, stage: Stage, extent: float, points: int, returns: int = 3) -> Hits:
    """Overlapping strips over a square around the origin, with further returns from under the leaves."""
    strips, pattern = dice.pick(1, 2, 2, 3), dice.pick("lines", "zigzag", "random")
    aspect, jitter, course = dice.size(0.4, 2.5), dice.size(0.02, 0.4), dice.uniform(0, np.pi)
    parts = []
    for strip in range(strips):
        u, v = _grid(int(1.8 * points / strips), aspect)
        step = u[u > 0][0]
        if pattern == "zigzag":
            u = u + step * np.where(np.round(u / step) % 2, v, 1 - v)
        along, across = (
            np.array([u, v]) - 0.5 + dice.normal(0, step * (3 if pattern == "random" else jitter), (2, len(u)))
        )
        angle = course + dice.pick(0, 0, np.pi / 2) + dice.normal(0, 0.03)
        forward, side = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0]])
        targets = 1.42 * extent * (np.outer(along, forward) + np.outer(across, side))
        inside = (abs(targets).max(1) < extent / 2) & (across < dice.uniform(0.1, 1.2) if strip else True)
        lean = np.outer(dice.uniform(-0.4, 0.4) + 0.3 * across[inside], side) + dice.pick(0, 0, 0.25) * forward
        directions = unit(lean - np.array([0, 0, 1]))
        hits = stage.cast(targets[inside] + directions * 70 / directions[:, 2:], directions, strip)
        for _ in range(returns):
            parts.append(hits)
            hits = hits[(stage.primitive[hits.triangle] == NONE) & (dice.random(len(hits)) < 0.5)]
            hits = stage.cast(hits.xyz + 1.2 * unit(hits.ray), unit(hits.ray), strip)
    hits = Hits.join(parts)
    return Hits(hits.xyz, hits.triangle, unit(hits.ray), hits.station)


def depth_cameras(dice: Dice, stage: Stage, extent: float, points: int) -> Hits:
    """Pinhole views from above of what lies within `extent` of the origin."""
    views = dice.count(1, 4)
    places = _spherical(dice.uniform(0, 7, views), dice.uniform(0.45, 1.3, views)) * extent * dice.uniform(1.8, 3)
    return pinholes(stage, places, extent, points)


def pinholes(stage: Stage, places: np.ndarray, extent: float, points: int) -> Hits:
    """A view from each place, of what lies within `extent` of the origin."""

    def scan(rays: int) -> Hits:
        u, v = _grid(rays // len(places), 1.3)
        pixels = unit(np.column_stack([(2 * u - 1), (2 * v - 1) / 1.3, np.full(len(u), length(places[0]) / extent)]))
        return Hits.join([stage.cast(place, pixels @ frame(-place).T, i) for i, place in enumerate(places)])

    return _spend(scan, points)
