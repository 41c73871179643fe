"""The bodies of CAD parts. Each is about one unit across."""

from itertools import product

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import polygon, rectangle
from tile_segment.training.simulator.shapes import (
    ball,
    block,
    box,
    cylinder,
    dome,
    extrusion,
    lathe,
    prism,
    ring,
    tube,
)
from tile_segment.training.simulator.solids import Solid, cut, union
from tile_segment.training.simulator.things.machining import (
    circle_of,
    drill,
    feature_outline,
    finish,
    finishes,
    machined,
    star,
)
from tile_segment.training.simulator.things.steelwork import section


def plate(dice: Dice) -> Solid:
    depth, height = dice.size(0.2, 1), dice.size(0.02, 0.5)
    corner = dice.pick(0, 0, depth / 2, depth * dice.uniform(0.05, 0.25), -depth * dice.uniform(0.05, 0.2))
    rim = finish(dice, min(abs(corner) or 1, height * 0.4, 0.06), 0.6)
    body = prism(rectangle(1, depth, corner), height, dice.pick(0, rim), rim)
    return machined(dice, body, 1, depth, height)


def housing(dice: Dice) -> Solid:
    """An open, thin-walled box."""
    depth, height, wall = dice.uniform(0.4, 1), dice.size(0.12, 0.6), dice.size(0.012, 0.06)
    corner = dice.pick(0, wall + dice.uniform(0.02, 0.1))
    inner, rounded = max(corner - wall, 0), dice.chance(0.4) * min(1, height / 0.25)
    outside = prism(rectangle(1, depth, corner), height, corner * rounded)
    body = outside - prism(rectangle(1 - 2 * wall, depth - 2 * wall, inner), 1, inner * rounded).at(z=wall)
    post = cylinder(0.05, height * 0.7).at(z=wall / 2) - cylinder(0.022, 1)
    parts = [post.at(x, y * depth) for x, y in product((-0.36, 0.36), (-0.28, 0.28))][: dice.pick(0, 4)]
    parts += [
        block(wall, depth - wall, height * 0.6).at(x, 0, wall / 2) for x in dice.uniform(-0.3, 0.3, dice.count(0, 2))
    ]
    ports = [
        prism(feature_outline(dice, height * 0.5)[0], 1).along((0, 1, 0), (x, 0, height * 0.55)) for x in (-0.25, 0.2)
    ]
    return cut(union(body, *parts), ports[: dice.count(0, 2)])


