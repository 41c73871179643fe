"""The labels of a job's core points: a shard with a chunk for each range that the job has points of.

A chunk is (2, n) int32: the steps between the points' places in the range's tile shard, and their pieces.
With geometry it has two more rows, the normal's three bytes and the bits of the float32 offset.
"""

from dataclasses import dataclass

import numpy as np

from tile_segment.storage.shards import read_shard, write_shard


@dataclass(frozen=True)
class StoredLabels:
    places: np.ndarray  # (n,) rising within each range
    piece: np.ndarray  # (n,) int32, within the job; -1 is none
    normal: np.ndarray | None  # (n, 3) int8
    offset: np.ndarray | None  # (n,) float32 voxels


def write_labels(url: str, range_count: int, ranges: np.ndarray, labels: StoredLabels) -> None:
    """`ranges` has each point's range, in rising order."""
    rows = [labels.places, labels.piece]
    if labels.normal is not None and labels.offset is not None:
        rows += [np.pad(labels.normal, ((0, 0), (0, 1))).view(np.int32)[:, 0], labels.offset.view(np.int32)]
    starts = np.searchsorted(ranges, np.arange(range_count + 1, dtype=ranges.dtype))

    def chunk(number: int) -> np.ndarray:
        values = np.array([row[starts[number] : starts[number + 1]] for row in rows], np.int32)
        values[0, 1:] = np.diff(values[0])
        return values

    write_shard(url, range_count, ((number, chunk(number)) for number in np.flatnonzero(np.diff(starts)).tolist()))


def read_labels(url: str, range_count: int, number: int, geometry: bool) -> StoredLabels | None:
    """What a job says about the points of one range, if it has any."""
    chunks = list(read_shard(url, range_count, [number]))
    if not chunks:
        return None
    rows = chunks[0][1].reshape(4 if geometry else 2, -1)
    normal = rows[2].view(np.int8).reshape(-1, 4)[:, :3] if geometry else None
    return StoredLabels(np.cumsum(rows[0]), rows[1], normal, rows[3].view(np.float32) if geometry else None)
