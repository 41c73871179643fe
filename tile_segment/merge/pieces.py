"""Pieces: the part of each region that lies in a job's core, in the few numbers that stitching needs."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Summaries:
    """A row for each piece. Positions are in metres from the island's corner, so that where it lies has no say."""

    shape: np.ndarray  # of SHAPE
    points: np.ndarray  # int64
    squares: np.ndarray  # the sum of the points' squared distances to the shape
    area: np.ndarray
    middle: np.ndarray  # (k, 3), the mean of the points
    low: np.ndarray  # (k, 3)
    high: np.ndarray  # (k, 3)
    ends: np.ndarray  # (k, 6), the two points that lie furthest each way along the axis

    def moved(self, shift: np.ndarray) -> "Summaries":
        """Each row by its row of `shift`."""
        shape = self.shape.copy()
        shape["centre"] += shift
        places = {name: getattr(self, name) + shift for name in ("middle", "low", "high")}
        return replace(self, shape=shape, ends=self.ends + np.tile(shift, 2), **places)


@dataclass(frozen=True)
class Samples:
    piece: np.ndarray  # int32; -1: none
    pool: np.ndarray  # of SAMPLE, from the same corner


@dataclass(frozen=True)
class Rim:
    """The points along the core's border, on both sides. The job across the border has labelled them too."""

    place: np.ndarray  # int64, a hash of the position
    piece: np.ndarray  # int32
    owned: np.ndarray  # bool: in this job's core
    outer: np.ndarray  # bool: the job across the border is in another district


@dataclass(frozen=True)
class Pieces:
    summaries: Summaries
    samples: Samples
    rim: Rim

    def __len__(self) -> int:
        return len(self.summaries.points)
