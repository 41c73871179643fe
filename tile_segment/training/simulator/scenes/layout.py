"""Placing things on a floor so that they rarely run into each other."""

from collections.abc import Iterable, Iterator

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.solids import Solid
from tile_segment.training.simulator.surfaces import length


def row(solids: list[Solid], gaps: Iterable[float]) -> list[Solid]:
    """Side by side from x = 0, with their +y sides on y = 0."""
    placed, x = [], 0.0
    for solid, gap in zip(solids, gaps, strict=False):
        placed.append(solid.at(x - solid.vertices[:, 0].min(), -solid.vertices[:, 1].max()))
        x += solid.size[0] + gap
    return placed


class Floor:
    def __init__(self, dice: Dice, x0: float, x1: float, y0: float, y1: float) -> None:
        self.dice, self.low, self.high = dice, np.array([x0, y0]), np.array([x1, y1])
        self._taken = np.empty((0, 2, 2))

    def place(self, solid: Solid, back: float | None = None) -> list[Solid]:
        """The solid on a free spot, or nothing. `back` is a heading: the solid's -y side goes to that edge."""
        for candidate in self.candidates(solid, back):
            low, high = candidate.vertices[:, :2].min(0), candidate.vertices[:, :2].max(0)
            if not ((low < self._taken[:, 1]) & (high > self._taken[:, 0])).all(1).any():
                self._taken = np.concatenate([self._taken, [[low, high]]])
                return [candidate]
        return []

    def candidates(self, solid: Solid, back: float | None = None, count: int = 12) -> Iterator[Solid]:
        """The solid on spots that may be taken."""
        first, last = self.low - solid.vertices[:, :2].min(0), self.high - solid.vertices[:, :2].max(0)
        for _ in range(count if (first < last).all() else 0):
            spot = self.dice.uniform(first, last)
            if back is not None:
                axis, end = ((1, first), (0, last), (1, last), (0, first))[round(back / 90) % 4]
                spot[axis] = end[axis]
            yield solid.at(*spot)

    def spots(self, count: int, lowest: float = 1.0, highest: float = 1.9) -> np.ndarray:
        """Places for a scanner, away from the edges."""
        margin = (self.high - self.low) * 0.1
        return self.dice.uniform([*(self.low + margin), lowest], [*(self.high - margin), highest], (count, 3))


class Space:
    """The cubes that surfaces pass through, so that a chair can stand under a table but not in its leg."""

    CUBE = 0.025
    SHAPE = (512, 512, 48)  # positions wrap around

    def __init__(self, dice: Dice, solids: list[Solid]) -> None:
        self.dice, self._taken = dice, np.zeros(np.prod(self.SHAPE), bool)
        for solid in solids:
            self._taken[self._cubes(solid, 1500)] = True

    def first_free(self, candidates: Iterable[Solid]) -> list[Solid]:
        """The first that meets nothing, which then takes up its space, or nothing."""
        for solid in candidates:
            if not self._taken[self._cubes(solid, 300)].any():
                self._taken[self._cubes(solid, 1500)] = True
                return [solid]
        return []

    def _cubes(self, solid: Solid, per_square_metre: int) -> np.ndarray:
        xyz = solid.sample(self.dice, int(length(solid.area_normals()).sum() / 2 * per_square_metre))[0]
        cubes = np.floor(xyz[xyz[:, 2] < self.CUBE * self.SHAPE[2]] / self.CUBE).astype(int)
        return np.ravel_multi_index(tuple(cubes.T), self.SHAPE, mode=("wrap", "wrap", "clip"))
