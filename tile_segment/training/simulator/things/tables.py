"""Tables, storage and what stands on them. Each stands on the origin, with its back towards -y."""

from itertools import pairwise

import numpy as np

from tile_segment.objects.classes import CABINET, OTHER, TABLE, TREE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import rectangle
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.shapes import block, box, cylinder, prism, rod
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.things import furniture, household, organic
from tile_segment.training.simulator.things.seats import splayed_legs, star_base


def _end(dice: Dice, depth: float, height: float) -> Solid:
    """What holds up one end of a table."""
    bar, y = dice.size(0.03, 0.08), dice.pick(0, -0.25 * depth)
    match dice.pick("panel", "tee", "trestle", "loop"):
        case "panel":
            return block(0.03, depth * dice.uniform(0.6, 1), height)
        case "tee":
            return gather([block(bar, 0.9 * depth, 0.035), block(bar, dice.size(0.04, 0.15), height).at(y=y)])
        case "trestle":
            top = dice.pick(0, -0.4 * depth)
            return gather([rod((0, i * 0.42 * depth, 0), (0, i * top, height), bar / 2) for i in (-1, 1)])
    return gather([block(bar, depth, 0.03), *(block(bar, 0.03, height).at(y=i * (depth - 0.03) / 2) for i in (-1, 1))])


def _pedestal(dice: Dice, reach: float, height: float) -> list[Solid]:
    disc = [cylinder(dice.size(0.03, 0.12), height), cylinder(reach, 0.025)]
    return dice.pick(disc, star_base(dice, reach, height))


def table(dice: Dice, width: float, depth: float, height: float, wing: bool = False) -> Solid:
    """A wing towards +y makes it L-shaped."""
    thickness, inset = dice.size(0.018, 0.06), dice.pick(0, dice.uniform(0.02, 0.1) * width)
    corner, under = dice.pick(0, 0.05, depth / 2, weights=(7, 2, 1 - wing)), height - thickness
    parts, inset = [prism(rectangle(width, depth, corner), thickness).at(z=under)], max(inset, 0.5 * corner)
    build = dice.pick("legs", "ends", "pedestals", weights=(5, 4, 0.8))
    if build == "legs":
        span, reach = width - 2 * inset, depth - min(2 * inset, 0.15)
        parts += splayed_legs(dice, span, reach, under, dice.size(0.013, 0.04))[:4]
        parts += [block(span - 0.02, reach - 0.02, 0.06).at(z=under - 0.06)] * dice.chance(0.4)
    else:
        end = _end(dice, depth, under) if build == "ends" else gather(_pedestal(dice, 0.35 * depth, under))
        x = width / 2 - inset - 0.03 if build == "ends" else width / 4 * (width > 1.3)
        parts += [end.at(-x), end.at(x)]
    if wing:
        x, reach = dice.pick(-1, 1) * (width / 2 - 0.3), depth / 2 + dice.uniform(0.4, 1.1)
        parts += [box(x - 0.3, x + 0.3, depth / 2, reach, under, height), block(0.55, 0.03, under).at(x, reach - 0.05)]
    if depth < 0.9 and width > 1.1 and not corner:
        parts += [block(width - 2 * inset, 0.02, 0.4 * under).at(0, 0.05 - depth / 2, 0.6 * under)] * dice.chance(0.25)
        drawers = box(width / 2 - 0.42, width / 2, -depth / 2, depth / 2 - 0.02, under * dice.pick(0, 0.5), under)
        parts += [drawers] * dice.chance(0.25)
    return gather(parts).tagged(TABLE)


def round_table(dice: Dice, radius: float, height: float) -> Solid:
    legs = splayed_legs(dice, 1.3 * radius, 1.3 * radius, height - 0.02, dice.size(0.013, 0.035))[:4]
    top = cylinder(radius, 0.03).at(z=height - 0.03)
    return gather([top, *dice.pick(legs, _pedestal(dice, 0.55 * radius, height - 0.02))]).tagged(TABLE)


