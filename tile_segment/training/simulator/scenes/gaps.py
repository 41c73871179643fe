"""Small, bare scenes about gaps: one surface that a shadow cuts, beside a row of separate things that line up."""

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import depth_cameras, tripods
from tile_segment.training.simulator.shapes import block, box, cylinder, extrusion, rod
from tile_segment.training.simulator.solids import Solid, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture


def _row(dice: Dice, span: float) -> list[Solid]:
    """Things of one height and one front."""
    width, depth = dice.uniform(0.6, 1.8), dice.uniform(0.4, 1)
    top = block(width, depth, dice.size(0.002, 0.04)).at(z=dice.uniform(0.4, 1))
    thing = dice.pick(top, top, furniture.desk(dice), block(width, depth, dice.uniform(0.4, 2)))
    pitch, y = np.ptp(thing.vertices[:, 0]) + dice.size(0.1, 1.5), dice.uniform(0.6, 2)
    return [thing.at(x, y + dice.pick(0, 0, 0, dice.normal(0, 0.2))) for x in np.arange(0.5, span, pitch)[:4]]


def _screened(dice: Dice, span: float) -> list[Solid]:
    """A wall or a pipe behind pillars."""
    height, rise = dice.uniform(1.8, 3.5), dice.uniform(0.3, 1.8)
    pipe = rod((0, 0.4, rise), (span, 0.4, rise), dice.size(0.04, 0.25))
    wall = box(0, span, -0.2, 0, 0, height)
    parts = dice.pick([wall], [wall], [wall, pipe], [pipe])
    for x in dice.uniform(0.2, 0.8, dice.count(1, 2)) * span:
        size = dice.size(0.15, 0.7)
        pillar = dice.pick(cylinder(size / 2, height), block(size, dice.size(0.05, 0.5), height))
        parts.append(pillar.at(x, dice.pick(0, dice.uniform(0.3, 1), dice.uniform(0.3, 2))))
    return parts


def _crossed_roof(dice: Dice, span: float) -> list[Solid]:
    """A wing whose ridge reaches that of the main roof, and so cuts one or both of its faces in two."""
    half, rise = dice.uniform(0.7, 1.3), dice.uniform(0.3, 1)
    wing, top = span * dice.uniform(0.1, 0.25), rise * dice.uniform(0.97, 1.2)
    main = extrusion([(-half, 0), (half, 0), (0, rise)], 0, span)
    across = extrusion([(-wing, 0), (wing, 0), (0, top)], dice.pick(-0.1, -1.3 * half), half * dice.uniform(1, 2))
    return [main.at(y=2), across.turned(90).at(span * dice.uniform(0.35, 0.65), 2)]


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    span = dice.uniform(3, 7)
    makers = dice.pick([_row], [_screened], [_row, _screened], [_crossed_roof], weights=(3, 3, 2, 2))
    parts, aerial = [part for make in makers for part in make(dice, span)], _crossed_roof in makers
    if dice.chance(0.25 if aerial else 0.65):
        parts.append(box(-dice.pick(0, 1), span + dice.pick(0, 1), 0, dice.uniform(2, 5), -0.2, 0))
    stage = Stage(union(*parts).at(-span / 2, -2))
    if aerial or (makers == [_row] and dice.chance(0.5)):
        return stage, depth_cameras(dice, stage, 0.6 * span, points), scanner_effects(dice)
    spots = dice.uniform([-span / 2, 0.8, 1.4], [span / 2, 3, 2.2], (dice.pick(1, 1, 4), 3))
    return stage, tripods(dice, stage, spots, points), scanner_effects(dice)
