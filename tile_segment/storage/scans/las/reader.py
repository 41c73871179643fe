"""Reading any range of points on its own."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from tile_segment.storage.scans.las.files import read_at, reading
from tile_segment.storage.scans.las.header import FIRST_EXTENDED_FORMAT
from tile_segment.storage.scans.las.layout import Chunks
from tile_segment.storage.scans.las.laz import ALL_LAYERS, POSITION_LAYERS
from tile_segment.storage.scans.las.source import Source, layout_of

_NOISE_CLASSES = (7, 18)
_CACHED_BYTES = 1 << 20


def point_ranges(source: Source, size: int) -> list[tuple[int, int]]:
    """Ranges of about `size` points that cover the file and split no LAZ chunk."""
    edges = np.append(np.arange(0, source.points, size), source.points)
    if chunks := layout_of(source).chunks:
        edges = np.unique(chunks.points[np.searchsorted(chunks.points, edges)])
    return list(pairwise(edges.tolist()))


def read_records(source: Source, start: int, stop: int) -> np.ndarray:
    """The exact point records, (n, record_size) uint8."""
    return _read(source, start, stop, ALL_LAYERS)


def read_coordinates(
    source: Source, start: int, stop: int, wanted: Sequence[int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Raw coordinates (n, 3) int32, and which points are usable: not withheld, and of a `wanted` class or no noise."""
    extended = layout_of(source).header.format >= FIRST_EXTENDED_FORMAT
    raw, usable = np.empty((stop - start, 3), np.int32), np.empty(stop - start, bool)
    done = 0
    for records in _position_blocks(source, start, stop):
        block = slice(done, done + len(records))
        flags = records[:, 15].copy()
        classes, withheld = (records[:, 16].copy(), flags & 0x04) if extended else (flags & 0x1F, flags & 0x80)
        raw[block] = coordinates(records)
        chosen = np.isin(classes, wanted) if wanted else (classes != _NOISE_CLASSES[0]) & (classes != _NOISE_CLASSES[1])
        usable[block] = (withheld == 0) & chosen
        done = block.stop
    return raw, usable


def coordinates(records: np.ndarray) -> np.ndarray:
    """Raw coordinates (n, 3) int32 of point records."""
    return byte_columns(records, 0, 12).copy().view("<i4").reshape(-1, 3)


def byte_columns(records: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A view of the same bytes of each record as one item, which NumPy copies several times faster than a row."""
    return records[:, start:stop].view(f"V{stop - start}")[:, 0]


def _position_blocks(source: Source, start: int, stop: int) -> Iterator[np.ndarray]:
    """Plain records come in blocks that stay in the processor's cache while their fields are picked out."""
    if source.compressed:
        yield _read(source, start, stop, POSITION_LAYERS)
        return
    step = _CACHED_BYTES // source.record_size
    with reading(source.url) as file:
        for first in range(start, stop, step):
            yield _read_plain(file, source, first, min(first + step, stop))


def _read(source: Source, start: int, stop: int, layers: int) -> np.ndarray:
    if start == stop:
        return np.empty((0, source.record_size), np.uint8)
    chunks = layout_of(source).chunks
    with reading(source.url) as file:
        return _read_chunks(file, chunks, start, stop, layers) if chunks else _read_plain(file, source, start, stop)


def _read_plain(file: BinaryIO, source: Source, start: int, stop: int) -> np.ndarray:
    header = layout_of(source).header
    records = np.empty((stop - start, source.record_size), np.uint8)
    file.seek(header.points_start + int(start) * source.record_size)
    size = file.readinto(records.reshape(-1).data)  # type: ignore[attr-defined]
    if size < records.size:
        raise header.truncated(start + size // source.record_size)
    return records


def _read_chunks(file: BinaryIO, chunks: Chunks, start: int, stop: int, layers: int) -> np.ndarray:
    span = slice(np.searchsorted(chunks.points, start, "right") - 1, np.searchsorted(chunks.points, stop) + 1)
    points, starts = chunks.points[span], chunks.starts[span]
    pieces = list(zip(np.diff(points), starts[:-1], np.diff(starts), strict=True))
    # COPC writers leave empty chunks, which the decoder cannot skip.
    data = b"".join(read_at(file, int(at), int(size)) for count, at, size in pieces if count)
    table = [(int(count), int(size)) for count, _, size in pieces if count]
    return chunks.codec.decode(data, table, layers)[start - points[0] : stop - points[0]]
