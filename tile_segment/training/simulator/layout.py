"""Placing things on a floor so that they rarely run into each other."""

from collections.abc import Iterable

import numpy as np

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.solids import Solid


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
        low, high = solid.vertices[:, :2].min(0), solid.vertices[:, :2].max(0)
        first, last = self.low - low, self.high - high
        for _ in range(12 if (first < last).all() else 0):
            spot = self.dice.uniform(first, last)
            if back is not None:
                axis, end = ((1, first), (0, last), (1, last), (0, first))[round(back / 90) % 4]
                spot[axis] = end[axis]
            if not ((spot + low < self._taken[:, 1]) & (spot + high > self._taken[:, 0])).all(1).any():
                self._taken = np.concatenate([self._taken, [[spot + low, spot + high]]])
                return [solid.at(*spot)]
        return []

    def spots(self, count: int, lowest: float = 1.0, highest: float = 1.9) -> np.ndarray:
        """Places for a scanner, away from the edges."""
        margin = (self.high - self.low) * 0.1
        return self.dice.uniform([*(self.low + margin), lowest], [*(self.high - margin), highest], (count, 3))
