"""The labels of a job's core points: a shard with a chunk for each band of ranges that the job has points of.

A chunk is (3, n) int32: the points' ranges, the steps between their places in the ranges' tile shards, and their
pieces. With geometry it has two more rows, the normal's three bytes and the bits of the float32 offset.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tile_segment.storage.work.shards import read_shard, write_shard

BANDS = 64  # at most, so that a file's chunks and its index do not grow with the scene


@dataclass(frozen=True)
class StoredLabels:
    places: np.ndarray  # (n,) best rising within each range
    piece: np.ndarray  # (n,) int32, within the job; -1 is none
    normal: np.ndarray | None  # (n, 3) int8
    offset: np.ndarray | None  # (n,) float32 metres


def bands_of(range_count: int) -> range:
    """The first range of each band."""
    return range(0, range_count, max(1, -(-range_count // BANDS)))


def write_labels(url: str, range_count: int, ranges: np.ndarray, labels: StoredLabels) -> None:
    """`ranges` has each point's range, in rising order."""
    rows = [ranges, labels.places, labels.piece]
    if labels.normal is not None and labels.offset is not None:
        rows += [np.pad(labels.normal, ((0, 0), (0, 1))).view(np.int32)[:, 0], labels.offset.view(np.int32)]
    _write_rows(url, range_count, rows)


def read_labels(url: str, range_count: int, number: int, geometry: bool) -> StoredLabels | None:
    """What a job says about the points of one range, if it has any."""
    rows = read_bands(url, range_count, [number // bands_of(range_count).step], geometry)
    rows = rows[:, slice(*np.searchsorted(rows[0], np.array([number, number + 1], np.int32)))]
    if not rows.size:
        return None
    normal = rows[3].view(np.int8).reshape(-1, 4)[:, :3] if geometry else None
    return StoredLabels(rows[1], rows[2], normal, rows[4].view(np.float32) if geometry else None)


def read_all_labels(url: str, range_count: int, geometry: bool) -> tuple[np.ndarray, StoredLabels]:
    """What `write_labels` was given, without the geometry."""
    rows = read_bands(url, range_count, range(len(bands_of(range_count))), geometry)
    return rows[0], StoredLabels(rows[1], rows[2], None, None)


def read_bands(url: str, range_count: int, bands: Sequence[int], geometry: bool) -> np.ndarray:
    """The rows of these chunks, with places for the steps between them."""
    height = 5 if geometry else 3
    chunks = [chunk.reshape(height, -1) for _, chunk in read_shard(url, len(bands_of(range_count)), bands)]
    rows = np.concatenate([np.empty((height, 0), np.int32), *chunks], axis=1)
    rows[1] = np.concatenate([rows[1, :0], *(np.cumsum(chunk[1], dtype=np.int32) for chunk in chunks)])
    return rows


def write_bundle(url: str, ranges: range, parts: Iterable[np.ndarray]) -> None:
    """What `read_bands` gave for one band of many jobs, as one file. Its ranges count from the band's first."""
    rows = np.concatenate(list(parts), axis=1)
    rows[0] -= ranges.start
    _write_rows(url, len(ranges), list(rows.take(np.argsort(rows[0], kind="stable"), axis=1)))


def _write_rows(url: str, range_count: int, rows: list[np.ndarray]) -> None:
    bands = bands_of(range_count)
    starts = np.searchsorted(rows[0], np.array([*bands, range_count], rows[0].dtype))

    def chunk(band: int) -> np.ndarray:
        values = np.array([row[starts[band] : starts[band + 1]] for row in rows], np.int32)
        values[1, 1:] = np.diff(values[1])
        return values

    write_shard(url, len(bands), ((band, chunk(band)) for band in np.flatnonzero(np.diff(starts)).tolist()))
