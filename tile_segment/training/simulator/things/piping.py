"""Pipes, their fittings, and tanks."""

from itertools import pairwise

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.shapes import ball, block, cylinder, dome, lathe, ring, rod, tube
from tile_segment.training.simulator.solids import Solid, union
from tile_segment.training.simulator.surfaces import length, unit


def flange(dice: Dice, radius: float) -> Solid:
    thickness = dice.uniform(0.03, 0.06) + radius * dice.uniform(0.1, 0.4)
    return cylinder(radius * dice.uniform(1.3, 1.7) + 0.03, thickness).at(z=-thickness / 2)


def fitting(dice: Dice, radius: float) -> list[Solid]:
    """A flange, sleeve, branch or valve, on a pipe along z."""
    disc, choice = flange(dice, radius), dice.random()
    if choice < 0.5:
        return [disc]
    if choice < 0.6:
        wide = radius * dice.uniform(1.3, 1.8)
        return [
            lathe(
                [(radius * 0.9, -3 * radius), (wide, -1.5 * radius), (wide, 1.5 * radius), (radius * 0.9, 3 * radius)]
            )
        ]
    reach = radius * dice.uniform(2.5, 4) + 0.1
    if choice < 0.75:
        branch = radius * dice.uniform(0.4, 0.9)
        return [cylinder(branch, reach).along((0, 1, 0)), flange(dice, branch).along((0, 1, 0), (0, reach, 0))]
    wheel = radius * dice.uniform(0.8, 1.4) + 0.06
    top = [
        lathe([(radius * 0.9, 0), (radius * 0.3, reach)], segments=20),
        ring(wheel, wheel * dice.uniform(0.1, 0.2)).at(z=reach),
    ]
    top.append(rod((-wheel, 0, reach), (wheel, 0, reach), wheel * 0.08))
    body = dice.pick(ball(radius * 1.45), block(2.4 * radius, 2.4 * radius, 2 * radius).at(z=-radius))
    return [body, disc.at(z=-2 * radius), disc.at(z=2 * radius), *(part.along((0, 1, 0)) for part in top)]


def fittings_along(dice: Dice, start: np.ndarray, end: np.ndarray, radius: float, rate: float) -> list[Solid]:
    """About `rate` fittings per metre."""
    places = dice.uniform(0.25, 0.75, min(2, dice.poisson(rate * length(end - start))))
    return [part.along(end - start, start + t * (end - start)) for t in places for part in fitting(dice, radius)]


def pipe_run(dice: Dice, bounds: np.ndarray, radius: float) -> list[Solid]:
    """A pipe that wanders inside the (2, 3) bounds, and may end in a reducer."""
    bend = radius * dice.pick(1.5, 2, 3, 3, dice.uniform(2, 6))
    corners = [dice.uniform(*bounds)]
    corners[0][2] = dice.pick(-0.1, corners[0][2])
    axis = 2
    for _ in range(dice.count(2, 6)):
        step = np.zeros(3)
        step[axis] = dice.uniform(*bounds[:, axis]) - corners[-1][axis]
        step[axis] = np.copysign(max(abs(step[axis]), 2.1 * bend + 0.05), step[axis])
        if len(corners) > 1 and dice.chance(0.15):
            step += unit(corners[-1] - corners[-2]) * abs(step[axis])
        # Sharper bends than a right angle would not leave room for their elbows.
        if len(corners) == 1 or -1e-9 <= unit(step) @ unit(corners[-1] - corners[-2]) < 0.9:
            corners.append(corners[-1] + step)
        axis = (axis + dice.count(1, 2)) % 3
    parts = [tube(corners, radius, bend)]
    for start, end in pairwise(corners):
        parts += fittings_along(dice, start, end, radius, 0.2)
    other, taper = radius * dice.pick(0.5, 0.7, 1.5), radius * dice.uniform(1.5, 4)
    reducer = lathe([(radius, 0), (other, taper), (other, taper + dice.uniform(0.3, 1.5))], segments=28)
    return [
        *parts,
        (reducer if dice.chance(0.5) else flange(dice, radius)).along(corners[-1] - corners[-2], corners[-1]),
    ]


def tank(dice: Dice, radius: float) -> Solid:
    """Upright, on legs, or lying on saddles, with domed, conical or flat heads."""
    height, rise = radius * dice.uniform(1.5, 4), radius * dice.uniform(0.25, 0.9)
    match dice.count(0, 4):
        case 0:
            body = lathe(
                [(0, -rise), (radius, 0), (radius, height), (radius * dice.pick(0, 0.25), height + rise)], segments=64
            )
        case 1:
            body = lathe([(radius, 0), (radius, height)], radius * dice.pick(0, 0.15, 0.3), 64)
        case 2:
            body = lathe([(radius, -radius), (radius, height + radius)], radius, 48)
        case _:
            head = dome(radius, rise)
            body = union(lathe([(radius, 0), (radius, height)], segments=48), head.at(z=height), head.turned(180, "x"))
    parts = [body]
    for _ in range(dice.count(0, 3)):
        bore, reach = radius * dice.size(0.08, 0.3), radius + dice.uniform(0.15, 0.4)
        nozzle = (cylinder(bore, reach), flange(dice, bore).at(z=reach))
        direction, origin = (*dice.normal(size=2), 0), (0, 0, height * dice.uniform(0.2, 0.8))
        parts += [part.along(direction, origin) for part in nozzle]
    match dice.count(0, 2):
        case 0:
            saddles = [block(0.2, radius * 1.5, radius).at(t * height) for t in (0.2, 0.8)]
            return union(*(part.along((1, 0, 0), (0, 0, radius + 0.4)) for part in parts), *saddles)
        case 1:
            legs = [block(0.12, 0.12, radius + 0.7).at(radius).turned(angle) for angle in range(0, 360, 90)]
            return union(*(part.at(z=radius + 0.3) for part in parts), *legs)
    return union(*parts)
