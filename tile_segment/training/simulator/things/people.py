"""People, who stand on the origin and face +y."""

import numpy as np

from tile_segment.objects.classes import OTHER
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.surfaces import length
from tile_segment.training.simulator.things.organic import pad


def _limb(start: np.ndarray, end: np.ndarray, girth: float) -> Solid:
    return pad((girth, girth, length(end - start) + girth), 3).at(z=-girth / 2).along(end - start, start)


def person(dice: Dice) -> Solid:
    stride, girth = dice.pick(0.03, dice.uniform(0, 0.35)), dice.uniform(0.9, 1.3)
    parts = [pad((0.38 * girth, 0.24 * girth, 0.68), 3).at(z=0.82), pad((0.17, 0.2, 0.26), 2).at(0, 0.02, 1.48)]
    for side in (-1, 1):
        hip, shoulder = np.array([0.09 * side, 0, 0.85]), np.array([0.2 * side * girth, 0, 1.4])
        elbow = shoulder + np.array([0.05 * side, -0.4 * side * stride, -0.28])
        hand = elbow + dice.pick([0, 0.05, -0.28], [-0.08 * side, 0.27, 0])
        parts.append(_limb(hip, np.array([0.12 * side, side * stride, 0.07]), 0.15 * girth))
        parts += [_limb(shoulder, elbow, 0.1), _limb(elbow, hand, 0.08)]
    parts += [pad((0.3, 0.18, 0.42), 3).at(0, -0.2, 0.95)] * dice.chance(0.2)
    return gather(parts).moved(scale=dice.uniform(0.85, 1.1)).tagged(OTHER)
