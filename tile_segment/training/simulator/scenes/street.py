"""A street along x, between two rows of facades."""

from itertools import product

import numpy as np

from tile_segment.objects.classes import BUILDING, CAR, CHAIR, GROUND, OTHER, POLE, TREE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import drive, on_foot
from tile_segment.training.simulator.shapes import ball, block, box, cylinder, extrusion, lathe, rod, tube
from tile_segment.training.simulator.solids import Solid, cut, gather, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture, organic, steelwork
from tile_segment.training.simulator.things.openings import opening, window


def _balcony(dice: Dice, width: float) -> Solid:
    reach, slab = dice.uniform(0.6, 1.4), dice.uniform(0.12, 0.25)
    if dice.chance(0.5):
        return block(width, 2 * reach, 1.1).at(z=-slab) - block(width - 0.2, 2 * reach - 0.2, 2)
    rails = (part.at(0.05 - width / 2, reach - 0.05) for part in steelwork.railing(dice, width - 0.1))
    return union(block(width, 2 * reach, slab).at(z=-slab), *rails)


def frontage(dice: Dice, width: float) -> Solid:
    """Its facade is y = 0 and faces +y."""
    storeys, storey, bays = dice.count(1, 4), dice.uniform(2.7, 3.6), max(1, int(width / dice.uniform(2, 3.6)))
    height, pitch = storeys * storey + 0.4, width / bays
    size = dice.uniform([0.8, 1], [pitch * 0.7, storey - 1.2])
    cutter, trim = window(dice, size[0], size[1], dice.size(0.08, 0.4), dice.chance(0.3))
    balcony, balconies = _balcony(dice, pitch * 0.85), dice.pick(0, 0, 0.25)
    holes, parts = [], []
    for x, z in product((np.arange(bays) + 0.5) * pitch, np.arange(storeys) * storey):
        if z == 0 and dice.chance(0.35):
            holes.append(opening(dice, dice.uniform(1, pitch * 0.8), 2.3, dice.size(0.1, 0.9)).at(x, 0, 0.2))
            parts += [block(1.5, 1.4 - 0.6 * i, 0.2 + 0.15 * i).at(x) for i in range(dice.count(0, 2))]
            continue
        holes.append(cutter.at(x, 0, z + 1))
        parts += [part.at(x, 0, z + 1) for part in trim]
        if z > 0 and dice.chance(balconies):
            parts.append(balcony.at(x, 0, z + 0.3))
    for z in (0, storey, height - 0.3):
        if dice.chance(0.35):
            parts.append(
                box(0, width, -0.1, dice.size(0.04, 0.4 if z else 0.1), z, z + dice.uniform(0.15, 0.3 if z else 0.8))
            )
    if dice.chance(0.5):
        parts.append(cylinder(dice.uniform(0.04, 0.08), height).at(0.2, 0.1))
    if dice.chance(0.2):
        pilaster = dice.pick(block(0.4, dice.size(0.1, 0.5), height), cylinder(0.2, storey).at(y=0.5))
        parts += [pilaster.at(i * pitch) for i in range(1, bays)]
    for _ in range(dice.count(0, 3)):
        parts.append(furniture.wall_fitting(dice).at(dice.count(0, bays) * pitch, 0, dice.uniform(1, 3)))
    if dice.chance(0.5):
        parts.append(extrusion([(0.4, height), (-4, height + dice.uniform(2, 4.5)), (-8.4, height)], 0, width))
    return union(cut(box(0, width, -8, 0, -0.5, height), holes), *parts).tagged(BUILDING)


def fixture(dice: Dice) -> Solid:
    """Street furniture."""
    radius, height = dice.size(0.04, 0.14), dice.uniform(2.3, 6)
    match dice.count(0, 8):
        case 0:
            mast = tube([(0, 0, 0), (0, 0, height), (0, 1.8, height)], radius, dice.uniform(0.4, 1.2))
            return union(mast, block(0.3, 0.7, 0.16).at(0, 1.9, height - 0.1)).tagged(POLE)
        case 1:
            mast = lathe([(radius * 1.5, 0), (radius * 0.6, height)])
            return union(mast, ball(dice.uniform(0.15, 0.3)).at(z=height)).tagged(POLE)
        case 2 | 3:
            plate = dice.pick(cylinder(0.35, 0.02), block(dice.uniform(0.4, 1.2), dice.uniform(0.4, 1.2), 0.02))
            return union(cylinder(0.04, 2.7), plate.along((1, dice.normal(0, 0.5), 0), (0.04, 0, 2.4))).tagged(POLE)
        case 4:
            bollard = lathe([(radius, 0), (radius, dice.uniform(0.6, 1.1))], [0, dice.pick(0, radius)], 20)
            return gather([bollard.tagged(POLE).at(1.3 * i) for i in range(dice.count(1, 4))])
        case 5:
            return union(*steelwork.railing(dice, dice.uniform(0.8, 4))).tagged(OTHER)
        case 6:
            bench = (block(1.7, 0.45, 0.07).at(z=0.4), block(1.7, 0.05, 0.35).at(0, -0.25, 0.55))
            return union(*bench, *(block(0.08, 0.5, 0.45).at(x) for x in (-0.7, 0.7))).tagged(CHAIR)
    return dice.pick(furniture.cabinet, furniture.bucket, furniture.boxes, furniture.loose_ball)(dice).tagged(OTHER)


