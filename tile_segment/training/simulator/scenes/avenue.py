"""A crowded street along x: cars nose to tail, trees whose crowns touch, and poles among them."""

import numpy as np

from tile_segment.objects.classes import CAR, GROUND, OTHER, POLE, TREE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor, row
from tile_segment.training.simulator.scenes.street import fixture, frontage
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import drive, on_foot, thin
from tile_segment.training.simulator.shapes import block, box, cylinder, lathe, rod
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture, organic, seats
from tile_segment.training.simulator.things.buildings import house
from tile_segment.training.simulator.things.people import person
from tile_segment.training.simulator.things.vehicles import bicycle, vehicle


def _mast(dice: Dice) -> Solid:
    """A lamp post or a traffic light that reaches towards +y."""
    height, radius, reach = dice.uniform([3, 0.05, 0.3], [9, 0.11, 3])
    parts = [lathe([(radius, 0), (0.6 * radius, height)], segments=16)]
    head = dice.pick(block(0.25, 0.7, 0.14), block(0.3, 0.3, 0.9).at(z=-0.7), cylinder(0.22, 0.35))
    tip = (0, reach, height + dice.uniform(0, 0.3) * reach)
    arm = gather([rod((0, 0, height - 0.1), tip, 0.035), head.at(*tip)])
    parts += dice.pick([arm], [arm], [arm, arm.turned(180)], [head.at(z=height)])
    parts += [block(0.03, 0.6, 0.7).at(radius, 0, 2.2)] * dice.chance(0.3)
    return gather(parts).tagged(POLE)


def _bin(dice: Dice) -> Solid:
    wheelie = block(dice.uniform(0.5, 1.3), 0.7, dice.uniform(0.95, 1.3))
    return dice.pick(wheelie, cylinder(0.25, 0.9), furniture.bucket(dice)).tagged(OTHER)


def _boundary(dice: Dice, span: float) -> Solid:
    """A hedge, a low wall or a fence, from the origin along x."""
    height = dice.uniform(0.7, 1.9)
    if dice.chance(0.4):
        return organic.foliage(dice, (span, dice.uniform(0.6, 1.2), height), 2500, 6).at(span / 2).tagged(TREE)
    if dice.chance(0.4):
        return box(0, span, 0, dice.size(0.04, 0.3), 0, height).tagged(OTHER)
    picket = block(dice.size(0.02, 0.1), 0.025, height)
    pickets = [picket.at(x) for x in np.arange(0, span, dice.uniform(0.13, 0.3))]
    return gather([*pickets, *(box(0, span, 0, 0.04, z * height, z * height + 0.05) for z in (0.2, 0.85))]).tagged(
        OTHER
    )


def _buildings(dice: Dice, span: float) -> list[Solid]:
    """Behind y = 0."""
    parts, x, setback = [], -dice.uniform(0, 3), dice.pick(0, 0, dice.uniform(2, 6))
    detached = setback > 0 and dice.chance(0.4)
    while x < span:
        solid = house(dice) if detached else frontage(dice, dice.uniform(5, 13))
        width, ahead = solid.size[0], solid.vertices[:, 1].max() * detached
        if dice.chance(0.9):
            parts.append(solid.at(x - solid.vertices[:, 0].min(), -setback - ahead - dice.pick(0, dice.size(0.1, 1))))
        if setback and dice.chance(0.8):
            parts.append(_boundary(dice, width - dice.uniform(0.5, 2)).at(x, -0.4))
        if setback and dice.chance(0.6):
            bush = organic.foliage(dice, dice.uniform(0.8, 2.5, 3), 1000).tagged(TREE)
            parts.append(bush.at(x + dice.uniform(0, width), -setback * dice.uniform(0.5, 0.9)))
        x += width + (dice.uniform(1, 5) if detached or dice.chance(0.15) else 0)
    return parts


def _parked(dice: Dice, span: float) -> list[Solid]:
    """In front of y = 0."""
    heading, gap = dice.pick(0, 90, 50, weights=(8, 1, 0.5)), dice.size(0.25, 1.5)
    cars = [vehicle(dice) for _ in range(int(span / (2.6 if heading else 5)))]
    cars = [car.turned(heading + dice.normal(0, 2)) for car in cars if not heading or car.size[0] < 5]
    gaps = gap * dice.uniform(0.5, 1.5, len(cars)) + 4 * (dice.random(len(cars)) < 0.15) - 1.5 * (heading == 50)
    return [car.at(y=car.size[1] + dice.uniform(0.05, 0.4) - 1.5 * bool(heading)) for car in row(cars, gaps)]


def _side(dice: Dice, span: float, kerb: float) -> Solid:
    """Everything on the -y side of the road."""
    width, rise = dice.uniform(2, 6), dice.uniform(0.05, 0.18)
    parts, pavement = [], Floor(dice, 0, span, 0.2 - width, -0.2)
    if dice.chance(0.75):
        height = dice.size(4, 13)
        pitch = height * dice.uniform(0.45, 0.9)
        for x in np.arange(dice.uniform(0, pitch), span, pitch):
            parts.append(organic.branched_tree(dice, height * dice.uniform(0.7, 1.2), 3000).at(x, -0.7))
    mast, pitch = _mast(dice), dice.uniform(7, 20)
    parts += [mast.at(x, -dice.uniform(0.25, 0.5)) for x in np.arange(dice.uniform(0, pitch), span, pitch)]
    for _ in range(int(span * dice.uniform(0.15, 0.6))):
        make = dice.pick(fixture, person, seats.bench, _bin, bicycle, weights=(4, 3, 1, 2, 1))
        things = [make(dice).turned(dice.heading(0 if make is person else 0.8))]
        if make in (person, _bin) and dice.chance(0.35):
            things = row([*things, make(dice)], dice.uniform(0.03, 0.3, 2))
        parts += pavement.place(gather(things))
    parts += [solid.at(y=-width) for solid in _buildings(dice, span)]
    parts = [box(-8, span + 8, -25, 0, -1, 0).part_of(GROUND), *parts]
    return gather([gather(parts).at(z=rise), *(_parked(dice, span) if dice.chance(0.9) else [])]).at(y=-kerb)


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    span, kerb = dice.size(15, 36), dice.uniform(4.5, 7.5)
    road = box(-8, span + 8, -kerb, kerb, -1, 0).part_of(GROUND)
    stage = Stage(gather([road, _side(dice, span, kerb), _side(dice, span, kerb).turned(180).at(span)]))
    evened = dice.chance(0.5)
    rays = int(points * (1.8 if evened else 1))
    if dice.chance(0.65):
        hits = drive(dice, stage, span, dice.uniform(-0.5, 0.5), rays)
    else:
        hits = on_foot(dice, stage, Floor(dice, 0, span, -kerb - 2, kerb + 2).spots(24, 1.5, 2.2), rays, 35)
    # Car windows return little.
    glass = (stage.object_class[hits.triangle] == CAR) & (abs(hits.xyz[:, 2] - 1.2) < 0.17)
    hits = hits[~(glass & (dice.random(len(hits)) < dice.pick(0, 0.7, 0.95)))]
    return stage, thin(hits, points) if len(hits) > 1.2 * points else hits, scanner_effects(dice)
