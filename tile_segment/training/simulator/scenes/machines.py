"""A pump room seen from close by: castings, bolts, hoses and rows of conduits among true pipes.

The scan is cropped to the floor and one wall.
"""

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import on_foot, thin
from tile_segment.training.simulator.shapes import block, box, cylinder, tube
from tile_segment.training.simulator.solids import Solid, gather, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture, organic, piping


def _casting(dice: Dice, radius: float) -> Solid:
    """About the origin."""
    size = 2 * radius * dice.uniform(0.6, 1.4, 3)
    return organic.blob(dice, size, dice.uniform(2, 4), dice.size(0.04, 0.2)).at(z=-0.45 * size[2])


def _bolted(dice: Dice, radius: float) -> Solid:
    """A flange on a pipe along z."""
    disc, count = piping.flange(dice, radius), dice.pick(4, 8, 12)
    bolt = cylinder(0.008 + 0.07 * radius, disc.size[2] + 0.05).at(0.42 * disc.size[0], 0, -disc.size[2] / 2 - 0.025)
    return gather([disc, *(bolt.turned(360 * i / count) for i in range(count))])


def _pump_set(dice: Dice) -> Solid:
    """A motor and its pump along x on a plinth, and the riser with its valves."""
    radius, base, bore = dice.size(0.1, 0.3), dice.uniform(0.1, 0.4), dice.size(0.04, 0.16)
    shaft, top = base + 1.3 * radius, dice.uniform(1.8, 2.6)
    ribs = [box(0, 1.15 * radius, 0, 0.008, 0.2 * radius, 2.6 * radius).turned(a) for a in range(0, 360, 20)]
    motor = gather([cylinder(radius, 3 * radius), *ribs[: dice.pick(0, len(ribs))]]).along((-1, 0, 0), (0, 0, shaft))
    corners = np.array([(2 * radius, 0, shaft), (2 * radius, 0, top), (2 * radius, dice.pick(-1.5, 1.5), top)])
    parts = [block(7 * radius, 3 * radius, base), motor, tube(corners, bore, bore * dice.uniform(1.5, 3))]
    parts += [_casting(dice, size * radius).at(x * radius, 0, shaft) for x, size in ((-3, 0.9), (0.6, 0.7), (2, 1.4))]
    for z in dice.uniform(shaft + 1.5 * radius, top - 3 * bore, dice.count(1, 4)):
        valve = gather([_casting(dice, 1.5 * bore), *(_bolted(dice, bore).at(z=end * bore) for end in (-2, 2))])
        parts.append(dice.pick(_bolted(dice, bore), valve).at(2 * radius, 0, z))
    for _ in range(dice.count(2, 8)):
        small = dice.pick(_casting(dice, dice.size(0.02, 0.1)), block(*dice.uniform(0.02, 0.18, 3)))
        parts.append(small.at(*dice.uniform([-3 * radius, -1.3 * radius, base], [3 * radius, 1.3 * radius, 2 * shaft])))
    for _ in range(dice.count(0, 3)):
        parts.append(organic.cable(dice, (0, 0, shaft), dice.uniform([-1, -1, 0.5], [1, 1, 2]), dice.size(0.006, 0.04)))
    return gather(parts)


def _conduits(dice: Dice, width: float, height: float) -> list[Solid]:
    """Side by side, up the wall y = 0."""
    radius, x = dice.size(0.01, 0.05), dice.uniform(0.2, 0.7) * width
    pitch, y = radius * dice.uniform(2.3, 5), radius + dice.size(0.01, 0.3)
    return [cylinder(radius, height).at(x + i * pitch, y) for i in range(dice.count(3, 10))]


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    width, depth, height = dice.uniform([4, 4, 2.8], [8, 7, 4])
    floor, hall = Floor(dice, 0, width, 0, depth), box(-1, width + 1, -1, depth + 1, -1, height + 1)
    parts = [hall - box(0, width, 0, depth, 0, height), *_conduits(dice, width, height)]
    for _ in range(dice.count(1, 4)):
        bounds = np.array([[0.2, 0.2, 0.3], [width - 0.2, depth - 0.2, height - 0.2]])
        parts += piping.pipe_run(dice, bounds, dice.size(0.02, 0.15))
    makers = [_pump_set] * dice.count(3, 7) + [furniture.cabinet, furniture.boxes]
    loose = [thing for make in makers for thing in floor.place(make(dice).turned(dice.heading(0.9)))]
    stage = Stage(gather([union(*parts), *loose]))
    hits = on_foot(dice, stage, floor.spots(dice.pick(3, 24)), 3 * points)
    hits = hits[(hits.xyz[:, 0] > 0.01) & (np.max(hits.xyz - [width, depth, height], axis=1) < -0.01)]
    return stage, thin(hits, points) if len(hits) > points else hits, scanner_effects(dice)
