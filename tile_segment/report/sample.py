"""The points that the report shows. Every point of the scene has the same chance to be one."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

MOST_POINTS = 1_000_000
_DRAWS_PER_RUN = 4


@dataclass(frozen=True)
class DrawnPoints:
    """In the order of the tile store, where neighbours follow each other."""

    xyz: np.ndarray  # (n, 3) float64 metres
    normal: np.ndarray  # (n, 3) int8, of the fitted surface; zero where there is none
    error: np.ndarray  # (n,) float32 metres from the fitted surface; NaN where there is none
    instance: np.ndarray  # (n,) uint32
    primitive: np.ndarray  # (n,) uint8
    object: np.ndarray | None = None  # (n,) uint32
    object_class: np.ndarray | None = None  # (n,) uint8

    @classmethod
    def join(cls, parts: Sequence["DrawnPoints"]) -> "DrawnPoints":
        if not parts:
            none = np.empty((0, 3))
            return cls(none, none.astype(np.int8), *(np.empty(0, kind) for kind in (np.float32, np.uint32, np.uint8)))
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0].columns})

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {field.name: values for field in fields(self) if (values := getattr(self, field.name)) is not None}

    def thinned(self, rate: float) -> "DrawnPoints":
        rows = draw_rows(len(self.xyz), rate, seed=0)
        return DrawnPoints(**{name: values[rows] for name, values in self.columns.items()})


def draw_rows(count: int, rate: float, seed: int) -> np.ndarray:
    """Evenly spaced rows, which leave neither clumps nor holes. Each short run starts at random, against patterns."""
    if rate >= 1:
        return np.arange(count)
    run = int(_DRAWS_PER_RUN / rate)
    starts = np.arange(0, count, run)[:, None]
    within = ((np.arange(_DRAWS_PER_RUN) + np.random.default_rng(seed).random(starts.shape)) / rate).astype(np.int64)
    return (starts + within)[(within < run) & (starts + within < count)]
