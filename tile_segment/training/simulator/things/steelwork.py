"""Rolled sections, rails and ladders."""

import numpy as np
from numpy.typing import ArrayLike

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import Outline, polygon, rectangle
from tile_segment.training.simulator.shapes import block, cylinder, prism, rod, tube
from tile_segment.training.simulator.solids import Solid
from tile_segment.training.simulator.surfaces import length


def section(dice: Dice, depth: float) -> Outline:
    """An I, H, L, channel or box section."""
    x, y, t = depth * dice.uniform(0.25, 0.5), depth / 2, depth * dice.uniform(0.04, 0.1)
    side = [(x, -y), (x, t - y), (t / 2, t - y), (t / 2, y - t), (x, y - t), (x, y)]
    match dice.count(0, 5):
        case 0:
            return rectangle(2 * x, 2 * y, dice.pick(0, 0, x / 3))
        case 1:
            return polygon([(-y, -y), (y, -y), (y, t - y), (t - y, t - y), (t - y, y), (-y, y)])
        case 2:
            return polygon([*side, (-t / 2, y), (-t / 2, -y)])
    return polygon(side + [(-a, -b) for a, b in side])


def member(outline: Outline, start: ArrayLike, end: ArrayLike) -> Solid:
    span = np.subtract(end, start)
    return prism(outline, float(length(span))).along(span, start)


def railing(dice: Dice, span: float) -> list[Solid]:
    """Along x from the origin."""
    radius, height = dice.size(0.018, 0.04), dice.uniform(0.9, 1.15)
    parts = [tube([(0, 0, 0), (0, 0, height), (span, 0, height), (span, 0, 0)], radius, dice.uniform(0.08, 0.25))]
    parts += [cylinder(radius * 0.9, height).at(x) for x in np.linspace(0, span, 2 + int(span / 1.5))[1:-1]]
    return [*parts, rod((0, 0, height / 2), (span, 0, height / 2), radius * 0.8)]


def ladder(dice: Dice, height: float) -> list[Solid]:
    half, radius = dice.uniform(0.2, 0.3), dice.size(0.013, 0.025)
    stile = dice.pick(block(0.02, 0.07, height), cylinder(radius * 1.4, height))
    rung = rod((-half, 0, 0), (half, 0, 0), radius)
    return [stile.at(-half), stile.at(half), *(rung.at(z=z) for z in np.arange(0.3, height, 0.3))]
