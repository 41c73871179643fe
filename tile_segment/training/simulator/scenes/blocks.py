"""A few blocks before a backdrop, seen close up by one range camera, so that each face has many points."""

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import polygon
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import pinholes
from tile_segment.training.simulator.shapes import ball, block, box, cylinder, prism
from tile_segment.training.simulator.solids import Solid, union
from tile_segment.training.simulator.stage import Hits, Stage


def _block(dice: Dice) -> Solid:
    """About one unit wide, with corners cut off or notched, or a slot that parts one face in two."""
    angle = np.linspace(0, 2 * np.pi, dice.count(3, 8), endpoint=False)
    column = prism(polygon(np.column_stack([np.cos(angle), np.sin(angle)]) / 2), dice.size(0.3, 1.5))
    slab = block(*dice.uniform(0.3, 1.3, 3))
    solid = dice.pick(slab, column, cylinder(0.4, dice.size(0.2, 1.5)), ball(0.5), weights=(6, 3, 1, 0.3))
    for _ in range(dice.count(0, 3)):
        corner = dice.pick(*solid.vertices) * dice.uniform(0.6, 0.9, 3)
        outward = (corner - solid.vertices.mean(0)) * dice.pick(1, 1 - np.eye(3)[dice.count(0, 2)])
        notch = block(*dice.uniform(0.2, 0.7, 3)).at(*corner)
        slot = block(dice.uniform(0.1, 0.5), 4, 2).at(dice.normal(0, 0.1), 0, dice.uniform(0.3, 0.8) * solid.size[2])
        cut = solid - dice.pick(block(4, 4, 2).along(outward + 1e-3, corner), notch, slot)
        solid = cut if len(cut.triangles) else solid
    return solid


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    parts, size = [box(-9, 9, -9, 9, -1, 0)], dice.size(0.1, 0.4)
    if dice.chance(0.7):
        parts.append(box(-9, 9, 2, 3, -1, 9).turned(dice.normal(0, 20)))
    for _ in range(dice.count(3, 12)):
        solid = _block(dice).moved(scale=dice.size(0.5, 1.5)).turned(dice.pick(0, 0, 90, dice.heading()), "x")
        solid = solid.turned(dice.heading()).at(*dice.uniform(-1.6, 1.6, 2))
        solid = solid.at(z=dice.pick(0, 0, dice.uniform(0, 0.8)) - solid.vertices[:, 2].min())
        parts += [solid, solid.at(*dice.normal(0, 1, 2))] if dice.chance(0.15) else [solid]
    stage, tilt = Stage(union(*parts).moved(scale=size)), dice.uniform(0.3, 1.1)
    place = size * dice.uniform(5, 14) * np.array([[0, -np.cos(tilt), np.sin(tilt)]])
    return stage, pinholes(stage, place, 2.6 * size, points), scanner_effects(dice)
