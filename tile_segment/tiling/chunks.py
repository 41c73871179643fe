"""Finding stored chunks by their boxes, and sorting points afresh where too many boxes overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tile_segment.geometry.morton import morton_keys
from tile_segment.kernels import inline, kernel
from tile_segment.tiling.plan import split_evenly

PROBES = 200
_FINEST = 2**40  # parts of the scene's width, on which cuts are placed
_MORTON_CELLS = 2**21 - 1


@dataclass(frozen=True)
class ChunkIndex:
    """Chunks are numbered through all shards. A box to search is (2, 3) and half-open."""

    low: np.ndarray  # (chunks, 3) float64: the least position in each chunk
    high: np.ndarray  # the greatest
    first: np.ndarray  # (shards + 1,) each shard's first chunk, then the end

    @cached_property
    def _shards(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.full((len(self.first) - 1, 3), np.inf), np.full((len(self.first) - 1, 3), -np.inf)
        filled = np.flatnonzero(np.diff(self.first))
        low[filled] = np.minimum.reduceat(self.low, self.first[filled])
        high[filled] = np.maximum.reduceat(self.high, self.first[filled])
        return low, high

    def shards_in(self, box: np.ndarray) -> np.ndarray:
        low, high = self._shards
        return np.flatnonzero(((high >= box[0]) & (low < box[1])).all(axis=1))

    def chunks_in(self, box: np.ndarray, shards: range | None = None) -> np.ndarray:
        hit = self.shards_in(box)
        if shards is not None:
            hit = hit[(hit >= shards.start) & (hit < shards.stop)]
        return _touching(self.low, self.high, self.first[hit], self.first[hit + 1], box.astype(float))

    def shards_of(self, chunks: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.first, chunks, side="right") - 1

    def depth(self) -> float:
        """How many chunks overlap, on average, in the middle of one. A read of any size takes at least as many."""
        probed = np.linspace(0, len(self.low) - 1, min(PROBES, len(self.low))).astype(int)
        middles = (self.low[probed] + self.high[probed]) / 2
        return sum(len(self.chunks_in(np.array([at, np.nextafter(at, np.inf)]))) for at in middles) / max(
            len(probed), 1
        )

    def divide(self, shards: range, chunks: int) -> list[np.ndarray]:
        """Boxes that fill all space, each with the middles of about so many of these shards' chunks."""
        rows = slice(self.first[shards.start], self.first[shards.stop])
        middles = (self.low[rows] + self.high[rows]) / 2
        unit = (self.high[rows].max(initial=0) or 1) / _FINEST
        everywhere = np.array([[-_FINEST] * 3, [2 * _FINEST] * 3])
        return [box * unit for box in split_evenly((middles / unit).astype(np.int64), everywhere, chunks)]


def deal_into_chunks(xyz: np.ndarray, width: int) -> list[np.ndarray]:
    """The rows of each chunk, in rising order. The chunks follow a Morton curve."""
    if not len(xyz):
        return []
    local = xyz - [column.min() for column in xyz.T]
    local *= _MORTON_CELLS / (local.max() or 1)
    order = np.argsort(morton_keys(local))
    return [np.sort(order[start : start + width]) for start in range(0, len(order), width)]


@inline
def _touches(low: np.ndarray, high: np.ndarray, box: np.ndarray) -> bool:
    for axis in range(3):  # noqa: SIM110
        if high[axis] < box[0, axis] or low[axis] >= box[1, axis]:
            return False
    return True


@kernel
def _touching(low: np.ndarray, high: np.ndarray, starts: np.ndarray, stops: np.ndarray, box: np.ndarray) -> np.ndarray:
    found, count = np.empty((stops - starts).sum(), np.int64), 0
    for shard in range(len(starts)):
        for chunk in range(starts[shard], stops[shard]):
            found[count] = chunk
            count += _touches(low[chunk], high[chunk], box)
    return found[:count]
