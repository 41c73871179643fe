"""Buildings as an aircraft sees them. Each stands on the origin, and its walls reach below the ground."""

import numpy as np

from tile_segment.objects.classes import BUILDING
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.shapes import block, box, cylinder, dome, extrusion, lathe
from tile_segment.training.simulator.solids import Solid, gather, union

FOOTING = -6.0


def _slope(dice: Dice) -> float:
    return float(np.tan(np.radians(dice.uniform(8, 55))))


def _roofed(profile: list[tuple[float, float]], span: float, eave: float) -> Solid:
    """A (y, height above the eaves) roof line from -y to +y, drawn out along x."""
    corners = [(profile[0][0], FOOTING), *((y, eave + z) for y, z in profile), (profile[-1][0], FOOTING)]
    return extrusion(corners, -span / 2, span / 2)


def _wing(dice: Dice, span: float, width: float, eave: float, slope: float, style: str) -> Solid:
    half, rise = width / 2, slope * width / 2
    if style == "shed":
        return _roofed([(-half, 0), (half, min(rise, 3))], span, eave)
    if style == "mansard":
        knee, lift = dice.uniform(0.2, 0.4) * half + 0.3, dice.uniform(1.8, 2.8)
        top = lift + (half - knee) * dice.uniform(0.15, 0.45)
        roof = _roofed([(-half, 0), (knee - half, lift), (0, top), (half - knee, lift), (half, 0)], span, eave)
        ends = [(-span / 2, 0), (knee - span / 2, lift), (0, lift + (top - lift) * (span / 2 - knee) / (half - knee))]
        ends += [(-y, z) for y, z in ends[1::-1]]
        return roof & _roofed(ends, width + 1, eave).turned(90) if dice.chance(0.5) else roof
    ridge = dice.pick(0, half * dice.uniform(-0.4, 0.4), weights=(6, 1))
    roof = _roofed([(-half, 0), (ridge, rise), (half, 0)], span, eave)
    if style == "gable":
        return roof
    start, hip = (
        dice.pick(0, rise * dice.uniform(0.3, 0.6), weights=(4, 1)),
        dice.pick(slope, slope * dice.uniform(0.8, 1.5)),
    )
    far = dice.pick(span / 2, span / 2, span / 2, span * 1.5)
    ends = [(-span / 2, start), ((far - span / 2) / 2, start + hip * (far + span / 2) / 2), (far, start)]
    return roof & _roofed(ends, width + 1, eave).turned(90)


