"""One office, meeting room, dining room, classroom or lounge, with furniture that stands close."""

from dataclasses import replace
from itertools import product

import numpy as np

from tile_segment.objects.classes import CEILING, GROUND, OTHER, WALL
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor, Space, row
from tile_segment.training.simulator.scenes.room import empty_room
from tile_segment.training.simulator.sensors.effects import Effects, patchy, scanner_effects
from tile_segment.training.simulator.sensors.scanners import orbit, thin, tripods, walk
from tile_segment.training.simulator.shapes import block, cylinder
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture, seats, tables
from tile_segment.training.simulator.things.people import person

Place = tuple[float, float, float]  # a spot on a table's edge, and the heading of a chair that faces it


def _seated(dice: Dice, tops: list[Solid], places: list[Place]) -> Solid:
    """The tables, with chairs pushed in at most of the places."""
    space, parts = Space(dice, tops), list(tops)
    designs = [dice.pick(seats.chair, seats.stool, weights=(12, 1))(dice) for _ in range(dice.pick(1, 1, 1, 2, 4))]
    disorder, taken = dice.size(0.15, 2), dice.pick(1, 0.9, 0.7)
    for x, y, heading in places[:1] + [place for place in places[1:] if dice.chance(taken)]:
        chair, pulled = dice.pick(*designs).turned(dice.normal(0, 18 * disorder)), dice.exponential(0.15 * disorder)
        offsets = 0.1 - min(pulled, 0.7) - np.arange(0, 0.5, 0.06)
        parts += space.first_free(chair.at(y=offset).turned(heading).at(x, y) for offset in offsets)
    return gather(parts)


def _along(span: float, pitch: float) -> np.ndarray:
    count = max(1, int(span / pitch))
    return (np.arange(count) - (count - 1) / 2) * span / count


def _meeting(dice: Dice) -> Solid:
    height, pitch = dice.uniform(0.7, 0.78), dice.uniform(0.55, 0.9)
    if dice.chance(0.25):
        radius = dice.uniform(0.35, 0.85)
        angles = np.linspace(0, 2 * np.pi, max(2, int(6 * radius / pitch)), endpoint=False)
        tops = [tables.round_table(dice, radius, height), *tables.items(dice, radius, radius, height, dice.count(0, 2))]
        return _seated(dice, tops, [(radius * np.sin(a), -radius * np.cos(a), np.degrees(a)) for a in angles])
    count = dice.pick(1, 1, 1, 1, 2, 3)
    width, depth = dice.uniform(0.8, 3.2 if count == 1 else 1.6), dice.uniform(0.7, 1.35)
    design, tops = tables.table(dice, width, depth, height), []
    for x in (np.arange(count) - (count - 1) / 2) * (width + dice.size(0.015, 0.15)):
        things = tables.items(dice, 0.85 * width, 0.7 * depth, height, dice.pick(0, 0, 1, 3))
        tops.append(gather([design, *things]).at(x, dice.normal(0, 0.02)))
    places = [(x, side * depth / 2, 90.0 + 90 * side) for x in _along(count * width, pitch) for side in (-1, 1)]
    places += [(side * count * width / 2, 0, 90 * side) for side in (-1, 1) if dice.chance(0.6)]
    return _seated(dice, tops, places)


def _desks(dice: Dice) -> Solid:
    """Alone, back to back, or in rows as in a classroom."""
    width, depth, height = dice.uniform([0.7, 0.5, 0.7], [1.9, 0.9, 0.78])
    columns, rows, facing = dice.pick(1, 1, 2, 2, 3), dice.pick(1, 2), dice.chance(0.6)
    design = tables.table(dice, width, depth, height, wing=width > 1.4 and dice.chance(0.4))
    gap, busy, tops, places = dice.size(0.015, 0.7), dice.pick(0, 2, 4, 6), [], []
    for column, line in product(range(columns), range(rows)):
        turn = 180 * (facing and line)
        x, y = column * (width + gap), -line * (depth + (min(gap, 0.05) if facing else 0.95))
        things = tables.items(dice, 0.95 * width, 0.9 * depth, height, dice.count(0, busy))
        tops.append(gather([design, *things]).turned(turn).at(x, y))
        places += [
            (x + seat, y + depth / 2 * (-1 if turn else 1), 180.0 - turn)
            for seat in _along(width, 0.65 if busy < 3 else 2)
        ]
    return _seated(dice, tops, places)


def _chair_line(dice: Dice, design: Solid, count: int) -> Solid:
    gaps, disorder = dice.size(0.01, 0.2) * dice.uniform(0.5, 1.5, count), dice.size(0.5, 8)
    return gather(row([design.turned(dice.normal(0, disorder)) for _ in range(count)], gaps)).standing()


def _audience(dice: Dice) -> Solid:
    design, count, pitch = seats.chair(dice), dice.count(3, 6), dice.uniform(0.8, 1.2)
    return gather([_chair_line(dice, design, count).at(y=i * pitch) for i in range(dice.count(1, 3))])


