"""Things that stand in rooms. Each stands on the origin, with its back towards -y."""

from itertools import product

import numpy as np

from tile_segment.objects.classes import CABINET, CHAIR, OTHER, TABLE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import rectangle
from tile_segment.training.simulator.shapes import ball, block, box, cylinder, extrusion, lathe, prism, rod, tube
from tile_segment.training.simulator.solids import Solid, cut, gather, union


def _legs(dice: Dice, width: float, depth: float, height: float) -> list[Solid]:
    side, inset = dice.size(0.03, 0.09), dice.pick(0, 0.04)
    leg = dice.pick(block(side, side, height), cylinder(side / 2, height))
    x, y = (width - side) / 2 - inset, (depth - side) / 2 - inset
    return [leg.at(i * x, j * y) for i, j in product((-1, 1), repeat=2)]


def ornament(dice: Dice) -> Solid:
    size, height = dice.size(0.05, 0.2), dice.size(0.08, 0.45)
    match dice.count(0, 6):
        case 0:
            return cylinder(size, height)
        case 1:
            return ball(size).at(z=size * 0.97)
        case 2:
            return lathe([(size, 0), (size * dice.uniform(0.2, 1.6), height)])
        case 3:
            screen = block(dice.uniform(0.4, 0.7), 0.03, 0.35).turned(dice.uniform(0, 12), "x").at(z=0.12)
            return union(screen, block(0.22, 0.18, 0.015), block(0.05, 0.04, 0.25).at(y=-0.03))
    return block(2 * size, dice.size(0.08, 0.4), height * dice.pick(1, 0.3))


def desk(dice: Dice) -> Solid:
    width, depth, height, top = dice.uniform([0.7, 0.5, 0.45, 0.02], [2.2, 1, 1, 0.08])
    if dice.chance(0.2):
        parts = [cylinder(depth * 0.7, top).at(z=height), cylinder(0.04, height), cylinder(depth / 3, 0.03)]
    else:
        parts = [prism(rectangle(width, depth, dice.pick(0, 0, 0, 0.1)), top).at(z=height)]
        sides = [block(top, depth, height).at(side * (width - top) / 2) for side in (-1, 1)]
        parts += sides if dice.chance(0.25) else _legs(dice, width, depth, height)
    for x in np.linspace(-0.3, 0.3, dice.count(0, 3)):
        thing = ornament(dice).tagged(OTHER).turned(dice.heading(0.3))
        parts.append(thing.at(x * width, dice.normal(0, 0.08), height + top))
    return union(*parts)


def chair(dice: Dice) -> Solid:
    width, height, thickness = dice.uniform([0.38, 0.4, 0.02], [0.55, 0.5, 0.08])
    back = block(width, thickness, dice.uniform(0.3, 0.6)).turned(dice.pick(0, dice.uniform(5, 18)), "x")
    seat = block(width, width, thickness).at(z=height)
    return union(seat, back.at(0, (thickness - width) / 2, height), *_legs(dice, width, width, height))


def shelves(dice: Dice) -> Solid:
    width, depth, height, board = dice.uniform([0.6, 0.25, 0.8, 0.018], [2, 0.6, 2.2, 0.05])
    levels = np.linspace(0.06, height, 2 + int(height / dice.uniform(0.35, 0.7)))
    if dice.chance(0.4):
        parts = [*_legs(dice, width, depth, height), *(block(width, depth, board).at(z=z - board) for z in levels)]
    else:
        bay = block(width - 2 * board, depth, levels[1] - levels[0] - board)
        parts = [cut(block(width, depth, height), (bay.at(0, board, z) for z in levels[:-1]))]
    for z, x in product(levels[:-1], (-0.28, 0, 0.28)):
        if dice.chance(0.4):
            size = dice.uniform(0.4, 0.9, 3) * (width / 3.5, depth, levels[1] - levels[0])
            parts.append(block(*size).turned(dice.pick(0, dice.normal(0, 8))).at(x * width, 0, z))
    return union(*parts)


def cabinet(dice: Dice) -> Solid:
    width, depth, height, proud = (
        dice.size(0.4, 1.8),
        dice.uniform(0.35, 0.7),
        dice.size(0.5, 2.1),
        dice.size(0.015, 0.04),
    )
    columns, rows, gap = dice.count(0, 2), dice.count(1, 3), dice.uniform(0.04, 0.1)
    front = block(width / max(columns, 1) - gap, 2 * proud, height / rows - gap)
    places = product((np.arange(columns) + 0.5) / max(columns, 1) - 0.5, np.arange(rows) / rows)
    return union(
        block(width, depth, height), *(front.at(x * width, depth / 2, z * height + gap / 2) for x, z in places)
    )


