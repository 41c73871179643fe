"""Things that stand on tables. Each stands upright on the origin."""

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import rectangle
from tile_segment.training.simulator.shapes import ball, block, cylinder, extrusion, lathe, prism, ring, rod, tube
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.things.organic import blob


def carton(dice: Dice) -> Solid:
    """A box on any of its sides: cereal, tea, a book, or anything between."""
    size = dice.pick(
        dice.uniform([0.12, 0.04, 0.17], [0.22, 0.09, 0.32]),
        dice.uniform([0.1, 0.05, 0.05], [0.18, 0.09, 0.1]),
        dice.uniform([0.1, 0.015, 0.13], [0.19, 0.045, 0.26]),
        dice.uniform([0.04, 0.025, 0.06], [0.1, 0.06, 0.15]),
        np.array([dice.size(0.04, 0.24) for _ in range(3)]),
    )
    width, depth, height = dice.permutation(size)
    if dice.chance(0.85):
        return block(width, depth, height)
    corner = min(size) * dice.uniform(0.08, 0.4)
    return prism(rectangle(width, depth, corner), height, top=dice.pick(0, corner))


def milk(dice: Dice) -> Solid:
    half, height, rise = dice.uniform([0.028, 0.1, 0.015], [0.045, 0.21, 0.04])
    side = [(-half, 0), (half, 0), (half, height), (0, height + rise), (-half, height)]
    return gather([extrusion(side, -half, half), block(2 * half, 0.003, 0.02).at(z=height + rise - 0.005)])


def can(dice: Dice) -> Solid:
    radius, height = dice.size(0.022, 0.062), dice.size(0.04, 0.27)
    match dice.count(0, 4):
        case 0:
            lip = dice.uniform(0.003, 0.008)
            return lathe([(radius, 0), (radius, height), (radius - 0.003, height), (radius - 0.004, height - lip)])
        case 1:
            lid = dice.uniform(0.008, 0.025)
            return gather([cylinder(radius, height), cylinder(radius * dice.uniform(0.8, 1.06), lid).at(z=height)])
    return lathe([(radius * dice.pick(1, 1, dice.uniform(0.7, 1)), 0), (radius, height)])


def bottle(dice: Dice) -> Solid:
    radius, body, shoulder, neck, spout = dice.uniform([0.025, 0.07, 0.01, 0.011, 0.015], [0.05, 0.2, 0.07, 0.02, 0.07])
    if dice.chance(0.3):
        flask = prism(rectangle(2.4 * radius, 1.2 * radius, 0.5 * radius), body, top=0.5 * radius)
        return gather([flask, cylinder(neck, spout).at(z=body)])
    waist, top = radius * dice.pick(1, dice.uniform(0.75, 1.15)), body + shoulder
    side = [(radius, 0), (waist, body / 2), (radius, body), (neck, top), (neck, top + spout)]
    return lathe(side, [0, 0, dice.pick(0, 0.03), 0, 0], 24)


def _vessel(foot: float, rim: float, height: float, wall: float, belly: float) -> Solid:
    """Open at the top. `belly` rounds the foot."""
    side = [(foot, 0), (rim, height), (rim - wall, height), (foot - wall / 2 - wall / 2 * foot / rim, wall)]
    return lathe(side, [belly, 0, 0, max(belly - wall, 0)])


def mug(dice: Dice) -> Solid:
    """Or a cup, which has no handle."""
    radius, height, wall = dice.uniform([0.032, 0.06, 0.003], [0.052, 0.13, 0.006])
    foot = radius * dice.pick(1, dice.uniform(0.6, 1))
    body = _vessel(foot, radius, height, wall, dice.pick(0, 0.02))
    if dice.chance(0.3):
        return body
    reach, low, high = radius + dice.uniform(0.022, 0.035), 0.25 * height, 0.85 * height
    corners = [(0.75 * foot + 0.25 * radius, 0, low), (reach, 0, low), (reach, 0, high), (radius - wall, 0, high)]
    return gather([body, tube(corners, dice.uniform(0.004, 0.007), 0.016)])


