"""Seats of many builds. Each stands on the origin, with its back towards -y. Their parts overlap."""

from itertools import product

import numpy as np

from tile_segment.objects.classes import CHAIR
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.shapes import block, box, cylinder, rod
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.things.organic import pad


def splayed_legs(dice: Dice, width: float, depth: float, height: float, radius: float) -> list[Solid]:
    splay, corners = dice.pick(1, dice.uniform(0.6, 0.95)), np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    feet = np.insert(corners * (np.array([width, depth]) / 2 - radius), 2, 0, axis=1)
    spans = feet * (splay - 1) + [0, 0, height]
    leg = dice.pick(cylinder(radius, height), block(2 * radius, 2 * radius, height))
    parts = [leg.along(span, foot) for span, foot in zip(spans, feet, strict=True)]
    rungs = feet + dice.uniform(0.25, 0.5) * spans
    return parts + [rod(rungs[i - 1], rungs[i], 0.7 * radius) for i in dice.pick((), (), (0, 2), range(4))]


def star_base(dice: Dice, reach: float, height: float) -> list[Solid]:
    spokes, hub, start = dice.pick(5, 5, 4), dice.uniform(0.07, 0.16), dice.heading()
    spoke = gather([rod((0, 0, hub), (reach, 0, 0.06), dice.uniform(0.013, 0.025)), block(0.05, 0.04, 0.06).at(reach)])
    column = rod((0, 0, 0.06), (0, 0, height), dice.uniform(0.02, 0.035))
    return [column, *(spoke.turned(start + 360 * i / spokes) for i in range(spokes))]


def _base(dice: Dice, width: float, depth: float, height: float) -> list[Solid]:
    radius, x, y = dice.size(0.009, 0.022), width / 2, depth / 2
    match dice.pick("legs", "swivel", "cantilever", "sled", "disc", weights=(5, 4, 1.5, 0.7, 0.4)):
        case "legs":
            return splayed_legs(dice, width + 0.03, depth + 0.03, height, radius)
        case "swivel":
            return [*star_base(dice, dice.uniform(0.26, 0.35), height), block(0.18, 0.24, 0.06).at(z=height - 0.06)]
        case "disc":
            return [cylinder(0.03, height), cylinder(dice.uniform(0.18, 0.27), 0.02)]
        case build:
            parts = [rod((-x, -y, radius), (x, -y, radius), radius)]
            for side in (-x, x):
                parts.append(rod((side, -y, radius), (side, y, radius), radius))
                parts += [
                    cylinder(radius, height).at(side, end) for end in ((y,) if build == "cantilever" else (y, -y))
                ]
            return parts


def _back(dice: Dice, width: float) -> Solid:
    """Upright from z = 0."""
    height, post = dice.pick(dice.uniform(0.3, 0.5), dice.uniform(0.3, 0.75)), dice.size(0.008, 0.02)
    posts = [cylinder(post, height).at(side * (width / 2 - post)) for side in (-1, 1)]
    if dice.chance(0.2):
        rails = [block(width, 0.02, 0.06).at(z=z) for z in np.linspace(height - 0.06, 0.1, dice.count(1, 4))]
        slats = np.linspace(-width / 2, width / 2, dice.count(3, 7))[1:-1] if len(rails) < 3 else np.empty(0)
        return gather([*posts, *rails, *(block(0.03, 0.012, height).at(x) for x in slats)])
    gap = dice.pick(0, dice.uniform(0.05, 0.55) * height, dice.uniform(0.05, 0.15))
    size = (width * dice.uniform(0.8, 1.05), dice.size(0.015, 0.09), height - gap)
    curved = pad(size, dice.uniform(2.5, 8), dice.uniform(0, 0.12))
    spine = [block(dice.size(0.025, 0.1), 0.02, 0.7 * height + 0.05).at(0, -size[1] / 2, -0.05)]
    head = [pad((0.26, 0.06, 0.15), 3).at(z=height + 0.03)] * (height > 0.55 and dice.chance(0.4))
    return gather([dice.pick(block(*size), curved, curved).at(z=gap), *dice.pick(posts, spine), *head])


