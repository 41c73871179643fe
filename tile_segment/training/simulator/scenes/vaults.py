"""A bare floor of an old mill: a row of shallow vaults or domes, and a wall of windows with many panes."""

from itertools import product

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import on_foot
from tile_segment.training.simulator.shapes import block, box, cylinder, dome, extrusion, rod
from tile_segment.training.simulator.solids import Solid, cut, gather, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture, organic
from tile_segment.training.simulator.things.openings import opening
from tile_segment.training.simulator.things.people import person


def _bay(dice: Dice, span: float, depth: float, height: float) -> Solid:
    """The air under one vault that runs along y, or under a shallow dome or two."""
    if dice.chance(0.5):
        count = dice.count(1, 2)
        room, reach = (
            box(0, span, 0, depth / count, 0, height + 3),
            np.hypot(span, depth / count) * dice.size(0.52, 1.5),
        )
        cap = dome(reach, min(reach * dice.size(0.06, 0.6), 2)).at(span / 2, depth / count / 2)
        bay = union(box(0, span, 0, depth / count, 0, height), cap.at(z=height - 0.01) & room)
        return union(*(bay.at(y=i * depth / count) for i in range(count)))
    ridge = span * dice.uniform(0.12, 0.45)
    section = [(0, 0), (span, 0), (span, height), (span / 2, height + ridge), (0, height)]
    return extrusion(section, 0, depth, [0, 0, 0, 100, 0]).turned(90).at(span)


def _bars(dice: Dice, width: float, height: float, recess: float) -> list[Solid]:
    """The glazing bars of an `opening`."""
    bar, front = dice.size(0.02, 0.08), dice.uniform(0.2, 0.7) * min(recess, 0.1) - recess
    upright = np.linspace(-width / 2, width / 2 - bar, dice.count(2, 5))
    level = np.linspace(0, height - bar, dice.count(2, 5))
    bars = [box(x, x + bar, -recess - 0.01, front, 0, height) for x in upright]
    return bars + [box(-width / 2, width / 2, -recess - 0.01, front, z, z + bar) for z in level]


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    bays, (span, depth, height) = dice.count(3, 7), dice.uniform([1.2, 4, 2.6], [2.6, 9, 3.8])
    width, size, recess = bays * span, dice.uniform([0.5, 1], [span - 0.3, height - 1.1]), dice.size(0.06, 0.4)
    window = dice, size[0], size[1], recess
    bay, hole, bars = _bay(dice, span, depth, height), opening(*window), _bars(*window)
    windows, floor = (np.arange(bays) + 0.5) * span, Floor(dice, 0, width, 0, depth)
    voids = [*(bay.at(i * span) for i in range(bays)), *(hole.at(x, 0, 0.9) for x in windows)]
    parts = [bar.at(x, 0, 0.9) for bar, x in product(bars, windows)]
    for z in dice.uniform(0.2, height, dice.count(0, 3)):
        parts.append(rod((0, depth - 0.02, z), (width, depth - 0.02, z), dice.size(0.008, 0.04)))
    for _ in range(dice.count(0, 3)):
        parts += floor.place(dice.pick(block(0.5, 0.5, height + 2), cylinder(0.15, height + 2)))
    parts += [furniture.wall_fitting(dice).turned(-90).at(0, y, 1.2) for y in dice.uniform(0.5, depth - 0.5, 2)]
    soft = [figure for _ in range(dice.count(0, 2)) for figure in floor.place(person(dice))]
    soft += [organic.cable(dice, (x, 0.1, 2.4), (x, 0.3, 0.3), 0.01) for x in windows if dice.chance(0.2)]
    stage = Stage(gather([union(cut(box(-1, width + 1, -1, depth + 1, -1, height + 3), voids), *parts), *soft]))
    hits = on_foot(dice, stage, floor.spots(24), points)
    if dice.chance(0.5):  # most glass gives no return
        is_glass = hits.xyz[:, 1] < 1e-4 - recess
        hits = hits[~is_glass | (dice.waves(hits.xyz, dice.size(0.5, 3)) > dice.uniform(0, 2))]
    return stage, hits, scanner_effects(dice)
