"""Woods from the air, with a few buildings in clearings."""

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.scenes.town import airborne_effects, settled
from tile_segment.training.simulator.sensors.effects import Effects
from tile_segment.training.simulator.sensors.scanners import fly, thin
from tile_segment.training.simulator.solids import gather
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import organic
from tile_segment.training.simulator.things.buildings import building

MOST_TREES = 400


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    """A laser sees into the crowns. Matching images sees only their lumpy outsides."""
    is_matched, extent = dice.chance(0.55), max(40, dice.size(0.15, 0.5) * np.sqrt(points))
    floor = Floor(dice, -extent / 2, extent / 2, -extent / 2, extent / 2)
    ground = organic.terrain(dice, extent + 60, dice.size(0.3, 3), dice.size(40, 120))
    things = [thing for _ in range(dice.count(3, 14)) for thing in floor.place(building(dice).turned(dice.heading()))]
    height = dice.size(7, 22)
    trees = [organic.lumpy_crown(dice, height) if is_matched else organic.tree(dice, height, 700) for _ in range(12)]
    spots = floor.spots(min(MOST_TREES, int(dice.uniform(2, 6) * (extent / height) ** 2)))
    for x, y, _ in spots[dice.waves(spots, extent / 2) > dice.uniform(-1.5, 0)]:
        things.append(dice.pick(*trees).moved(scale=dice.size(0.4, 1.3)).turned(dice.heading()).at(x, y))
    stage = Stage(gather([ground, *(settled(thing, ground) for thing in things)]))
    hits = (
        thin(fly(dice, stage, extent, 4 * points, returns=1), points)
        if is_matched
        else fly(dice, stage, extent, points)
    )
    return stage, hits, airborne_effects(dice)
