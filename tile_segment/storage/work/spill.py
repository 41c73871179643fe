"""Where the points wait between the pass that reads them and the pass that outlines them."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from tile_segment.storage import files
from tile_segment.storage.space import naming_a_full_disk
from tile_segment.storage.work.shards import read_shard, write_shard


class Spill:
    """A shard for each range of points, with a chunk for each batch. Safe to write from many threads."""

    def __init__(self, folder: str, slots: int) -> None:
        self.folder, self.slots = folder, slots
        self._ranges: dict[int, list[int]] = defaultdict(list)

    def write(self, number: int, chunks: Iterable[tuple[int, np.ndarray]]) -> None:
        chunks = list(chunks)
        write_shard(f"{self.folder}/{number}", self.slots, chunks)
        for batch, _ in chunks:
            self._ranges[batch].append(number)

    def batches(self) -> list[int]:
        """Those that have points."""
        return sorted(self._ranges)

    def read(self, batch: int) -> Iterator[np.ndarray]:
        for number in sorted(self._ranges[batch]):
            yield from (chunk for _, chunk in read_shard(f"{self.folder}/{number}", self.slots, [batch]))


@contextmanager
def spilling(beside: str | None, slots: int) -> Iterator[Spill]:
    """In a hidden folder beside a local file, since the temporary folder is often small or held in memory."""
    parent = os.path.dirname(beside) if beside and files.is_local(beside) else tempfile.gettempdir()
    with naming_a_full_disk(parent), tempfile.TemporaryDirectory(files.PARTIAL, ".tile-segment-", parent) as folder:
        yield Spill(folder, max(slots, 1))
