"""Primitives of all five types and free-form blobs, in any pose, on a table or the ground."""

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import polygon
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import depth_cameras, on_foot
from tile_segment.training.simulator.shapes import ball, block, cylinder, dome, lathe, prism, ring
from tile_segment.training.simulator.solids import IDENTITY, Solid, gather, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import organic


def _primitive(dice: Dice) -> Solid:
    """About one unit in radius."""
    match dice.count(0, 4):
        case 0:
            angle = np.linspace(0, 2 * np.pi, dice.count(3, 8), endpoint=False)
            corners = np.column_stack([np.cos(angle), np.sin(angle)])
            slab = block(dice.size(0.5, 2), dice.size(0.5, 2), dice.size(0.05, 2))
            return dice.pick(slab, slab, prism(polygon(corners), dice.size(0.3, 2), draft=dice.pick(0, 0.4)))
        case 1:
            solid = cylinder(dice.size(0.12, 1), dice.size(0.5, 3.5))
        case 2:
            return ball(dice.uniform(0.5, 1)) if dice.chance(0.7) else dome(1, dice.uniform(0.3, 0.95))
        case 3:
            solid = lathe(
                [(dice.uniform(0.5, 1), 0), (dice.pick(0, dice.uniform(0.1, 0.35)), dice.size(0.4, 2.5))], segments=48
            )
        case _:
            solid = ring(1, dice.size(0.1, 0.55))
    if dice.chance(0.3):
        return solid - block(6, 3, 10).at(0, 1.5, -5) - block(6, 3, 10).at(0, 1.5, -5).turned(dice.pick(0, 90))
    return solid


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    extent = dice.uniform(3, 6)
    floor, hard, soft = Floor(dice, -extent, extent, -extent, extent), [], []
    for _ in range(dice.count(80, 150)):
        free_form = dice.chance(0.1)
        solid = (
            organic.blob(dice, dice.uniform(1, 2.5, 3), dice.uniform(2, 3), dice.size(0.08, 0.2))
            if free_form
            else _primitive(dice)
        )
        solid = solid.moved(dice.rotation() if dice.chance(0.7) else IDENTITY, scale=extent * dice.size(0.04, 0.16))
        solid = solid.at(z=dice.pick(0, -0.05, dice.uniform(0, 1)) - solid.vertices[:, 2].min())
        if free_form:
            soft += floor.place(solid)
        else:
            hard += floor.place(solid) if dice.chance(0.75) else [solid.at(*floor.spots(1, 0, 0)[0])]
    if dice.chance(0.75):
        hard.append(block(2.1 * extent, 2.1 * extent, 0.2).at(z=-0.2))
    else:
        soft.append(organic.terrain(dice, 2.3 * extent, dice.size(0.05, 0.2), dice.uniform(2, 6)))
    stage = Stage(gather([union(*hard), *soft]))
    if dice.chance(0.6):
        return stage, depth_cameras(dice, stage, extent, points), scanner_effects(dice)
    return stage, on_foot(dice, stage, floor.spots(24, 1.5, 2.5), points), scanner_effects(dice)