def house(dice: Dice) -> Solid:
    width, eave, slope = dice.uniform(5.5, 12), dice.uniform(2.5, 8), _slope(dice)
    span = width * dice.uniform(1, 2.2)
    style = dice.pick("gable", "hip", "mansard", "shed", weights=(5, 4.5, 0.8, 0.7))
    parts = [_wing(dice, span, width, eave, slope, style)]
    for _ in range(dice.pick(0, 1, 1, 2, 3)):
        narrow, reach = width * dice.pick(1, *dice.uniform(0.4, 0.9, 3)), width / 2 + dice.uniform(1, 8)
        wing_style, drop = dice.pick(style, style, "gable", "hip"), dice.pick(0, 0, dice.uniform(0.3, 2))
        wing = _wing(dice, reach, narrow, eave - drop, dice.pick(slope, slope, _slope(dice)), wing_style)
        if dice.chance(0.25):
            parts.append(wing.at(span / 2 + reach / 4, dice.pick(0, (width - narrow) / 2)).turned(dice.pick(0, 180)))
        else:
            x = (span - narrow) / 2 * dice.pick(-1, 1, dice.uniform(-1, 1))
            parts.append(wing.at(reach / 2 - dice.pick(0, 0, narrow / 2)).turned(dice.pick(90, -90)).at(x))
    if slope > 0.5 and style in ("gable", "hip") and dice.chance(0.5):
        size, front = dice.uniform(1.4, 3.5), width * dice.uniform(0.3, 0.45)
        top = eave + slope * (width / 2 - front) + min(dice.uniform(0.8, 1.6), 0.5 * slope * front)
        if dice.chance(0.5):
            dormer = _wing(dice, front, size, top - 0.3, dice.uniform(0.4, 1), "gable").at(front / 2).turned(90)
        else:
            dormer = _roofed([(0, dice.uniform(0, 0.4) * slope * front), (front, 0)], size, top)
        places = (np.arange(count := dice.count(1, max(1, int(span / size / 2)))) - (count - 1) / 2) * size * 1.6
        parts += [dormer.at(x).turned(side) for side in dice.pick((0,), (0, 180)) for x in places]
    for _ in range(dice.count(0, 2)):
        x, y = dice.uniform(-0.25, 0.25, 2) * (span, width)
        parts.append(
            block(
                dice.uniform(0.5, 1.3),
                dice.uniform(0.5, 1.3),
                eave + slope * (width / 2 - abs(y)) + dice.uniform(0.6, 1.5),
            ).at(x, y)
        )
    if dice.chance(0.4):
        depth = dice.uniform(2, 5)
        annex = _roofed(
            [(0, dice.pick(0, dice.uniform(0.5, 1.5))), (width / 2 + depth, 0)],
            span * dice.uniform(0.3, 0.9),
            max(2, eave - dice.uniform(0.5, 3)),
        )
        parts.append(annex.at(span * dice.uniform(-0.2, 0.2)).turned(dice.pick(0, 180)))
    return union(*parts).tagged(BUILDING)


def pavilion(dice: Dice) -> Solid:
    """A small house whose four faces meet in a point or a short ridge."""
    width, slope = dice.uniform(4.5, 10), dice.size(0.15, 0.9)
    return _wing(dice, width * dice.uniform(1, 1.4), width, dice.uniform(2.5, 6), slope, "hip").tagged(BUILDING)


def _terraced(dice: Dice, span: float, depth: float, eave: float, slope: float, style: str) -> Solid:
    """Its party walls are x = +-span / 2, and its front is y = 0 and faces +y."""
    ridge = eave + slope * depth / 2 * (style == "gable")
    if style == "gable front":
        parts = [_wing(dice, depth, span, eave, slope, "gable").turned(90)]
    elif style == "mansard":
        parts = [_wing(dice, 3 * depth, depth, eave, slope, style) & block(span, 99, 99).at(z=FOOTING)]
    else:
        parts = [_wing(dice, span, depth, eave, slope * (style == "gable") + 0.02, "gable")]
    if dice.chance(0.6):
        narrow, reach = span * dice.pick(1, 0.5, 0.6, 0.7), dice.uniform(2, 7)
        low, pitch = dice.pick(3, max(3, eave - dice.uniform(0, 2))), dice.pick(0.02, 0.3, slope)
        annex = _wing(dice, reach, narrow, low, pitch, dice.pick("shed", "gable")).turned(90)
        parts.append(annex.at(dice.pick(-1, 1) * (span - narrow) / 2, -(depth + reach) / 2))
    if style == "gable" and dice.chance(0.4):
        dormer = block(span * dice.uniform(0.25, 0.8), 0.4 * depth, eave + (ridge - eave) * dice.uniform(0.6, 0.95))
        parts.append(dormer.at(y=dice.pick(-0.22, 0.22) * depth))
    if dice.chance(0.7):
        parts.append(block(0.6, dice.uniform(0.6, 1.8), ridge + 1.2).at(span / 2 - 0.3, dice.pick(0, depth / 5)))
    return gather(parts).at(y=-depth / 2).tagged(BUILDING)


