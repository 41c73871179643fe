"""Points in memory, in metres, read like files: as 32-bit integers with a scale and an offset."""

import math

import numpy as np

from tile_segment.tiling.frame import FARTHEST
from tile_segment.tiling.islands import find_islands
from tile_segment.tiling.job import within
from tile_segment.tiling.sample import SAMPLE_POINTS, Sample, take_sample


class ArraySource:
    name = identity = "points"
    crs = None
    units_note = "metres"
    geographic = web_mercator = False

    def __init__(self, xyz: np.ndarray, rows: np.ndarray) -> None:
        """It stands for these rows of the array."""
        self.xyz, self.rows, self.points = xyz, rows, len(rows)
        columns = [column[rows] if len(rows) else np.zeros(1) for column in xyz.T]
        low, high = np.array([(column.min(), column.max()) for column in columns]).T
        digits = math.ceil(math.log10(max((high - low).max(), 1e-2)))
        # A micrometre where that fits and is fine enough, so that rounding errors of map coordinates vanish.
        self.scale, self.offset = np.full(3, 10.0 ** max(digits - 9, min(digits - 6, -6))), low

    def metres_per_unit(self, y: float) -> np.ndarray:
        return np.ones(3)

    def read_coordinates(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        shifted = self.xyz.take(self.rows[start:stop], axis=0) - self.offset
        return np.rint(shifted / self.scale).astype(np.int32), np.ones(stop - start, bool)


def array_sources(xyz: np.ndarray) -> list[ArraySource]:
    """One for each island, so that no island's rounding depends on another. Unusable points are in none."""
    xyz, possible = np.ascontiguousarray(xyz), np.array([[np.nextafter(-FARTHEST, 0)] * 3, [FARTHEST] * 3])
    whole = ArraySource(xyz, np.flatnonzero(within(xyz, possible)))
    rate = min(SAMPLE_POINTS / max(whole.points, 1), 1)
    sample = Sample.join([take_sample(xyz.take(whole.rows, axis=0) - whole.offset, rate)]).xyz + whole.offset
    boxes = find_islands(sample, rate, possible)
    return [ArraySource(xyz, np.flatnonzero(within(xyz, box))) for box in boxes] if len(boxes) > 1 else [whole]
