"""The simulated scans that a recipe asks for."""

from collections.abc import Iterator

import numpy as np

from tile_segment.configs.recipe import Recipe
from tile_segment.errors import TileSegmentError
from tile_segment.training.simulator import FAULTS, KINDS, Scan, simulate

FIRST_SEED = 1_000_000  # lower seeds are never trained on, which leaves them for tests and benchmarks
DENSITIES = (0.3, 3.0)  # times the recipe's points
_SMALL_KINDS = ("part", "roof")  # they have few points, and seldom any fault but noise
_SELDOM = 0.3


def simulated_scans(recipe: Recipe, first_seed: int = FIRST_SEED) -> Iterator[tuple[Scan, np.random.Generator]]:
    """Each scan, and a generator that is its own."""
    if set(recipe.scenes) - set(KINDS) or not any(recipe.scenes.values()):
        raise TileSegmentError(f"The recipe's [scenes] must count scenes of these kinds: {', '.join(KINDS)}.")
    if set(recipe.faults) - set(FAULTS):
        raise TileSegmentError(f"The recipe's [faults] must give chances of these faults: {', '.join(FAULTS)}.")
    for kind, count in recipe.scenes.items():
        for index in range(count):
            seed = first_seed + FIRST_SEED * recipe.seed + index
            random = np.random.default_rng([KINDS.index(kind), seed])
            scan = rough_scan(kind, seed, recipe, random)
            if (scan.instance >= 0).sum() > 50:
                yield scan, random


def rough_scan(kind: str, seed: int, recipe: Recipe, random: np.random.Generator) -> Scan:
    share = _SELDOM if kind in _SMALL_KINDS else 1
    faults = [name for name, chance in recipe.faults.items() if random.random() < share * chance]
    return simulate(kind, seed, int(recipe.scene_points * np.exp(random.uniform(*np.log(DENSITIES)))), faults=faults)
