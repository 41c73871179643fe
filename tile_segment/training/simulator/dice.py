"""The random draws that scenes are built from."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

T = TypeVar("T")


class Dice(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(list(seed)))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def size(self, low: float, high: float) -> float:
        """Uniform in the logarithm, so that small sizes are as common as large ones."""
        return float(low * (high / low) ** self.random())

    def count(self, low: int, high: int) -> int:
        """Both ends included."""
        return int(self.integers(low, high + 1))

    def pick(self, *options: T, weights: Sequence[float] | None = None) -> T:
        return options[self.choice(len(options), p=None if weights is None else np.divide(weights, sum(weights)))]

    def heading(self, square: float = 0.0) -> float:
        """Degrees. A multiple of 90 with probability `square`."""
        return 90.0 * self.count(0, 3) if self.chance(square) else self.uniform(0, 360)

    def rotation(self) -> np.ndarray:
        return Rotation.from_quat(self.normal(size=4)).as_matrix()

    def waves(self, xyz: np.ndarray, wavelength: float) -> np.ndarray:
        """A smooth random field of about unit variance, at each point."""
        frequency = self.normal(0, 4 / wavelength, (xyz.shape[1], 8))
        return np.sin((xyz @ frequency + self.uniform(0, 2 * np.pi, 8)).astype(np.float32)).sum(1) / 2