def bowl(dice: Dice) -> Solid:
    radius = dice.size(0.055, 0.14)
    foot, height = radius * dice.uniform([0.4, 0.45], [0.95, 0.95])
    return _vessel(foot, radius, height, dice.uniform(0.003, 0.007), dice.pick(0, 1, 1) * 0.8 * min(foot, height))


def plate(dice: Dice) -> Solid:
    radius = dice.uniform(0.07, 0.14)
    return _vessel(radius * dice.uniform(0.55, 0.8), radius, dice.uniform(0.015, 0.035), 0.005, 0)


def pot(dice: Dice) -> Solid:
    radius, height = dice.uniform([0.06, 0.05], [0.11, 0.15])
    parts = [_vessel(radius * dice.pick(1, 0.8), radius, height, 0.004, 0)]
    if dice.chance(0.5):
        parts.append(rod((radius, 0, 0.85 * height), (radius + dice.uniform(0.05, 0.15), 0, height), 0.009))
    if dice.chance(0.3):
        parts += [lathe([(radius, 0), (0.01, 0.02)]).at(z=height), ball(0.014).at(z=height + 0.028)]
    return gather(parts)


def tray(dice: Dice) -> Solid:
    """An open box."""
    width, depth, height = dice.uniform([0.1, 0.08, 0.03], [0.28, 0.2, 0.12])
    return block(width, depth, height) - block(width - 0.008, depth - 0.008, height).at(z=0.004)


def fruit(dice: Dice) -> Solid:
    size = dice.size(0.04, 0.1)
    if dice.chance(0.4):
        return ball(size / 2).at(z=size / 2)
    if dice.chance(0.25):
        return tube([(-0.08, 0, 0.017), (0, dice.uniform(0.02, 0.05), 0.017), (0.08, 0, 0.017)], 0.017, 0.09)
    return blob(dice, size * np.array([dice.uniform(1, 1.6), 1, 1]), 2, 0.05)


def bag(dice: Dice) -> Solid:
    size = dice.permutation(dice.uniform([0.07, 0.03, 0.1], [0.17, 0.08, 0.24]))
    return blob(dice, size, dice.uniform(2.5, 6), dice.uniform(0.03, 0.12))


def gadget(dice: Dice) -> Solid:
    """Of several parts: a tool, a toy, a spray or a roll of tape."""
    size = dice.size(0.04, 0.1)
    match dice.count(0, 4):
        case 0:
            head = rod((-0.04, 0, 1.8 * size), (size, 0, 1.8 * size), size * dice.uniform(0.2, 0.35))
            return gather([block(size, 0.7 * size, 0.4 * size), cylinder(0.017, 1.8 * size), head])
        case 1:
            limbs = [blob(dice, size * dice.uniform(0.4, 0.9, 3), 2, 0.08) for _ in range(dice.count(1, 4))]
            places = size * dice.uniform([-0.4, -0.4, 0.1], [0.4, 0.4, 1], (len(limbs), 3))
            return gather([blob(dice, (size, size, 1.3 * size)), *map(lambda s, p: s.at(*p), limbs, places)])
        case 2:
            return gather([bottle(dice), rod((0, 0, 0.02), (0.06, 0, 0.08), 0.009)])
        case 3:
            return ring(0.5 * size, 0.18 * size).at(z=0.18 * size)
    outer, height = 0.6 * size, dice.size(0.02, 0.22)
    return cylinder(outer, height) - cylinder(outer * dice.uniform(0.35, 0.75), 1).at(z=-0.5)


def thing(dice: Dice, boxes: float) -> Solid:
    """Any of them, upright or lying. `boxes` is the share of cartons."""
    if dice.chance(boxes):
        return carton(dice)
    makers = (can, bottle, milk, mug, bowl, plate, pot, tray, fruit, bag, gadget)
    make = dice.pick(*makers, weights=(7, 2.5, 1, 4, 2, 0.6, 0.6, 0.4, 1.6, 1, 1.3))
    solid = make(dice)
    if make in (can, bottle, milk, gadget) and dice.chance(0.25):
        return solid.turned(90, "y").standing()
    return solid.turned(180, "x").standing() if make in (mug, bowl) and dice.chance(0.1) else solid