def boxes(dice: Dice) -> Solid:
    size, z, parts = np.array([dice.size(0.2, 0.9) for _ in range(3)]), 0.0, []
    for _ in range(dice.count(1, 3)):
        parts.append(block(*size).tagged(OTHER).turned(dice.normal(0, 20)).at(z=z))
        z, size = z + size[2], size * dice.uniform(0.5, 1, 3)
    return union(*parts)


def sofa(dice: Dice) -> Solid:
    width, edge = dice.uniform(0.8, 2), dice.uniform(0.03, 0.09)
    seat = prism(rectangle(width, 0.8, edge), 0.42, top=edge)
    return union(seat, prism(rectangle(width + 0.1, 0.25, edge), dice.uniform(0.7, 0.9), top=edge).at(y=-0.35))


def bucket(dice: Dice) -> Solid:
    radius, height, wall = dice.size(0.12, 0.35), dice.size(0.25, 0.9), dice.size(0.005, 0.03)
    foot = radius * dice.pick(1, dice.uniform(0.6, 0.85))
    return lathe([(foot, 0), (radius, height), (radius - wall, height), (foot - wall, wall)])


def lamp(dice: Dice) -> Solid:
    height, radius = dice.uniform(0.3, 1.5), dice.uniform(0.1, 0.28)
    shade = ball(radius) if dice.chance(0.5) else lathe([(radius, -0.1), (radius * dice.uniform(0.2, 0.7), 0.15)])
    return union(cylinder(0.15, 0.03), cylinder(0.015, height), shade.at(z=height))


def loose_ball(dice: Dice) -> Solid:
    radius = dice.size(0.07, 0.45)
    return ball(radius).at(z=radius * 0.98)


def board(dice: Dice) -> Solid:
    return block(dice.uniform(0.5, 1.8), dice.size(0.01, 0.06), dice.uniform(0.8, 2)).turned(dice.pick(0, 8, 20), "x")


def stairs(dice: Dice, height: float) -> Solid:
    """A flight that climbs along y, centred on the origin."""
    rise, going, half = dice.uniform([0.14, 0.24, 0.4], [0.22, 0.34, 0.9])
    steps = max(2, int(height / rise))
    if dice.chance(0.3):
        parts = [
            box(-half, half, i * going, (i + 1) * going, (i + 1) * rise - 0.04, (i + 1) * rise) for i in range(steps)
        ]
        stringer = [
            (0, 0),
            (0.4, 0),
            (steps * going, steps * rise - 0.25),
            (steps * going, steps * rise + 0.05),
            (0, 0.25),
        ]
        parts += [extrusion(stringer, x - 0.02, x + 0.02) for x in (-half, half)]
    else:
        corners = [(i * going, (i + up) * rise) for i in range(steps) for up in (0, 1)]
        parts = [extrusion([*corners, (steps * going + 0.5, steps * rise), (steps * going + 0.5, 0)], -half, half)]
    if dice.chance(0.5):
        foot, head = np.array([[half - 0.06, (i - 0.5) * going, i * rise] for i in (1, steps)])
        up = np.array([0, 0, 0.9])
        parts += [
            tube([foot, foot + up, head + up, head], 0.024, 0.08),
            rod((foot + head) / 2, (foot + head) / 2 + up, 0.018),
        ]
    return union(*parts).at(y=-steps * going / 2)


def wall_fitting(dice: Dice) -> Solid:
    """Something that hangs on the wall y = 0, upwards from z = 0."""
    width, height, proud = dice.size(0.2, 1.6), dice.size(0.2, 1.1), dice.size(0.01, 0.06)
    match dice.count(0, 7):
        case 0:
            return block(width, 2 * dice.uniform(0.12, 0.35), dice.pick(0.03, height))
        case 1:
            return cylinder(dice.size(0.1, 0.3), proud + 0.02).along((0, 1, 0), (0, 0, 0.3))
        case 2:
            return block(width + 0.15, 4 * proud, height + 0.15) - block(width, 1, height).at(0, 0.5 + proud / 2, 0.075)
        case 3:
            pitch = dice.uniform(0.08, 0.16)
            return gather([block(pitch / 2, 0.2, height).at(i * pitch) for i in range(-4, dice.count(0, 5))])
    return block(width, 2 * proud, height)


def piece(dice: Dice) -> Solid:
    makers = (desk, chair, shelves, cabinet, boxes, sofa, bucket, lamp, loose_ball, board)
    make = dice.pick(*makers, weights=(4, 3, 2.5, 3, 4, 0.7, 1.5, 1, 1, 0.7))
    return make(dice).tagged(
        {desk: TABLE, chair: CHAIR, sofa: CHAIR, shelves: CABINET, cabinet: CABINET}.get(make, OTHER)
    )
