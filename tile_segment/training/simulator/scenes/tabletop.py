"""Household things on a table, seen from -y by one depth camera."""

import numpy as np

from tile_segment.objects.classes import GROUND, OTHER, TABLE, WALL
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import row
from tile_segment.training.simulator.scenes.pile import Pile
from tile_segment.training.simulator.sensors.effects import Effects
from tile_segment.training.simulator.sensors.structured_light import FOCAL, photograph
from tile_segment.training.simulator.shapes import block, box, cylinder
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import household


def _single(dice: Dice, boxes: float) -> Solid:
    return household.thing(dice, boxes).tagged(OTHER)


def _side_by_side(dice: Dice, boxes: float) -> Solid:
    things = [_single(dice, max(boxes, 0.5)) for _ in range(dice.pick(2, 2, 3))]
    if dice.chance(0.12):
        things[1] = things[0]
    gaps, stagger = dice.uniform(0, dice.pick(0.002, 0.008), 3), dice.size(0.004, 0.04)
    return gather([thing.at(y=dice.normal(0, stagger)) for thing in row(things, gaps)]).standing()


def _stack(dice: Dice, boxes: float) -> Solid:
    count, twist, z = dice.pick(2, 2, 2, 3, 3, 4), dice.pick(2, 10, 40), 0.0
    things = [(household.carton if dice.chance(boxes + 0.3) else household.can)(dice) for _ in range(count - 1)]
    things.sort(key=lambda thing: -thing.size[:2].prod())
    stacked, spot = [], np.zeros(2)
    for thing in [*things, household.thing(dice, boxes)]:
        if z > 0.08 and z + thing.size[2] > 0.4:
            break
        stacked.append(thing.tagged(OTHER).turned(dice.normal(0, twist)).at(*spot).at(z=z))
        spot, z = spot + dice.uniform(-0.22, 0.22, 2) * thing.size[:2], z + thing.size[2]
    return gather(stacked)


def _filled(dice: Dice, boxes: float) -> Solid:
    pile, vessel = Pile(dice), dice.pick(household.bowl, household.bowl, household.plate, household.tray)(dice)
    pile.slide(vessel.tagged(OTHER), (0, 0))
    room = vessel.size[:2].min()
    for _ in range(dice.count(1, 3)):
        thing = household.fruit(dice) if dice.chance(0.4) else household.thing(dice, boxes)
        thing = thing.moved(scale=min(1, 0.6 * room / thing.size[:2].max())).tagged(OTHER)
        pile.drop(thing, dice.normal(0, room / 10, 2), 0.004)
    return gather(pile.solids)


def _screened(dice: Dice, boxes: float) -> Solid:
    """A narrow thing in front of a wide one."""
    wide = dice.pick(block(*dice.uniform([0.15, 0.04, 0.04], [0.33, 0.12, 0.2])), _single(dice, boxes))
    narrow = dice.pick(household.can(dice), household.bottle(dice), block(*dice.uniform(0.03, [0.09, 0.09, 0.3])))
    y = (wide.size[1] + narrow.size[1]) / 2 + dice.size(0.002, 0.08)
    return gather([wide.tagged(OTHER), narrow.tagged(OTHER).at(dice.normal(0, 0.02), -y)]).standing()


def _leaning(dice: Dice, boxes: float) -> Solid:
    """A flat box with one edge on the table, resting on the top edge of another."""
    prop, (width, thickness, span) = household.carton(dice), dice.uniform([0.07, 0.02, 0.14], [0.2, 0.06, 0.3])
    rise = min(prop.size[2], 0.9 * span)
    slope = np.arcsin(rise / span / (dice.uniform(0.55, 0.95) if rise < 0.5 * span else 1))
    slab = box(0, span, -width / 2, width / 2, 0, thickness).turned(-np.degrees(slope), "y")
    return gather([prop.tagged(OTHER), slab.tagged(OTHER).at(-prop.size[0] / 2 - rise / np.tan(slope))]).standing()


def _arranged(dice: Dice, reach: float, boxes: float) -> list[Solid]:
    pile, heap, touching = Pile(dice), dice.chance(0.35), dice.pick(0.1, 0.5, 0.9)
    makers = (_single, _side_by_side, _stack, _filled, _screened, _leaning)
    weights = np.array([5, 2, 3, 0.7, 1, 0.6]) * dice.exponential(size=6) + [2 + 6 * heap, 0, 0, 0, 0, 0]
    for _ in range(dice.count(6, 10) if heap else dice.pick(2, 2, 2, 3, 3, 4, 5)):
        make = dice.pick(*makers, weights=weights)
        group = make(dice, boxes).turned(dice.normal(0, 15) if make is _screened else dice.heading(0.15))
        gap = 0 if heap or dice.chance(touching) else dice.size(0.01, 0.12)
        pile.slide(group, dice.uniform(-reach, reach, 2) * (0.5 if heap else 0.7), gap)
    for _ in range(dice.count(2, 8) * heap):
        spot = dice.pick(*pile.solids).vertices[:, :2].mean(0) * 0.8 + dice.normal(0, 0.03, 2)
        pile.drop(_single(dice, boxes).turned(dice.heading()), spot, 0.015)
    return pile.solids


def _setting(dice: Dice, subject: np.ndarray) -> list[Solid]:
    """The table, and perhaps the floor and a wall."""
    (x0, y0), (x1, y1) = subject[:, :2].min(0), subject[:, :2].max(0)
    left, right, front, back = dice.uniform(0.02, 0.45, 4) + dice.pick(0, 0.15, 0.6)
    top = box(x0 - left, x1 + right, y0 - front, y1 + back, -dice.uniform(0.02, 0.05), 0)
    if dice.chance(0.1):
        top = cylinder(np.hypot(*subject[:, :2].T).max() + back, 0.03).at(z=-0.03)
    parts = [top.tagged(TABLE)]
    if dice.chance(0.2):
        parts.append(block(9, 9, 0.1).at(z=-dice.uniform(0.55, 0.9)).tagged(GROUND))
    if dice.chance(0.12):
        parts.append(box(-4, 4, 0, 0.1, -1, 2).at(y=y1 + back + dice.pick(0, 0.3)).tagged(WALL))
    return parts


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    distance, tilt = dice.uniform(0.6, 1.2), np.radians(dice.uniform(20, 50) + dice.uniform(0, 10))
    view = np.sqrt(min(points, 200_000)) / FOCAL  # its width at one metre
    things = gather(_arranged(dice, 0.3 * view * distance, dice.pick(0.1, 0.4, 0.5, 0.6, 0.95)))
    middle = (things.vertices.min(0) + things.vertices.max(0)) / 2
    things = things.at(*-middle[:2])
    distance = np.clip(np.sqrt(things.size[0] * things.size[1:].max()) / view, distance, dice.uniform(1.1, 1.3))
    stage = Stage(gather([*_setting(dice, things.vertices), things]))
    place = distance * np.array([0, -np.cos(tilt), np.sin(tilt)]) + [0, 0, middle[2]]
    if things.size[1] / 2 + place[1] > -0.35:
        place *= (things.size[1] / 2 + 0.35) / -place[1]
    return stage, *photograph(dice, stage, place, things.vertices, points)
