"""A second copy of the tile store's points, sorted across ranges, for input that is in no spatial order.

A chunk is (5, n) int32: the file's X, Y and Z, the point's range, and its place in that range's shard.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tile_segment.storage import files
from tile_segment.storage.work import tables
from tile_segment.storage.work.shards import read_shard, write_shard
from tile_segment.tiling.frame import TRACED_ROWS


@dataclass(frozen=True)
class SortedBoxes:
    low: np.ndarray  # (chunks, 3) float64, in the frame's steps, as a chunk may have points of several files
    high: np.ndarray


@dataclass(frozen=True)
class SortedFiles:
    """A shard's boxes are written last and vouch for it, so any damage is blamed on them."""

    stem: str

    def boxes(self, number: int) -> str:
        return f"{self.stem}-{number:05}.parquet"

    def shard(self, number: int) -> str:
        return f"{self.stem}-{number:05}.points"

    def write(self, number: int, chunks: list[np.ndarray], boxes: np.ndarray) -> None:
        """`boxes` is (chunks, 2, 3)."""
        write_shard(self.shard(number), len(chunks), enumerate(chunks))
        tables.save(self.boxes(number), SortedBoxes(boxes[:, 0], boxes[:, 1]))

    def open(self, shards: int) -> "SortedTiles":
        parts = [tables.load(self.boxes(number), SortedBoxes) for number in range(shards)]
        boxes = SortedBoxes(np.vstack([part.low for part in parts]), np.vstack([part.high for part in parts]))
        return SortedTiles(self, boxes, np.cumsum([0, *(len(part.low) for part in parts)]))


@dataclass(frozen=True)
class SortedTiles:
    files: SortedFiles
    boxes: SortedBoxes
    first_chunk: np.ndarray  # (shards + 1,)

    def read_traced(self, number: int, slots: np.ndarray) -> Iterator[np.ndarray]:
        count = int(self.first_chunk[number + 1] - self.first_chunk[number])
        try:
            for _, chunk in read_shard(self.files.shard(number), count, slots):
                yield chunk.reshape(TRACED_ROWS, -1)
        except files.DamagedFileError:
            raise files.DamagedFileError(self.files.boxes(number)) from None

    def remove_points(self) -> None:
        """The boxes stay, so that a later run knows that this pass is done."""
        for number in range(len(self.first_chunk) - 1):
            files.remove(self.files.shard(number))