def _arms(dice: Dice, width: float, depth: float) -> list[Solid]:
    """From the seat at z = 0."""
    rise, span = dice.uniform(0.16, 0.24), depth * dice.uniform(0.5, 0.9)
    rest = block(dice.size(0.025, 0.09), span, 0.025).at(z=rise)
    post = cylinder(dice.size(0.009, 0.02), rise)
    supports = dice.pick([post], [post.at(y=span / 2)], [post.at(y=-span / 2), post.at(y=span / 2)])
    arm = gather([rest, *dice.pick(supports, [block(0.025, span, rise)], weights=(6, 1))])
    return [arm.at(side * (width / 2 + 0.01), (span - depth) / 3) for side in (-1, 1)]


def chair(dice: Dice) -> Solid:
    (width, depth, height), thickness = dice.uniform([0.37, 0.37, 0.41], [0.54, 0.52, 0.51]), dice.size(0.015, 0.1)
    size = (width, depth, thickness)
    seat = dice.pick(block(*size), pad(size, dice.uniform(3, 8)), cylinder(width / 2, thickness), weights=(3, 5, 0.7))
    parts = [seat.at(z=height - thickness), *_base(dice, width, depth, height - thickness / 2)]
    parts.append(_back(dice, width).turned(dice.uniform(0, 18), "x").at(0, -depth / 2, height - thickness / 2))
    if dice.chance(0.45):
        parts += [arm.at(z=height - thickness / 2) for arm in _arms(dice, width, depth)]
    return gather(parts).tagged(CHAIR)


def stool(dice: Dice) -> Solid:
    width, height, thickness = dice.uniform([0.28, 0.4, 0.02], [0.42, 0.75, 0.08])
    if dice.chance(0.2):
        return dice.pick(cylinder(width * 0.6, 0.42), pad((width + 0.1, width + 0.1, 0.42), 5)).tagged(CHAIR)
    seat = dice.pick(cylinder(width / 2, thickness), block(width, width, thickness))
    return gather([seat.at(z=height), *_base(dice, 0.8 * width, 0.8 * width, height)]).tagged(CHAIR)


def sofa(dice: Dice, places: int) -> Solid:
    """With one place, an armchair."""
    pitch, depth, seat, top, arm = dice.uniform([0.45, 0.6, 0.38, 0.65, 0.05], [0.7, 0.95, 0.46, 1, 0.22])
    width, clear, squareness = places * pitch, dice.pick(0.02, dice.uniform(0.05, 0.25)), dice.uniform(4, 12)
    parts = [block(width, depth, seat - 0.1 - clear).at(z=clear), *splayed_legs(dice, width, depth, clear, 0.02)]
    parts.append(box(-width / 2, width / 2, -depth / 2, 0.1 - depth / 2, clear, top - dice.uniform(0, 0.15)))
    cushion, rest = pad((pitch, depth, 0.16), squareness), pad((pitch, 0.2, top - seat + 0.05), squareness)
    for x in (np.arange(places) - (places - 1) / 2) * pitch:
        parts += [cushion.at(x, 0.02, seat - 0.15), rest.turned(10, "x").at(x, 0.17 - depth / 2, seat - 0.05)]
    size = (arm, depth, dice.uniform(0.55, min(top, 0.75)) - clear)
    side = dice.pick(block(*size), pad(size, squareness))
    parts += [side.at(i * (width + 0.8 * arm) / 2, 0, clear) for i in (-1, 1) if dice.chance(0.9)]
    if places > 2 and dice.chance(0.3):
        parts.append(pad((pitch, 0.8, seat - clear), 10).at((width - pitch) / 2, depth / 2 + 0.3, clear))
    return gather(parts).tagged(CHAIR)


def bench(dice: Dice) -> Solid:
    width, depth, slats = dice.uniform(1.1, 2.2), dice.uniform(0.3, 0.5), dice.pick(1, 3, 4)
    slat = block(width, depth / slats - 0.015, 0.035)
    boards = gather([slat.at(y=(i + 0.5) * depth / slats) for i in range(slats)])
    parts = [boards.at(0, -depth / 2, 0.42)]
    parts += [block(0.06, 0.06, 0.43).at(x * width, y * depth) for x, y in product((-0.42, 0.42), (-0.4, 0.4))]
    if dice.chance(0.65):
        parts.append(boards.turned(100, "x").at(0, -depth / 2, 0.52))
        parts += [block(0.05, 0.05, 0.8).at(x * width, -depth / 2 - 0.04) for x in (-0.42, 0.42)]
    return gather(parts).tagged(CHAIR)
