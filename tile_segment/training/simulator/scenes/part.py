"""CAD parts, sampled over their whole surface."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.sensors.effects import Effects
from tile_segment.training.simulator.solids import IDENTITY, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.surfaces import length
from tile_segment.training.simulator.things import bodies


def _random(dice: Dice, stage: Stage, count: int) -> Hits:
    return stage.sample(dice, count)


def _even(dice: Dice, stage: Stage, count: int) -> Hits:
    """Blue noise: of any two candidates that are too close, the earlier one stays."""
    hits = stage.sample(dice, 4 * count)
    radius = 0.68 * np.sqrt(length(stage.area_normals).sum() / 2 / count)
    pairs = KDTree(hits.xyz).query_pairs(radius, output_type="ndarray")
    alive = np.ones(len(hits), bool)
    while len(pairs):
        waiting = np.zeros(len(hits), bool)
        waiting[pairs[:, 1]] = True
        alive[pairs[~waiting[pairs[:, 0]], 1]] = False
        pairs = pairs[alive[pairs].all(1)]
    return hits[alive]


def _lattice(dice: Dice, stage: Stage, count: int) -> Hits:
    """Rows and columns, like a mesh's vertices: where the lines of a cubic lattice cross the surface."""
    facing = abs(stage.area_normals)
    step = np.sqrt(facing.max(1).sum() / 2 / count)
    low, high = stage.solid.vertices.min(0), stage.solid.vertices.max(0)
    parts = []
    for axis in range(3):
        lines = [
            [low[i] - step] if i == axis else np.arange(low[i] + step * dice.random(), high[i], step) for i in range(3)
        ]
        origins = np.stack(np.meshgrid(*lines), -1).reshape(-1, 3)
        while len(origins):
            hits = stage.cast(origins, np.tile(IDENTITY[axis], (len(origins), 1)), from_inside=True)
            parts.append(hits[facing[hits.triangle].argmax(1) == axis])
            origins = hits.xyz + 0.01 * step * IDENTITY[axis]
    return Hits.join(parts)


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    solid = bodies.body(dice)
    if dice.chance(0.2):
        other = bodies.body(dice).moved(scale=dice.uniform(0.4, 0.9)).turned(dice.heading(1), dice.pick("x", "y"))
        solid = union(solid, other.at(*dice.pick(*solid.vertices) * 0.7))
    solid = solid.turned(dice.heading(1), dice.pick("x", "y"))
    stage = Stage(solid.moved(dice.rotation() if dice.chance(0.25) else IDENTITY))
    count = min(points, int(dice.pick(dice.size(2_000, 40_000), dice.size(7_000, 20_000))))
    hits = dice.pick(_random, _even, _lattice, weights=(5, 3, 2))(dice, stage, count)
    hits = hits[dice.permutation(len(hits))[: min(points, 40_000)]]
    hits = replace(hits, ray=stage.normals[hits.triangle])
    return stage, hits, Effects() if dice.chance(0.6) else Effects(noise=dice.size(0.02, 0.45), scatter=dice.pick(0, 1))
