"""A leafy quarter from the air: clipped hedges, shrubs and dense crowns beside walls, cars and low roofs."""

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.scenes.town import airborne_effects, settled
from tile_segment.training.simulator.sensors.effects import Effects
from tile_segment.training.simulator.sensors.scanners import fly
from tile_segment.training.simulator.shapes import block
from tile_segment.training.simulator.solids import Solid, gather, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import organic
from tile_segment.training.simulator.things.buildings import building


def _plant(dice: Dice) -> Solid:
    """A hedge, a bed of shrubs, a round bush or a dense crown."""
    hedge = dice.uniform([4, 0.8, 1.5], [22, 3, 6]), dice.uniform(3, 8), dice.size(0.02, 0.12)
    bed = dice.uniform([2, 2, 0.8], [9, 6, 2.5]), dice.uniform(2, 5), dice.size(0.05, 0.25)
    bush = dice.size(2, 9) * dice.uniform(0.7, 1.3, 3), dice.uniform(2, 3), dice.size(0.02, 0.15)
    size, squareness, lumps = dice.pick(hedge, hedge, bed, bush, bush)
    return organic.thicket(dice, size, squareness, lumps, dice.size(0.06, 0.5)).at(z=size[2] * dice.uniform(0, 0.45))


def _flat_roofed(dice: Dice) -> Solid:
    """A flat roof with plant and perhaps a parapet on it. A tall one is a block of flats, with balconies."""
    width, depth, height = dice.uniform([8, 6, 3], [40, 25, dice.pick(10, 24)])
    roof = Floor(dice, -width / 2, width / 2, -depth / 2, depth / 2)
    units = [unit for _ in range(dice.count(0, 8)) for unit in roof.place(block(*dice.uniform(0.4, [3, 3, 2])))]
    rim, reach = dice.size(0.2, 1.1) * dice.chance(0.6), dice.uniform(0.4, 1.8)
    body = block(width, depth, height + rim + 2).at(z=-2) - block(width - 0.6, depth - 0.6, 2).at(z=height)
    balcony = block(0.8 * width, depth + 2 * reach, 1.1) - block(width, depth + 2 * reach - 0.2, 2).at(z=0.2)
    balconies = [balcony.at(z=z) for z in np.arange(3, height - 2, 2.8)] if height > 10 else []
    return gather([union(body, *balconies), *(unit.at(z=height) for unit in units)])


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    extent = max(40, dice.size(0.15, 0.45) * np.sqrt(points))
    hectares, floor = extent**2 / 1e4, Floor(dice, -extent / 2, extent / 2, -extent / 2, extent / 2)
    ground, grid = organic.terrain(dice, extent + 60, dice.size(0.1, 1.2), dice.size(25, 120)), dice.heading()
    plants, cars = [_plant(dice) for _ in range(24)], [organic.car(dice) for _ in range(4)]
    solids = [dice.pick(building, _flat_roofed)(dice) for _ in range(min(30, 2 + int(12 * hectares)))]
    solids += [block(dice.uniform(4, 25), dice.size(0.05, 0.5), dice.uniform(1, 2.5)) for _ in range(dice.count(0, 12))]
    solids += [dice.pick(*cars) for _ in range(min(50, int(hectares * dice.size(10, 60))))]
    solids += [dice.pick(*plants).moved(scale=dice.size(0.6, 1.4)) for _ in range(min(110, int(90 * hectares)))]
    things = [thing for solid in solids for thing in floor.place(solid.turned(grid + dice.heading(0.7)))]
    trees = [organic.tree(dice, dice.size(5, 16), 700) for _ in range(5)]
    things += [dice.pick(*trees).at(x, y) for x, y, _ in floor.spots(min(60, int(hectares * dice.size(5, 50))))]
    stage = Stage(gather([ground, *(settled(thing, ground) for thing in things)]))
    return stage, fly(dice, stage, extent, points, dice.pick(1, 2, 3)), airborne_effects(dice)