def terrace(dice: Dice) -> list[Solid]:
    """Narrow houses that suit one row: alike as if built together, or each to its own taste."""
    usual, slope, variety = dice.uniform([4.5, 7, 4], [7.5, 13, 13]), dice.uniform(0.4, 1.2), dice.size(0.02, 0.2)
    styles = ("gable", "gable", "gable", "gable front", "flat", "flat", "mansard")
    style, houses = dice.pick(*styles), []
    for _ in range(7):
        span, depth, eave = usual * np.exp(dice.normal(0, variety, 3))
        own = dice.pick(*styles) if dice.chance(3 * variety) else style
        houses.append(_terraced(dice, np.clip(span, 4, 8), depth, eave, slope * np.exp(dice.normal(0, variety)), own))
    return houses


def shed(dice: Dice) -> Solid:
    span, width, eave, slope = dice.uniform([2, 2, 2, 0.02], [3.6, 4, 2.8, 0.6])
    return _wing(dice, span, width, eave, slope, dice.pick("shed", "gable")).tagged(BUILDING)


def flat_roofed(dice: Dice) -> Solid:
    width, depth, height = dice.size(7, 30), dice.size(7, 20), dice.size(3, 18)
    body = box(-width / 2, width / 2, -depth / 2, depth / 2, FOOTING, height)
    if dice.chance(0.5):
        rim = 2 * dice.uniform(0.25, 0.7)
        body = body - block(width - rim, depth - rim, 2).at(z=height - dice.uniform(0.3, 1))
    parts = [body]
    for _ in range(dice.count(0, 2)):
        x, y = dice.uniform(-0.5, 0.5, 2) * (width, depth)
        top = height + dice.pick(-1, 1) * dice.size(0.3, 2.5)
        tier = block(width * dice.uniform(0.3, 0.8), depth * dice.uniform(0.3, 0.8), top - FOOTING)
        parts.append(tier.at(x, y, FOOTING))
    for x, y in dice.uniform(-0.35, 0.35, (dice.count(0, 6), 2)) * (width, depth):
        parts.append(block(dice.size(1, 5), dice.size(1, 3), 1 + dice.size(0.4, 2.5)).at(x, y, height - 1))
    if dice.chance(0.2):
        panel = block(width * 0.6, dice.uniform(1.2, 2.2), 0.05).turned(dice.uniform(10, 30), "x")
        parts += [panel.at(0, y, height + 0.5) for y in np.arange(-depth * 0.3, depth * 0.3, 3)]
    return union(*parts).tagged(BUILDING)


def hall(dice: Dice) -> Solid:
    """Parallel gables, a sawtooth or a barrel vault."""
    width, span, eave, bays = dice.uniform(4, 10), dice.uniform(12, 28), dice.uniform(4, 8), dice.count(2, 4)
    rise, ridge = width * dice.uniform(0.1, 0.4), dice.pick(0.5, 0.5, 0.85)
    if dice.chance(0.25):
        corners = [(-width, FOOTING), (width, FOOTING), (width, eave), (0, eave + 2 * rise), (-width, eave)]
        return extrusion(corners, -span / 2, span / 2, [0, 0, 0, 1e3, 0]).tagged(BUILDING)
    teeth = [point for i in range(bays) for point in ((i * width, 0.0), ((i + ridge) * width, rise))]
    return _roofed([*teeth, (bays * width, 0)], span, eave).at(y=-bays * width / 2).tagged(BUILDING)


def silo(dice: Dice) -> Solid:
    radius, height = dice.size(2, 9), dice.uniform(4, 14)
    rise = radius * dice.uniform(0.25, 0.95)
    top = dice.pick(dome(radius, rise, 64), lathe([(radius, 0), (0, rise)], segments=64), cylinder(radius / 4, 1))
    return union(cylinder(radius, height - FOOTING).at(z=FOOTING), top.at(z=height)).tagged(BUILDING)


def building(dice: Dice) -> Solid:
    return dice.pick(house, flat_roofed, hall, silo, weights=(15, 3.5, 1, 0.8))(dice)
