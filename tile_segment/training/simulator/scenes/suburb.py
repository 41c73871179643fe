"""Streets of terraces, detached houses and blocks, with their gardens, scanned from the air."""

import numpy as np

from tile_segment.objects.classes import BUILDING, GROUND, OTHER, TREE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import row
from tile_segment.training.simulator.scenes.town import airborne_effects, settled
from tile_segment.training.simulator.sensors.effects import Effects
from tile_segment.training.simulator.sensors.scanners import fly
from tile_segment.training.simulator.shapes import block
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.things import buildings, organic
from tile_segment.training.simulator.things.vehicles import vehicle


class _Catalogue:
    """Designs repeat, because building one costs more than placing it."""

    def __init__(self, dice: Dice) -> None:
        self.terraces = [buildings.terrace(dice) for _ in range(4)]
        self.houses = [buildings.house(dice) for _ in range(8)]
        self.blocks = [buildings.flat_roofed(dice), buildings.flat_roofed(dice), buildings.hall(dice)]
        self.sheds = [buildings.shed(dice) for _ in range(5)]
        self.cars = sorted((vehicle(dice) for _ in range(6)), key=lambda car: car.size[0])[:4]
        self.trees = [dice.pick(organic.tree, organic.branched_tree)(dice, 10, 600) for _ in range(6)]
        self.hedge = organic.foliage(dice, (1.2, 8, dice.uniform(1, 2.2)), 250, 5).tagged(TREE)


def _houses(dice: Dice, designs: _Catalogue, span: float) -> list[Solid]:
    """From x = 0, with their fronts on about y = 0 and their backs towards -y."""
    houses: list[Solid] = []
    x, mix = 0.0, dice.dirichlet([1.2, 0.9, 0.3]).tolist()
    while x < span:
        style = dice.pick("terrace", "house", "block", weights=mix)
        if style == "terrace":
            terrace = dice.pick(*designs.terraces)
            run = [dice.pick(*terrace) for _ in range(dice.pick(2, dice.count(3, 14), dice.count(3, 14)))]
            run = [house.at(0, dice.pick(0, dice.normal(0, 0.6)), dice.normal(0, 0.25)) for house in run]
        else:
            one = dice.pick(*(designs.houses if style == "house" else designs.blocks))
            one = one.moved(scale=dice.uniform(0.8, 1.1)).turned(dice.heading(0.85))
            run = [one.at(y=-one.vertices[:, 1].max() - dice.uniform(0, 3))]
        for house in run:
            houses += [house.at(x - house.vertices[:, 0].min())] * bool(x + house.size[0] < span + 4)
            x += house.size[0]
        x += dice.pick(0, dice.size(1, 10), weights=(1, 6))
    return houses


def _garden(dice: Dice, designs: _Catalogue, house: Solid, depth: float) -> list[Solid]:
    (x0, back), x1 = house.vertices[:, :2].min(0), house.vertices[:, 0].max()
    if depth + back < 4:
        return []
    parts = []
    if dice.chance(0.35):
        parts.append(dice.pick(*designs.sheds).at(dice.uniform(x0 + 1.8, max(x0 + 1.8, x1 - 1.8)), 2.1 - depth))
    if dice.chance(0.35):
        fence = block(0.12, depth + back, 1.7).tagged(OTHER).at(y=-(depth + back) / 2)
        parts.append(dice.pick(fence, designs.hedge.at(y=-4)).at(x0, back))
    return parts


def _side(dice: Dice, designs: _Catalogue, span: float, depth: float) -> list[Solid]:
    """Everything on the -y side of a road whose edge is y = 0."""
    front, leafy = dice.pick(1.5, dice.uniform(2, 6)), dice.size(0.02, 0.2)
    parts = _houses(dice, designs, span)
    parts += [part for house in parts for part in _garden(dice, designs, house, depth - front)]
    parts = [part.at(y=-front) for part in parts]
    cars = [dice.pick(*designs.cars) for _ in range(int(span / 7))]
    gaps, parked = dice.uniform(0.4, 1.5, len(cars)) + 6 * (dice.random(len(cars)) < 0.3), dice.random()
    parts += [car.at(y=2.1) for car in row(cars, gaps) if dice.chance(parked)]
    for _ in range(dice.poisson(leafy * span)):
        spot = np.array([dice.uniform(0, span), dice.pick(0, -dice.uniform(0.7, 1) * depth, weights=(1, 2))])
        scale = dice.size(0.3, 1.6)
        for _ in range(dice.pick(1, 1, 2, 4)):
            tree = dice.pick(*designs.trees).moved(scale=scale * dice.uniform(0.75, 1.2))
            parts.append(tree.turned(dice.heading()).at(*spot))
            spot = spot + scale * np.array([dice.uniform(4, 7), dice.normal(0, 2)])
    return parts


def _district(dice: Dice, designs: _Catalogue, span: float, reach: float) -> list[Solid]:
    """Roads along x that fill the rectangle from the origin to (span, reach)."""
    parts, y = [], -dice.uniform(0, 15)
    while y < reach:
        depth, road = dice.uniform(22, 34), dice.uniform(6, 12)
        parts += [part.at(y=y + depth) for part in _side(dice, designs, span, depth)]
        if y + depth + road < reach:
            parts += [part.turned(180).at(span, y + depth + road) for part in _side(dice, designs, span, depth)]
        y += 2 * depth + road
    return parts


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    extent, designs = max(45, dice.size(0.15, 0.6) * np.sqrt(points)), _Catalogue(dice)
    split = extent * dice.pick(1, dice.uniform(0.4, 0.7))
    parts = _district(dice, designs, split, extent)
    if split < extent:
        across = _district(dice, designs, extent, extent - split - 10)
        parts += [part.turned(-90).at(split + 25, extent) for part in across]
    ground = organic.terrain(dice, extent + 60, dice.size(0.03, 1.2), dice.size(60, 200)).tagged(GROUND)
    parts = [part.at(-extent / 2, -extent / 2) for part in parts]
    seen = [settled(part, ground) for part in parts if abs(part.vertices[:, :2]).max(1).min() < extent / 2]
    stage = Stage(gather([ground, *seen]))
    hits = fly(dice, stage, extent, points)
    built = stage.object_class[hits.triangle] == BUILDING
    if dice.chance(0.2) and built.mean() > 0.08:
        hits = hits[built & (stage.normals[hits.triangle, 2] > dice.pick(-1, 0.1))]
    return stage, hits, airborne_effects(dice)