def turned(dice: Dice) -> Solid:
    """A shaft, bush, flange or pulley."""
    steps, span = dice.count(1, 5), dice.size(0.15, 2.2)
    levels = np.cumsum([0, *dice.uniform(0.2, 1, steps)])
    levels *= span / levels[-1]
    radii = dice.uniform(0.35, 1, steps) * min(0.5, dice.size(0.15, 0.5) / span)
    tapers = np.where(dice.random(steps) < 0.2, dice.uniform(0.6, 0.9, steps), 1)
    side = [point for i in range(steps) for point in ((radii[i], levels[i]), (radii[i] * tapers[i], levels[i + 1]))]
    least = (radii * tapers).min()
    edges = finishes(dice, len(side), min(least * 0.4, 0.06))
    parts, tools = [lathe(side, edges, 64)], []
    if dice.chance(0.65):
        bore = least * dice.uniform(0.3, 0.9)
        tools.append(
            drill(dice, bore, span).at(z=span) if bore < least / 2 else lathe([(bore, -1), (bore, 3)], segments=64)
        )
    elif dice.chance(0.4):
        parts.append(dice.pick(dome(least, least * dice.uniform(0.3, 0.9)), ball(least * 1.4)).at(z=span))
    gap = radii.max() - np.sort(radii)[(steps - 1) // 2]
    if gap > 0.08 and dice.chance(0.7):
        tools += circle_of(
            cylinder(gap * dice.uniform(0.15, 0.3), 4).at(z=-1), radii.max() - gap / 2, dice.pick(3, 4, 6, 8)
        )
    step = dice.count(0, steps - 1)
    radius, middle, run = radii[step], (levels[step] + levels[step + 1]) / 2, levels[step + 1] - levels[step]
    match dice.count(0, 7):
        case 0:
            tools.append(cylinder(min(least / 2, run / 3), 2).along((1, 0, 0), (-1, 0, middle)))
        case 1:
            tools.append(prism(rectangle(radius / 2, run * 0.7, 1), 1).along((1, 0, 0), (radius * 0.7, 0, middle)))
        case 2:
            tools += circle_of(box(0, 1, -1, 1, levels[step], levels[step + 1]), radius * 0.85, dice.pick(1, 2, 4, 6))
        case 3:
            tools.append(ring(radius, min(run / 4, radius / 4)).at(z=middle))
    return cut(union(*parts), tools)


def cup(dice: Dice) -> Solid:
    """A thin-walled cap, funnel or bowl, perhaps with a brim."""
    wall, height, foot = dice.size(0.012, 0.06), dice.size(0.15, 1), dice.pick(0.4, 0.4, dice.uniform(0.15, 0.35))
    corner = min(dice.pick(0, wall + dice.size(0.02, 0.4)), 0.95 * height, foot)
    outside = lathe([(foot, 0), (0.4, height)], [corner, 0], 64)
    inside = lathe([(foot - wall, wall), (0.4 - wall, height + 0.001)], [max(corner - wall, 0), 0], 64)
    brim = [cylinder(dice.uniform(0.46, 0.6), wall).at(z=height - wall)][: dice.count(0, 1)]
    holes = circle_of(cylinder(foot / 8, 1).at(z=-0.5), foot / 2, dice.pick(0, 0, 3, 6))
    return cut(union(outside, *brim), [inside, *holes])


def grille(dice: Dice) -> Solid:
    """A base with a regular field of fins, pins, slots or holes."""
    depth, base, columns = dice.uniform(0.3, 1), dice.size(0.025, 0.15), dice.count(3, 9)
    pitch, rise = 0.9 / columns, dice.size(0.05, 0.35)
    width, rows = pitch * dice.uniform(0.3, 0.65), max(1, min(4, int(depth / pitch)))
    xs, ys = (np.arange(columns) + 0.5) * pitch - 0.45, ((np.arange(rows) + 0.5) / rows - 0.5) * depth
    if dice.chance(0.5):
        element = prism(rectangle(width, depth * dice.pick(1, 0.7), dice.pick(0, 0, width)), base + rise)
        field = [element.at(x) for x in xs]
    else:
        element = dice.pick(cylinder(width / 2, base + rise), block(width, width, base + rise))
        field = [element.at(x, y) for x, y in product(xs, ys)]
    return union(block(1, depth, base), *field) if dice.chance(0.5) else cut(block(1, depth + 0.1, base), field)


def fastener(dice: Dice) -> Solid:
    """A nut, bolt or screw."""
    radius, head, shank = dice.uniform(0.15, 0.3), dice.uniform(0.1, 0.25), dice.size(0.2, 1.2)
    hexagon = polygon(star(np.full(6, radius)))
    stem = lathe([(radius / 2, -shank), (radius / 2, 0.01)], [finish(dice, radius / 6), 0], 48)
    if dice.chance(0.5):
        body = prism(hexagon, head) & lathe(
            [(radius * 1.01, 0), (radius * 1.01, head)], -radius * dice.pick(0, 0.22), 48
        )
        return union(body, stem) if dice.chance(0.6) else body - drill(dice, radius * 0.42, head).at(z=head)
    top = dice.pick(
        dome(radius, min(head, radius * 0.9)),
        lathe([(radius, 0), (radius, head)], [0, finish(dice, radius / 4)], 48),
        lathe([(radius / 2, 0), (radius, head)], segments=48),
    )
    return union(top, stem) - dice.pick(prism(hexagon, 2).moved(scale=0.45), block(1, radius / 4, 1)).at(z=head * 0.4)


def gear(dice: Dice) -> Solid:
    teeth, height, root = dice.count(5, 24), dice.size(0.05, 0.4), dice.uniform(0.36, 0.44)
    angles = (np.arange(teeth)[:, None] + [0, dice.uniform(0.05, 0.2), 0.42, 0.6]).ravel() * 2 * np.pi / teeth
    body = prism(polygon(star(np.tile([root, 0.52, 0.52, root], teeth), angles), dice.pick(0, 0, 0.03)), height)
    body = body & lathe([(0.5, -1), (0.5, 1)], segments=96) if dice.chance(0.5) else body
    bore = dice.uniform(0.05, 0.12)
    tools = [cylinder(bore, 3).at(z=-1), block(bore, bore / 2, 3).at(bore, 0, -1)][: dice.count(1, 2)]
    tools += circle_of(cylinder(0.05, 3).at(z=-1), 0.26, dice.pick(0, 0, 4, 6))
    return cut(union(body, cylinder(bore * 1.6, height * dice.pick(1, 1.5, 2))), tools)


def bracket(dice: Dice) -> Solid:
    """Bent sheet, with holes and perhaps a rib."""
    wall, height, half = dice.size(0.015, 0.12), dice.uniform(0.3, 0.9), dice.size(0.1, 0.5)
    inner = dice.pick(0, dice.size(0.02, 0.12))
    outer = (inner + wall) * (inner > 0) * dice.chance(0.8)
    lean = dice.pick(0, 0, 0, dice.uniform(-0.4, 0))
    corners = [(0, 0), (0.8, 0), (0.8, wall), (wall, wall), (wall + lean, height), (lean, height)]
    leg = extrusion(corners, -half, half, [outer, 0, 0, inner, 0, 0])
    leg = (
        leg & prism(rectangle(2 * half, 3, half * dice.uniform(0.2, 1)), 2).at(0, -0.7, -0.5)
        if dice.chance(0.4)
        else leg
    )
    parts = [leg, leg.turned(180, dice.pick("z", "x")).at(0, 1.0)][: dice.pick(1, 1, 2)]
    if dice.chance(0.3) and not lean:
        parts.append(extrusion([(wall, wall), (0.45, wall), (wall, height * 0.7)], -wall / 2, wall / 2))
    hole = drill(dice, min(half * dice.uniform(0.15, 0.35), 0.08), wall)
    places = dice.pick((0,), (-half / 2, half / 2))
    tools = [hole.at(x, 0.6, wall) for x in places] + [hole.along((0, 1, 0), (x, wall, height * 0.7)) for x in places]
    return cut(union(*parts), tools[: dice.count(1, 4)])


def profile(dice: Dice) -> Solid:
    """An extruded section or a random outline."""
    if dice.chance(0.3):
        return prism(section(dice, dice.uniform(0.3, 0.8)), dice.size(0.2, 1.5))
    count, height = dice.count(3, 12), dice.size(0.03, 0.7)
    if dice.chance(0.5):
        corners = star(dice.uniform(0.25, 0.6, count))
    else:
        edges, tops = np.cumsum([0, *dice.uniform(0.3, 1, count // 2 + 1)]), dice.uniform(0.1, 0.6, count // 2 + 1)
        skyline = [(edges[i + end] / edges[-1], top) for i, top in enumerate(tops) for end in (0, 1)]
        corners = np.array([(0, 0), *skyline, (1, 0)]) - (0.5, 0.2)
    body = prism(polygon(corners, finishes(dice, len(corners), 0.15)), height)
    return machined(dice, body, 0.6, 0.35, height)


def bent_pipe(dice: Dice) -> Solid:
    radius, turn = dice.size(0.04, 0.2), np.radians(dice.pick(90, 90, 45, 60))
    corners = [(0, 0, 0), (0, 0, 0.6), (0.6 * np.sin(turn), 0, 0.6 + 0.6 * np.cos(turn))]
    bend = min(radius * dice.uniform(1.4, 4), 0.5)
    body = union(tube(corners, radius, bend), *[cylinder(radius * 1.8, 0.06)][: dice.count(0, 1)])
    corners[0], corners[2] = (0, 0, -0.1), (np.sin(turn), 0, 0.6 + np.cos(turn))
    return body - tube(corners, radius * dice.uniform(0.6, 0.88), bend) if dice.chance(0.7) else body


def body(dice: Dice) -> Solid:
    makers = (plate, housing, turned, cup, grille, fastener, gear, bracket, profile, bent_pipe)
    return dice.pick(*makers, weights=(6, 2, 6, 1, 1.2, 1.2, 1.2, 2.2, 3, 0.6))(dice)