def _vehicle(dice: Dice) -> Solid:
    wheels = [rod((x, y - 0.1, 0.32), (x, y + 0.1, 0.32), 0.32) for x, y in product((-1.3, 1.3), (-0.82, 0.82))]
    if dice.chance(0.8):
        return gather([organic.car(dice), *wheels])
    side = [(-2.4, 0.4), (2.4, 0.4), (2.4, 1.2), (1.5, 2.2), (-2.4, 2.2)]
    return union(extrusion(side, -0.88, 0.88, dice.pick(0, 0.25)).turned(-90), *wheels)


def _side(dice: Dice, span: float, kerb: float) -> tuple[list[Solid], list[Solid]]:
    """The hard and the soft things on the -y side of the road."""
    front, rise = -kerb - dice.uniform(1.8, 4.5), dice.uniform(0.08, 0.2)
    hard = [
        extrusion(
            [(-30, -0.5), (-kerb, -0.5), (-kerb, rise), (-30, rise)],
            -5,
            span + 5,
            [0, 0, dice.pick(0, 0, 0.04, -0.04), 0],
        ).part_of(GROUND)
    ]
    soft, x = [], 0.0
    while x < span:
        width = dice.uniform(5, 14)
        if dice.chance(0.85):
            hard.append(frontage(dice, width).at(x, front - dice.pick(0, dice.uniform(0.1, 2.5))))
        elif dice.chance(0.5):
            hard.append(box(x, x + width, front - 0.3, front, 0, dice.uniform(0.6, 2)).tagged(OTHER))
        else:
            hedge = organic.foliage(dice, (width, 1, dice.uniform(1, 2)), 5000, 6).tagged(TREE)
            soft.append(hedge.at(x + width / 2, front))
        x += width + dice.pick(0, 0, dice.uniform(1, 4))
    pavement, parking = Floor(dice, 0, span, front + 0.2, -kerb - 0.1), Floor(dice, 0, span, -kerb, 2.4 - kerb)
    for _ in range(int(span * dice.uniform(0.15, 0.4))):
        hard += pavement.place(fixture(dice).at(z=rise))
    for _ in range(dice.count(0, int(span / 7))):
        soft += parking.place(_vehicle(dice).tagged(CAR))
    for _ in range(dice.count(0, 3)):
        soft.append(organic.tree(dice, dice.uniform(3, 9), 4000).at(dice.uniform(0, span), -kerb - 0.7))
    for _ in range(dice.count(0, 2)):
        figure = organic.blob(dice, (0.5, 0.35, dice.uniform(0.6, 1.8)), 2.5, 0.2)
        soft += pavement.place(figure.tagged(OTHER).at(z=rise))
    return hard, soft


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    span, kerb = dice.size(15, 40), dice.uniform(3.3, 6)
    hard, soft = _side(dice, span, kerb)
    for group, opposite in zip((hard, soft), _side(dice, span, kerb), strict=True):
        group += [solid.turned(180).at(span) for solid in opposite]
    if dice.chance(0.75):
        hard.append(box(-5, span + 5, -kerb, kerb, -0.5, 0).part_of(GROUND))
    else:
        x, y = np.meshgrid([-5, span + 5], np.linspace(-kerb, kerb, 30), indexing="ij")
        camber = dice.uniform(0.08, 0.16) * np.cos(y / kerb * np.pi / 2)
        soft.append(organic.sheet(np.stack([x, y, camber], -1)).part_of(GROUND))
    stage = Stage(gather([union(*hard), *soft]))
    if dice.chance(0.6):
        return stage, drive(dice, stage, span, dice.uniform(-0.5, 0.5), points), scanner_effects(dice)
    return stage, on_foot(dice, stage, Floor(dice, 0, span, -kerb, kerb).spots(24), points), scanner_effects(dice)
