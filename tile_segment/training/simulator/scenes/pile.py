"""Putting things beside and on top of each other, so that they touch and do not overlap."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.solids import IDENTITY, Solid
from tile_segment.training.simulator.surfaces import length

COLUMN_WIDTH = 0.003
CELLS = 600
PILE_PROBES = 1200


class Pile:
    """A height map of what lies on z = 0 around the origin."""

    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.solids: list[Solid] = []
        self._heights = np.zeros(CELLS * CELLS)

    def slide(self, solid: Solid, start: ArrayLike, gap: float = 0) -> None:
        """Push the solid away from `start` until it is clear of the others, and on by `gap`."""
        skin, angle = self._skin(solid), self.dice.uniform(0, 2 * np.pi)
        path = np.outer(np.arange(0, 0.45, COLUMN_WIDTH), [np.cos(angle), np.sin(angle), 0]) + np.append(start, 0)
        clear = np.flatnonzero(self._lift(skin[:PILE_PROBES] + path[:, None]) < 0.002)
        if len(clear):
            self._add(solid, skin, IDENTITY, path[clear[min(int(gap / COLUMN_WIDTH) * (clear[0] > 0), len(clear) - 1)]])

    def drop(self, solid: Solid, spot: ArrayLike, roll: float) -> None:
        """Let the solid fall, and tip and shift it in steps of about `roll` metres while that lowers it."""
        skin = self._skin(solid)
        middle = skin.mean(0)
        probes, turn, place, lowest = skin[:PILE_PROBES] - middle, IDENTITY, np.append(spot, 0), np.inf
        for step in np.append(0, np.geomspace(1, 0.05, 9)):
            tips = self.dice.normal(0, 0.25 * step, (8, 3)) * self.dice.integers(0, 2, (8, 3))
            turns = Rotation.from_rotvec(tips).as_matrix() @ turn
            places = (place + self.dice.normal(0, roll * step, (8, 3))) * [1, 1, 0]
            places[:, 2] = self._lift(probes @ turns.transpose(0, 2, 1) + places[:, None])
            best = places[:, 2].argmin()
            if places[best, 2] < lowest:
                turn, place, lowest = turns[best], places[best], places[best, 2]
        self._add(solid, skin, turn, place - turn @ middle)

    def _skin(self, solid: Solid) -> np.ndarray:
        """Points all over the solid, the first few of them at its corners."""
        count = int(np.clip(length(solid.area_normals()).sum() / COLUMN_WIDTH**2, PILE_PROBES, 25_000))
        return np.vstack([self.dice.permutation(solid.vertices)[:200], solid.sample(self.dice, count)[0]])

    def _cells(self, xyz: np.ndarray) -> np.ndarray:
        x, y = (np.clip((xyz[..., axis] / COLUMN_WIDTH + CELLS / 2).astype(int), 0, CELLS - 1) for axis in (0, 1))
        return x * CELLS + y

    def _lift(self, poses: np.ndarray) -> np.ndarray:
        """How far each set of points must rise to rest on the pile."""
        return (self._heights[self._cells(poses)] - poses[..., 2]).max(1)

    def _add(self, solid: Solid, skin: np.ndarray, turn: np.ndarray, shift: np.ndarray) -> None:
        skin = skin @ turn.T + shift
        np.maximum.at(self._heights, self._cells(skin), skin[:, 2])
        self.solids.append(solid.moved(turn, shift))
