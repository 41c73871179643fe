"""A town scanned from the air."""

from dataclasses import replace

import numpy as np

from tile_segment.objects.classes import BUILDING, CAR, GROUND, TREE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes.layout import Floor
from tile_segment.training.simulator.sensors.effects import Effects, scanner_effects
from tile_segment.training.simulator.sensors.scanners import fly
from tile_segment.training.simulator.shapes import block
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.surfaces import length
from tile_segment.training.simulator.things import organic
from tile_segment.training.simulator.things.buildings import building

MAX_BUILDINGS = 110


def settled(solid: Solid, ground: Solid) -> Solid:
    middle = solid.vertices[:, :2].mean(0)
    return solid.at(z=ground.vertices[length(ground.vertices[:, :2] - middle).argmin(), 2])


def airborne_effects(dice: Dice) -> Effects:
    effects, noise = scanner_effects(dice), dice.size(0.01, 0.08)
    return replace(
        effects,
        noise_limits=(noise, noise),
        scatter=dice.uniform(0.2, 0.8),
        misregistration=effects.misregistration / 2,
        waviness=effects.waviness / 2,
        depth_step=0,
        ghosts=0,
        rounding=dice.pick(0.001, 0.01),
    )


def scan(dice: Dice, points: int) -> tuple[Stage, Hits, Effects]:
    roofs_only = dice.chance(0.25)
    extent = max(40, dice.size(0.15, 0.6) * np.sqrt(points))
    hectares, floor = extent**2 / 1e4, Floor(dice, -extent / 2, extent / 2, -extent / 2, extent / 2)
    ground = block(extent + 60, extent + 60, 1).at(z=-1)
    rolling = dice.chance(0.6) and not roofs_only
    if rolling:
        ground = organic.terrain(dice, extent + 60, dice.size(0.3, 1.5), dice.size(40, 120))

    # Designs repeat, as on an estate, because building one costs more than placing it.
    count = min(MAX_BUILDINGS, 3 + int(hectares * dice.uniform(25, 50)))
    designs, grid = [building(dice) for _ in range(min(count, 70))], dice.heading()
    things = []
    for i in range(count):
        things += floor.place(designs[i % len(designs)].turned(dice.heading(0.7) + grid * (i % 2)))
    if not roofs_only:
        cars, trees = [organic.car(dice).tagged(CAR) for _ in range(3)], [organic.tree(dice, 10, 700) for _ in range(8)]
        for _ in range(min(30, dice.poisson(10 * hectares))):
            things += floor.place(dice.pick(*cars).turned(dice.heading()))
        for _ in range(min(20, dice.poisson(6 * hectares))):
            hedge = organic.foliage(dice, (dice.uniform(3, 15), 1.5, dice.uniform(1, 2.5)), 400, 5).tagged(TREE)
            things += floor.place(
                dice.pick(hedge, block(*dice.uniform(2, [7, 3, 3])).tagged(BUILDING)).turned(dice.heading())
            )
        for x, y, _ in floor.spots(min(120, int(hectares * dice.size(12, 90)))):
            things.append(dice.pick(*trees).moved(scale=dice.size(0.3, 1.8)).turned(dice.heading()).at(x, y))
    stage = Stage(gather([ground.tagged(GROUND), *(settled(thing, ground) if rolling else thing for thing in things)]))

    hits = fly(dice, stage, extent, points)
    if roofs_only:
        hits = hits[(hits.triangle >= len(ground.triangles)) & (stage.normals[hits.triangle, 2] > 0.1)]
    return stage, hits, airborne_effects(dice)
