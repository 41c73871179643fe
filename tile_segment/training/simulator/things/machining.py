"""Edge finishes, holes, pockets and bosses for CAD parts."""

from itertools import product

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import Outline, rectangle
from tile_segment.training.simulator.shapes import (
    ball,
    block,
    cylinder,
    lathe,
    prism,
)
from tile_segment.training.simulator.solids import Solid, cut, union


def finish(dice: Dice, size: float, sharp: float = 0.5) -> float:
    """A sharp edge, or a fillet or chamfer of up to `size`."""
    return 0 if dice.chance(sharp) else dice.pick(1, 1, -1) * size * dice.uniform(0.3, 1)


def finishes(dice: Dice, count: int, size: float) -> np.ndarray:
    return finish(dice, size, 0.3) * (dice.random(count) < dice.uniform(0.3, 1.2))


def star(radii: np.ndarray, angles: np.ndarray | None = None) -> np.ndarray:
    angles = np.arange(len(radii)) * 2 * np.pi / len(radii) if angles is None else angles
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def circle_of(solid: Solid, radius: float, count: int) -> list[Solid]:
    return [solid.at(radius).turned(360 * i / count) for i in range(count)]


def drill(dice: Dice, radius: float, depth: float) -> Solid:
    """A plain, countersunk, counterbored or blind hole, down from z = 0 in material `depth` thick."""
    wide, step = radius * dice.uniform(1.4, 2), min(depth * 0.5, radius * dice.uniform(0.6, 1.5))
    match dice.count(0, 6):
        case 0:
            return lathe([(radius, -3), (radius, -step), (wide, 0), (wide, 0.01)], segments=40)
        case 1:
            return lathe([(radius, -3), (radius, -step), (wide, -step), (wide, 0.01)], segments=40)
        case 2:
            return lathe(
                [(0, -0.6 * depth - dice.pick(0, 0.6 * radius)), (radius, -0.6 * depth), (radius, 0.01)], segments=40
            )
    return lathe([(radius, -3), (radius, 0.01)], segments=40)


def feature_outline(dice: Dice, size: float) -> tuple[Outline, float]:
    """A pocket's or boss's outline, and the largest finish that its rim can take."""
    narrow = size * dice.uniform(0.3, 1)
    corner = dice.pick(0, narrow / 2, narrow * dice.uniform(0.15, 0.4))
    return rectangle(size, narrow, corner), 0.8 * corner or 0.2 * narrow


def machined(dice: Dice, body: Solid, width: float, depth: float, height: float) -> Solid:
    """Add holes, pockets and bosses to the top of a body that stands on the origin."""
    tools, bosses, least = [], [], min(width, depth)
    if dice.chance(0.6):
        hole, inset = drill(dice, least * dice.size(0.04, 0.1), height), dice.uniform(0.28, 0.38)
        columns = np.linspace(-1, 1, dice.pick(2, 2, 3, 5)) * (width / 2 - (0.5 - inset) * least)
        tools += [hole.at(x, y * inset * depth, height) for x, y in product(columns, dice.pick((-1, 1), (-1, 1), (0,)))]
    count = dice.count(0, 3)
    for x in ((np.arange(count) + 0.5) / max(count, 1) - 0.5) * width * 0.8:
        size, y = min(least, width / count) * dice.uniform(0.3, 0.65), dice.pick(0, depth * dice.uniform(-0.2, 0.2))
        (outline, limit), rise = feature_outline(dice, size), dice.size(0.04, 0.35)
        match dice.count(0, 6):
            case 0 | 1:
                pocket = prism(outline, 2, bottom=finish(dice, min(limit, height * 0.3), 0.7))
                tools.append(
                    pocket.turned(dice.heading(0.9)).at(x, y, dice.pick(-0.5, height * dice.uniform(0.2, 0.7)))
                )
            case 2:
                bosses.append(prism(outline, height + rise, top=finish(dice, min(limit, rise / 2))).at(x, y))
            case 3:
                root, radius = abs(finish(dice, min(rise / 2, size / 4))), size / 2
                side = [(radius + root + 0.005, -height / 2), (radius + root + 0.005, 0), (radius, 0), (radius, rise)]
                bosses.append(lathe(side, [0, 0, root, finish(dice, min(rise, radius) / 3)], 48).at(x, y, height))
                tools += [drill(dice, radius * dice.uniform(0.3, 0.6), rise).at(x, y, height + rise)][
                    : dice.count(0, 2)
                ]
            case 4:
                tools.append(drill(dice, size / 2.5, height).at(x, y, height))
            case 5:
                tools.append(block(size / 2, 3, 1).at(x, 0, height * dice.uniform(0.4, 0.8)))
            case _:
                dice.pick(tools, bosses).append(ball(size / 2).at(x, y, height))
    if height > 0.12 and dice.chance(0.4):
        tools.append(
            cylinder(height * dice.uniform(0.15, 0.3), 4)
            .at(z=-2)
            .along(dice.pick((1, 0, 0), (0, 1, 0)), (0, 0, height / 2))
        )
    return cut(union(body, *bosses), tools)