def storage(dice: Dice) -> Solid:
    """A sideboard, a cupboard, or shelves with their books."""
    width, depth = dice.size(0.4, 1.8), dice.uniform(0.28, 0.62)
    height, clear = dice.pick(dice.uniform(0.5, 1.2), dice.uniform(1.2, 2.15)), dice.pick(0, 0, dice.uniform(0.05, 0.2))
    parts = splayed_legs(dice, width, depth, clear, 0.02)[:4] if clear else []
    if dice.chance(0.55):
        doors = max(1, round(width / 0.5))
        door = block(width / doors - dice.size(0.004, 0.02), 0.02, height - clear - 0.08)
        door = gather([door, dice.pick(block(0.015, 0.07, 0.14), block(0.14, 0.07, 0.015)).at(z=0.3 * height)])
        parts += [door.at(((i + 0.5) / doors - 0.5) * width, depth / 2, clear + 0.06) for i in range(doors)]
        return gather([block(width, depth, height - clear).at(z=clear), *parts]).tagged(CABINET)
    levels, full = np.linspace(clear, height - 0.02, 2 + int(height / dice.uniform(0.35, 0.55))), dice.random()
    parts += [block(width, depth, 0.02).at(z=z) for z in levels]
    parts += [
        block(0.02, depth, height - clear).at(x, 0, clear)
        for x in np.linspace(-0.5, 0.5, dice.pick(2, 2, 3)) * (width - 0.02)
    ]
    parts += [block(width, 0.01, height - clear).at(0, -depth / 2, clear)] * dice.chance(0.7)
    for z in levels[:-1]:
        edges = np.sort(dice.uniform(0.02 - width / 2, width / 2 - 0.02, 2 + int(7 * width)))
        for x0, x1 in pairwise(edges):
            front, rise = depth * dice.uniform(0.1, 0.5), (levels[1] - levels[0]) * dice.uniform(0.3, 0.9)
            parts += [box(x0, x1, -0.45 * depth, front, z, z + rise)] * dice.chance(full)
    return gather(parts).tagged(CABINET)


def _monitor(dice: Dice) -> Solid:
    width, rise = dice.uniform(0.4, 0.7), dice.uniform(0.05, 0.18)
    screen = block(width, dice.size(0.015, 0.06), 0.6 * width).turned(dice.uniform(0, 12), "x").at(z=rise)
    foot = dice.pick(block(0.24, 0.18, 0.015), cylinder(0.11, 0.015))
    return gather([screen, foot, block(0.06, 0.03, rise + 0.15).at(y=-0.05)])


def _laptop(dice: Dice) -> Solid:
    lid = block(0.33, 0.008, 0.22).turned(dice.uniform(5, 35), "x").at(y=-0.11)
    return gather([block(0.33, 0.22, 0.018), lid])


def pot_plant(dice: Dice) -> Solid:
    size, stem = dice.size(0.35, 1), dice.pick(0.25, dice.uniform(0.3, 0.9))
    crown = organic.foliage(dice, (size, size, size * dice.uniform(0.8, 1.6)), int(dice.size(80, 900))).at(z=stem)
    pot = furniture.bucket(dice)
    return gather([pot.moved(scale=0.35 / max(pot.size)), cylinder(0.015, stem + size / 2), crown]).tagged(TREE)


def items(dice: Dice, width: float, depth: float, height: float, count: int) -> list[Solid]:
    """Up to `count` things on a top of this size."""
    top, placed = Floor(dice, -width / 2, width / 2, -depth / 2, depth / 2), []
    for _ in range(count):
        make = dice.pick(
            _monitor,
            _laptop,
            household.carton,
            household.mug,
            household.bottle,
            furniture.ornament,
            pot_plant,
            weights=(3, 2, 3, 1.5, 1, 1.5, 0.7),
        )
        thing = make(dice).moved(scale=0.45 if make is pot_plant else 1).tagged(OTHER)
        heading = dice.normal(0, 15) if make in (_monitor, _laptop) else dice.heading(0.3)
        placed += top.place(thing.turned(heading).at(z=height), 0 if make is _monitor else None)
    return placed
