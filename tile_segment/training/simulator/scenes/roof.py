"""One roof, cut from a sparse airborne scan, with whatever stands over it."""

from dataclasses import replace

import numpy as np

from tile_segment.primitives import NONE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.town import airborne_effects
from tile_segment.training.simulator.sensors.effects import Effects
from tile_segment.training.simulator.sensors.scanners import fly
from tile_segment.training.simulator.solids import gather
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import buildings, organic


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    """It has as many points as a survey would give it, and at most `points`."""
    house = dice.pick(buildings.house, buildings.pavilion, buildings.building, weights=(6, 2, 1))(dice)
    house = house.at(*-(house.vertices[:, :2].min(0) + house.size[:2] / 2)).turned(dice.heading())
    extent, things = 1.1 * np.hypot(*house.size[:2]), [house]
    if dice.chance(0.25):
        tree = organic.tree(dice, house.vertices[:, 2].max() * dice.uniform(1, 1.4), 150)
        things.append(tree.at(*dice.pick(*house.vertices[:, :2])))
    stage = Stage(gather(things))
    hits = fly(dice, stage, extent, int(min(points, extent**2 * dice.size(4, 40))))
    is_roof = (stage.normals[hits.triangle, 2] > 0.1) & (hits.triangle < len(house.triangles))
    is_over = (stage.primitive[hits.triangle] == NONE) & (dice.random(len(hits)) < 0.4)
    is_wall = (dice.random(len(hits)) < dice.pick(0, 0.2, 1)) & (hits.xyz[:, 2] > 1)
    hits = hits[is_roof | is_over | is_wall] if is_roof.any() else hits
    noise = dice.size(0.012, 0.12)
    return stage, hits, replace(airborne_effects(dice), noise_limits=(noise, noise))
