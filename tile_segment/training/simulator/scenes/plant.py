"""A process plant: pipe racks, pipe runs, tanks, pumps and platforms."""

from itertools import product

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import on_foot
from tile_segment.training.simulator.shapes import block, box, lathe, rod, tube
from tile_segment.training.simulator.solids import Solid, union
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import furniture, piping, steelwork


def _rack(dice: Dice, span: float) -> Solid:
    """Frames along x that carry layers of parallel pipes."""
    width, depth = dice.uniform(1.2, 3), dice.size(0.15, 0.45)
    levels = dice.uniform(0.6, 2.8) + np.arange(dice.count(1, 2)) * dice.uniform(0.7, 1.3)
    post, beam = steelwork.section(dice, depth), steelwork.section(dice, depth * 0.8)
    frames = np.linspace(0.5, span - 0.5, 2 + int(span / dice.uniform(4, 7)))
    parts = [steelwork.member(post, (x, y, 0), (x, y, levels[-1] + 0.4)) for x, y in product(frames, (0, width))]
    parts += [
        steelwork.member(beam, (x, 0, z - depth * 0.4), (x, width, z - depth * 0.4)) for x, z in product(frames, levels)
    ]
    if dice.chance(0.5):
        parts += [
            steelwork.member(beam, (0.5, y, levels[-1] - 0.4), (span - 0.5, y, levels[-1] - 0.4)) for y in (0, width)
        ]
    if dice.chance(0.5):
        parts.append(steelwork.member(steelwork.section(dice, 0.1), (frames[0], 0, 0.1), (frames[1], 0, levels[-1])))
    for z in levels:
        y, radius, alike = depth, dice.size(0.025, 0.25), dice.chance(0.3)
        while y + 2 * radius < width - depth / 2:
            start, end = np.array(
                [[x, y + radius, z + radius + 0.005] for x in (dice.uniform(-0.5, 0.2), span + dice.random())]
            )
            if dice.chance(0.4):
                parts.append(
                    tube(
                        [start, end, end + np.array([0, 0, dice.pick(-end[2], 1.5)])],
                        radius,
                        radius * dice.uniform(1.5, 3),
                    )
                )
            else:
                parts.append(rod(start, end, radius))
            parts += piping.fittings_along(dice, start, end, radius, 0.03)
            y += 2 * radius + dice.size(0.03, 0.35)
            radius = radius if alike else dice.size(0.025, 0.25)
    return union(*parts)


def _pump(dice: Dice) -> Solid:
    radius, base = dice.size(0.12, 0.35), dice.uniform(0.1, 0.4)
    profile = np.array([(1, -3), (1, 0), (0.35, 0), (0.35, 1), (1.3, 1), (1.3, 2), (0.5, 2.5), (0.5, 3.5)]) * radius
    body = lathe(profile, [radius * dice.pick(0, 0.3), 0, 0, 0, 0, 0, 0, 0]).along((1, 0, 0), (0, 0, base + radius))
    outlet = np.array([1.5 * radius, 0, base + dice.uniform(1, 2)])
    parts = [rod(outlet * (1, 1, 0), outlet, 0.4 * radius), piping.flange(dice, 0.4 * radius).at(*outlet)]
    return union(block(7 * radius, 3 * radius, base + 0.1 * radius), body, *parts)


def _platform(dice: Dice) -> Solid:
    width, depth, height = dice.uniform([1.5, 1, 1], [4, 2.5, 2.8])
    post = steelwork.section(dice, dice.size(0.1, 0.2))
    parts = [steelwork.member(post, (x, y, 0), (x, y, height)) for x, y in product((0, width), (0, depth))]
    parts.append(box(-0.15, width + 0.15, -0.15, depth + 0.15, height - dice.size(0.04, 0.2), height))
    parts += [part.at(0, depth, height) for part in steelwork.railing(dice, width)]
    if dice.chance(0.5):
        return union(*parts, *(part.at(width / 2, -0.2) for part in steelwork.ladder(dice, height + 1)))
    flight = furniture.stairs(dice, height)
    return union(*parts, flight.at(width / 2, -0.15 - flight.vertices[:, 1].max()))


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    width, height = dice.size(7, 17), dice.uniform(3.5, 6)
    depth = width * dice.uniform(0.6, 1)
    floor = Floor(dice, 0, width, 0, depth)
    hall = box(-3, width + 3, -3, depth + 3, -1, 0)
    if dice.chance(0.45):
        hall = box(-1, width + 1, -1, depth + 1, -1, height + 1) - box(
            0, width, 0, depth, 0, height + dice.pick(0, 0, 2)
        )
    parts = [hall]
    for heading in (0, dice.pick(0, 90))[: dice.count(1, 2)]:
        parts += floor.place(_rack(dice, (depth - 2) * dice.uniform(0.8, 1)).turned(heading))
    for _ in range(dice.count(1, 4)):
        parts += floor.place(piping.tank(dice, dice.size(0.3, width / 9)).turned(dice.heading(0.8)))
    for _ in range(dice.count(7, 16)):
        maker = dice.pick(
            _pump, _platform, furniture.cabinet, furniture.boxes, furniture.bucket, weights=(3, 2, 2, 2, 1)
        )
        parts += floor.place(maker(dice).turned(dice.heading(0.8)))
    for _ in range(dice.count(6, 16)):
        corner = dice.uniform(0, [width - 4, depth - 3])
        bounds = np.array([[*corner, 0.3], [*np.minimum(corner + 7, [width, depth]), height - 1]])
        parts += piping.pipe_run(dice, bounds, dice.size(0.03, 0.28))
    stage = Stage(union(*parts))
    return stage, on_foot(dice, stage, floor.spots(24), points), scanner_effects(dice)
