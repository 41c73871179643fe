"""Vehicles, which stand on the origin and head along x."""

from itertools import product

import numpy as np

from tile_segment.objects.classes import CAR, OTHER
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.shapes import block, box, ring, rod
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.things.organic import sheet

# Length, half width, and the top line from the tail to the nose as (share of the length, height).
STYLES = {
    "saloon": (4.6, 0.9, [(0, 0.95), (0.15, 1.02), (0.32, 1.42), (0.56, 1.44), (0.73, 0.98), (1, 0.7)]),
    "hatchback": (3.9, 0.86, [(0, 0.9), (0.12, 1.42), (0.55, 1.48), (0.77, 0.98), (1, 0.7)]),
    "estate": (4.7, 0.9, [(0, 0.95), (0.08, 1.45), (0.57, 1.47), (0.73, 0.98), (1, 0.72)]),
    "off-roader": (4.5, 0.95, [(0, 1.15), (0.06, 1.72), (0.6, 1.74), (0.73, 1.18), (1, 0.98)]),
    "city car": (3.1, 0.8, [(0, 1), (0.08, 1.5), (0.58, 1.52), (0.84, 0.98), (1, 0.72)]),
    "pickup": (5.2, 0.95, [(0, 1.2), (0.36, 1.2), (0.39, 1.8), (0.64, 1.8), (0.75, 1.22), (1, 1.05)]),
    "van": (5.2, 1, [(0, 2.1), (0.72, 2.1), (0.87, 1.25), (1, 0.95)]),
    "bus": (10, 1.25, [(0, 3), (0.97, 3), (1, 2.4)]),
}


def vehicle(dice: Dice) -> Solid:
    span, half, line = STYLES[dice.pick(*STYLES, weights=(4, 4, 2, 3, 1.5, 0.7, 2, 0.3))]
    span, half, tall = np.array([span, half, 1]) * dice.uniform(0.92, 1.08, 3)
    along = np.concatenate([[0, 0.004, 0.015], np.linspace(0.04, 0.96, 20), [0.985, 0.996, 1]])[:, None]
    top, bottom = tall * np.interp(along, *np.transpose(line)), dice.uniform(0.17, 0.3)
    angle = np.linspace(0, -2 * np.pi, 25)
    section = np.array([np.cos(angle), np.sin(angle)])
    y, z = section / np.linalg.norm(section, dice.uniform(4, 9), axis=0)
    closing = (1 - abs(2 * along - 1) ** dice.uniform(6, 16)) ** 0.2
    z = (top + bottom) / 2 + (top - bottom) / 2 * z * closing
    y = half * y * closing * (1 - 0.33 / top.max() ** 2 * dice.uniform(1, 2.4) * np.maximum(z - 0.9, 0))
    parts = [sheet(np.stack(np.broadcast_arrays((along - 0.5) * span, y, z), -1))]
    for end, side in product((-1, 1), repeat=2):
        x = 0.31 * end * span
        parts.append(rod((x, side * (half - 0.22), 0.32), (x, side * half, 0.32), 0.32))
    parts += [block(0.08, 0.2, 0.12).at(0.19 * span, side * half, 1) for side in (-1, 1)]
    if 2 < line[0][1] < 3 and dice.chance(0.3):
        parts.append(box(-span / 2 - 0.5, 0.15 * span, -1.1, 1.1, 0.8, dice.uniform(2.5, 3.3)))
    return gather(parts).tagged(CAR)


def bicycle(dice: Dice) -> Solid:
    wheel = ring(0.32, 0.025).turned(90, "x")
    rear, crank, saddle, head, front = (-0.52, 0, 0.34), (-0.1, 0, 0.3), (-0.25, 0, 0.95), (0.35, 0, 1), (0.52, 0, 0.34)
    bars = [(rear, crank), (rear, saddle), (crank, saddle), (crank, head), (saddle, head), (head, front)]
    frame = [rod(start, end, 0.02) for start, end in [*bars, ((0.35, -0.28, 1), (0.35, 0.28, 1))]]
    return gather([wheel.at(*rear), wheel.at(*front), *frame]).turned(dice.normal(0, 6), "x").tagged(OTHER)