def _lounge(dice: Dice) -> Solid:
    width, depth, height = dice.uniform([0.6, 0.45, 0.3], [1.3, 0.8, 0.55])
    top = dice.pick(tables.table(dice, width, depth, height), tables.round_table(dice, depth / 2, height))
    parts = [top, *tables.items(dice, 0.6 * depth, 0.6 * depth, height, dice.count(0, 2))]
    space, armchair = Space(dice, parts), dice.pick(seats.sofa(dice, 1), seats.chair(dice))
    for i, heading in enumerate(dice.permutation([0, 90, 180, 270])[: dice.count(2, 4)]):
        seat = seats.sofa(dice, dice.count(2, 3)) if i == 0 and dice.chance(0.7) else armchair
        seat, start = seat.turned(dice.normal(0, 10)), dice.uniform(0.7, 1.2)
        parts += space.first_free(seat.at(y=-y).turned(heading) for y in np.arange(start, 2, 0.1))
    return gather(parts)


def _wall_units(dice: Dice) -> Solid:
    units = [tables.storage(dice) for _ in range(dice.count(1, 3))]
    units = [units[0] if dice.chance(0.15) else unit for unit in units]
    laden = []
    for unit in units:
        width, depth, height = unit.size
        laden.append(gather([unit, *tables.items(dice, 0.9 * width, 0.8 * depth, height, dice.pick(0, 0, 1, 3))]))
    return gather(row([unit.turned(180) for unit in laden], dice.size(0.005, 0.15) * np.ones(3))).turned(180)


def _extra(dice: Dice) -> Solid:
    makers = (
        furniture.boxes,
        furniture.bucket,
        furniture.lamp,
        furniture.board,
        tables.pot_plant,
        person,
        seats.chair,
        seats.stool,
        seats.bench,
    )
    return dice.pick(*makers, weights=(3, 2, 1, 0.7, 2, 1.5, 2, 0.7, 0.4))(dice).tagged(OTHER)


def _group(dice: Dice) -> Solid:
    return dice.pick(_meeting, _desks, _audience, _lounge, weights=(5, 4, 1, 1.5))(dice).standing()


def _furnished(dice: Dice) -> tuple[list[Solid], float, float]:
    """The furniture, with the main group first, and the width and the depth of a room around it."""
    groups = [_group(dice).turned(dice.heading(0.85)) for _ in range(dice.pick(1, 2, 3, weights=(6, 3, 0.7)))]
    middle = gather([group.at(y=group.size[1] / 2) for group in row(groups, dice.uniform(0.1, 1, 3))]).standing()
    margins = np.array([dice.pick(0.02, *dice.uniform(0.5, 1.7, 4)) for _ in range(4)]).reshape(2, 2)
    width, depth = np.maximum(middle.size[:2] + margins.sum(0), 3.2)
    parts = [middle.at(*margins[0] + middle.size[:2] / 2)]
    space, floor = Space(dice, parts), Floor(dice, 0.03, width - 0.03, 0.03, depth - 0.03)
    for _ in range(dice.count(0, 4)):
        line = _chair_line(dice, seats.chair(dice), dice.count(1, 4)) if dice.chance(0.2) else _wall_units(dice)
        parts += space.first_free(
            unit for side in dice.permutation(4) * 90 for unit in floor.candidates(line.turned(side), side, 2)
        )
    for _ in range(dice.count(0, 7)):
        parts += space.first_free(floor.candidates(_extra(dice).turned(dice.heading(0.4))))
    if dice.chance(0.2):
        parts += space.first_free(floor.candidates(dice.pick(block(0.4, 0.4, 6), cylinder(0.2, 6)).tagged(WALL)))
    return parts, width, depth


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    parts, width, depth = _furnished(dice)
    stage = Stage(gather([empty_room(dice, width, depth, dice.size(2.4, 3.5)), *parts]))
    spots, mobile = Floor(dice, 0, width, 0, depth).spots(30, 1.2), dice.chance(0.7)
    cropped = dice.chance(0.6)
    if mobile and dice.chance(0.8):
        hits = orbit(dice, stage, spots, parts[0].sample(dice, 1000)[0], int(1.7 * points))
    else:
        hits = (walk if mobile else tripods)(dice, stage, spots, int(points * (2.2 if cropped else 1.3)))
    if cropped:
        seen = stage.object_class[hits.triangle]
        unseen = np.isin(seen, dice.pick([CEILING], [CEILING, WALL], weights=(5, 1)))
        hits = hits[~unseen & (hits.xyz[:, 2] < dice.uniform(1.3, 2.8))]
    effects = scanner_effects(dice)
    if mobile:
        noise = dice.size(0.003, 0.015)
        effects = replace(effects, noise_limits=(noise, noise), noise_growth=0, misregistration=dice.size(0.05, 0.8))
    if dice.chance(0.8 if mobile else 0.3):
        hits = patchy(dice, stage, hits, ~np.isin(stage.object_class[hits.triangle], [GROUND, WALL, CEILING]))
    if len(hits) > points:
        hits = thin(hits, points) if dice.chance(0.6) else hits[dice.random(len(hits)) < points / len(hits)]
    return stage, hits, effects
