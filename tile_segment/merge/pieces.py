"""Pieces: the part of each region that lies in a job's core, in the few numbers that stitching needs."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured


@dataclass(frozen=True)
class Summaries:
    """A row for each piece. Positions are in metres from the island's corner, so that where it lies has no say."""

    shape: np.ndarray  # of SHAPE
    points: np.ndarray  # int64
    parts: np.ndarray  # int64: how many regions that did not touch were joined into it
    area: np.ndarray
    middle: np.ndarray  # (k, 3), the mean of the points
    low: np.ndarray  # (k, 3)
    high: np.ndarray  # (k, 3)
    context: np.ndarray  # of CONTEXT
    heir: np.ndarray  # int64: how many rows on its heir is, or 0. See `Contexts`

    def __len__(self) -> int:
        return len(self.points)

    def summed(self, region: np.ndarray, shapes: np.ndarray) -> "Summaries":
        """`region` gives each piece's row in `shapes`."""

        def reduce(operation: np.ufunc, values: np.ndarray, start: float = 0) -> np.ndarray:
            result = np.full((len(shapes), *values.shape[1:]), start, values.dtype)
            operation.at(result, region, values)
            return result

        heir, by_size = np.zeros(len(shapes), np.int64), np.argsort(self.points)
        onward = region[np.arange(len(self)) + self.heir] - region
        heir[region[by_size]] = onward[by_size]  # that of its largest piece
        points, context = reduce(np.add, self.points), reduce(np.add, structured_to_unstructured(self.context))
        return Summaries(
            shape=shapes,
            points=points,
            parts=reduce(np.maximum, self.parts),
            area=reduce(np.add, self.area),
            middle=reduce(np.add, self.middle * self.points[:, None]) / points[:, None],
            low=reduce(np.minimum, self.low, np.inf),
            high=reduce(np.maximum, self.high, -np.inf),
            context=unstructured_to_structured(context, self.context.dtype),
            heir=heir,
        )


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


@dataclass(frozen=True)
class Pieces:
    summaries: Summaries
    samples: Samples
    rim: Rim

    def __len__(self) -> int:
        return len(self.summaries)
