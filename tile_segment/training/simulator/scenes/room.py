"""Furnished rooms in a row."""

from itertools import pairwise

import numpy as np

from tile_segment.objects.classes import CEILING, GROUND, OTHER, TREE, WALL
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import on_foot
from tile_segment.training.simulator.shapes import block, box, cylinder, extrusion, rod
from tile_segment.training.simulator.solids import Solid, cut, gather, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture, organic
from tile_segment.training.simulator.things.openings import opening, window
from tile_segment.training.simulator.things.piping import pipe_run

DOWN = (0, 0, -1)
Furnishings = tuple[list[Solid], list[Solid], list[Solid]]  # holes, fittings and soft things


def _void(dice: Dice, width: float, depth: float, height: float) -> Solid:
    """The air of one room, under a flat, pitched or vaulted ceiling."""
    corners = [(0, 0), (depth, 0), (depth, height), (0, height)]
    if dice.chance(0.8):
        return extrusion(corners, 0, width)
    corners.insert(3, (depth * dice.pick(0.5, dice.uniform(0.2, 0.8)), height + dice.uniform(0.5, 2)))
    return extrusion(corners, 0, width, [0, 0, 0, dice.pick(0, 100), 0])


def _lined(void: Solid, room: int) -> Solid:
    """The void with its floor, its ceiling and its four walls as objects."""
    void = void.part_of(GROUND, room, void.facing(DOWN)).part_of(CEILING, room, void.facing((0, 0, 1), 0.01))
    for side, outward in enumerate([(0, -1, 0), (1, 0, 0), (0, 1, 0), (-1, 0, 0)]):
        void = void.part_of(WALL, 4 * room + side, void.facing(outward))
    return void


def _door(dice: Dice, width: float, height: float, recess: float, room: int) -> Solid:
    hole = opening(dice, width, height, recess)
    return hole.part_of(GROUND, room, hole.facing(DOWN))


def _wall(dice: Dice, span: float, height: float, outer: bool, room: int) -> Furnishings:
    """For the wall y = 0, which runs from x = 0 with the room at +y."""
    holes, fittings, soft = [], [], []
    bays = max(1, int(span / dice.uniform(1.5, 2.6)))
    recess, hole, frames = dice.size(0.04, 0.3), dice.uniform([0.7, 0.8], [1.3, height - 1.2]), dice.chance(0.5)
    cutter, parts = window(dice, hole[0], hole[1], recess, frames)
    for x in (np.arange(bays) + 0.5) * span / bays:
        choice = dice.random()
        if outer and choice < 0.35:
            holes.append(cutter.at(x, 0, 0.9))
            fittings += [part.at(x, 0, 0.9) for part in parts]
        elif outer and choice < 0.45:
            holes.append(_door(dice, 0.9, 2.05, dice.size(0.02, 0.15), room).at(x))
        elif choice < 0.92:
            fittings.append(furniture.wall_fitting(dice).tagged(OTHER).at(x, 0, dice.uniform(0.3, height - 1.2)))
        elif choice < 0.96:
            soft.append(organic.curtain(dice, 1.2, height - 0.3).tagged(OTHER).at(x - 0.6, 0.12, 0.1))
    if outer and dice.chance(0.3):
        fittings.append(box(0, span, -0.01, dice.size(0.012, 0.05), 0, dice.size(0.06, 0.2)))
    if dice.chance(0.25):
        column = block(dice.uniform(0.2, 0.7), dice.size(0.1, 0.8), height + 2).tagged(WALL)
        fittings.append(column.at(dice.uniform(0, span)))
    return holes, fittings, soft


def _walls(dice: Dice, width: float, depth: float, height: float, room: int, last: bool) -> Furnishings:
    groups: Furnishings = [], [], []
    sides = [(0, 0, width, True), (width, 0, depth, last), (width, depth, width, True), (0, depth, depth, room == 0)]
    for side, (x, y, span, outer) in enumerate(sides):
        for group, found in zip(groups, _wall(dice, span, height, outer, room), strict=True):
            group += [solid.part_of(WALL, 4 * room + side).turned(90 * side).at(x, y) for solid in found]
    return groups


