"""A judge: a few small networks that weigh the same evidence. `training/judges/` trains them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.arrays import Array

Judge = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Judges:
    gaps: Judge
    shapes: Judge


def ruling(judge: Judge, x: np.ndarray) -> np.ndarray:
    """(n, outputs): the mean of the members' opinions, which depends less on the luck of training than any one does."""
    return opinions(judge, x).mean(axis=0)


def opinions(judge: Mapping[str, Array], x: Array) -> Array:
    """(members, n, outputs), for NumPy arrays or tensors."""
    for layer in range(2):
        x = (x @ judge[f"weight{layer}"] + judge[f"bias{layer}"]).clip(min=0)
    return x @ judge["weight2"] + judge["bias2"]


def squashed(ratios: list[np.ndarray]) -> np.ndarray:
    """Positive ratios as inputs between -1 and 1."""
    return np.tanh(np.log(np.array(ratios) + 1e-6) / 3)