def _ceiling(dice: Dice, width: float, depth: float, height: float, room: int) -> list[Solid]:
    parts = []
    if dice.chance(0.35):
        beam = box(0, dice.uniform(0.1, 0.35), 0, depth, height - dice.size(0.1, 0.45), height + 0.01)
        parts += [beam.tagged(WALL).at(x) for x in np.arange(dice.uniform(0.5, 2), width - 0.5, dice.uniform(1, 3))]
    if dice.chance(0.35):
        duct = box(0, width, 0, dice.uniform(0.25, 0.7), -dice.uniform(0.15, 0.4), 0)
        parts.append(duct.tagged(OTHER).at(0, dice.uniform(0, depth - 0.7), height - dice.uniform(0, 0.25)))
    y, z = dice.uniform(0.2, depth / 2), height - dice.uniform(0.2, 0.45)
    for _ in range(dice.pick(0, 0, 1, 2, 4)):
        radius = dice.size(0.02, 0.16)
        parts.append(rod((0, y + radius, z), (width, y + radius, z), radius).tagged(OTHER))
        y += 2 * radius + dice.size(0.03, 0.4)
    for run in range(dice.pick(0, 0, 1, 2)):
        bounds = np.array([[0.2, 0.2, 0.3], [width - 0.2, depth - 0.2, height - 0.2]])
        parts += [pipe.part_of(OTHER, 2 * room + run) for pipe in pipe_run(dice, bounds, dice.size(0.025, 0.1))]
    panel = block(dice.uniform(0.15, 0.6), dice.uniform(0.5, 1.3), dice.size(0.03, 0.12)).at(z=dice.pick(0, 0, 0.3))
    light = dice.pick(panel, panel, cylinder(0.2, 0.08), furniture.lamp(dice).moved(scale=0.6)).turned(180, "x")
    return parts + [
        light.tagged(OTHER).at(x, y, height)
        for x in np.arange(1, width - 0.5, 2.6)
        for y in np.arange(1.2, depth - 0.7, 2.8)
    ]


def _furnish(dice: Dice, width: float, depth: float, height: float) -> tuple[list[Solid], list[Solid]]:
    gap = dice.size(0.01, 0.1)
    floor, hard, soft = Floor(dice, gap, width - gap, gap, depth - gap), [], []
    if dice.chance(0.35):
        hard += floor.place(
            furniture.stairs(dice, dice.uniform(0.5, height - 0.6)).tagged(OTHER).turned(dice.heading(1))
        )
    side = dice.uniform(0.2, 0.55)
    column = dice.pick(block(side, side, height + 2), cylinder(side / 2, height + 2))
    for _ in range(dice.pick(0, 0, 1, 2, 3)):
        hard += floor.place(column.tagged(WALL))
    for _ in range(2 + int(width * depth * dice.uniform(0.3, 0.75))):
        heading, against_wall = dice.heading(0.6), dice.chance(0.6)
        hard += floor.place(
            furniture.piece(dice).turned(heading), heading if against_wall and heading % 90 == 0 else None
        )
    for _ in range(dice.count(0, 2)):
        size = dice.size(0.3, 0.9)
        crown = organic.foliage(dice, (size, size, size * dice.uniform(1, 2)), 900).at(z=0.35)
        soft += floor.place(gather([furniture.bucket(dice), crown]).tagged(TREE))
    for _ in range(dice.count(0, 2)):
        cushion = organic.blob(dice, dice.uniform(0.3, [0.9, 0.7, dice.pick(0.6, 1.8)]), dice.uniform(2, 4))
        soft += floor.place(cushion.tagged(OTHER).turned(dice.heading()))
    return hard, soft


def empty_room(dice: Dice, width: float, depth: float, height: float) -> Solid:
    """From the origin towards +x and +y."""
    holes, fittings, soft = _walls(dice, width, depth, height, 0, True)
    shell = cut(
        box(-1, width + 1, -1, depth + 1, -1, height + 3), [_lined(_void(dice, width, depth, height), 0), *holes]
    )
    return gather([shell, *fittings, *soft, *(_ceiling(dice, width, depth, height, 0) if dice.chance(0.4) else [])])


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    rooms, height, wall = dice.pick(1, 1, 2, 2, 3), dice.size(2.4, 4.2), dice.uniform(0.1, 0.35)
    edges = np.cumsum([0, *(dice.uniform(4, 12 / rooms**0.6) for _ in range(rooms))])
    voids: list[Solid] = []
    hard: list[Solid] = []
    soft: list[Solid] = []
    spots, depth = [], dice.uniform(3.5, 9)
    for room, (x0, x1) in enumerate(pairwise(edges)):
        width, depth = x1 - x0 - wall, max(3, depth * dice.pick(1, dice.uniform(0.7, 1.2)))
        holes, (fixed, loose) = [_lined(_void(dice, width, depth, height), room)], _furnish(dice, width, depth, height)
        fixed += _ceiling(dice, width, depth, height, room)
        walls = _walls(dice, width, depth, height, room, x1 == edges[-1])
        for group, found in zip((holes, fixed, loose), walls, strict=True):
            group += found
        if x0 > 0:
            door = _door(dice, dice.uniform(0.8, 2), 2.1, wall + 0.01, room).part_of(WALL, 4 * room + 3)
            holes.append(door.turned(-90).at(0, dice.uniform(1.1, 1.9)))
        for scene, group in ((voids, holes), (hard, fixed), (soft, loose)):
            scene += [solid.at(x0) for solid in group]
        spots.append(Floor(dice, x0, x0 + width, 0, depth).spots(24 // rooms))
    shell = cut(box(-1, edges[-1] + 1, -1, 20, -1, height + 3), voids)
    stage = Stage(gather([union(shell, *hard), *soft]))
    return stage, on_foot(dice, stage, np.stack(spots, 1).reshape(-1, 3), points), scanner_effects(dice)
