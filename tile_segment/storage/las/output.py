"""Streaming records into a LAS or LAZ file whose header tells the truth about them.

The version is always 1.4, because PDAL ignores extra dimensions in older ones.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import lazrs
import numba
import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage.las.files import name_of
from tile_segment.storage.las.header import COMPRESSED_BIT, FIELDS, FIRST_EXTENDED_FORMAT, LASZIP, pack_vlr
from tile_segment.storage.las.laz import CHUNK_POINTS, Codec, Table

_MAX_LEGACY_POINTS = 0xFFFFFFFF
_MAX_HELD_BYTES = 128 << 20


def wants_laz(url: str) -> bool:
    name = name_of(url)
    if not name.lower().endswith((".las", ".laz")):
        raise TileSegmentError(f"{name} does not say which format to write. End its name with .las or .laz.")
    return name.lower().endswith(".laz")


@dataclass
class Output:
    """Everything before the points. Counts, bounds and positions in `fields` are filled in as the file is written."""

    fields: Any
    vlrs: list[bytes]
    compressed: bool
    after_header: bytes = b""
    after_vlrs: bytes = b""
    _extremes: np.ndarray = field(default_factory=lambda: np.array([[-(2**31), 2**31]] * 3))
    _returns: np.ndarray = field(default_factory=lambda: np.zeros(16, np.int64))

    def write_points(self, file: BinaryIO, batches: Iterable[np.ndarray]) -> None:
        """Leaves the header blank, so that an interrupted file is no LAS file."""
        fields = self.fields
        point_format = int(fields["format"]) & 0x3F
        codec = Codec.for_writing(point_format, int(fields["record_size"])) if self.compressed else None
        vlrs = [*self.vlrs, pack_vlr(LASZIP, b"LASzip", codec.vlr)] if codec else self.vlrs
        fields["format"] = point_format | (COMPRESSED_BIT if codec else 0)
        fields["minor"], fields["header_size"] = 4, file.write(bytes(FIELDS.itemsize) + self.after_header)
        file.write(b"".join(vlrs) + self.after_vlrs)
        fields["vlr_count"], fields["points_start"] = len(vlrs), file.tell()
        counted = self._counted(batches, 0x0F if point_format >= FIRST_EXTENDED_FORMAT else 0x07)
        if codec:
            _write_compressed(file, codec, counted)
        else:
            _write_behind(file, (records.reshape(-1).data for records in counted))

    def write_header(self, file: BinaryIO) -> None:
        fields, points = self.fields, self._returns.sum()
        legacy = points <= _MAX_LEGACY_POINTS and fields["format"] & 0x3F < FIRST_EXTENDED_FORMAT
        fields["points"], fields["returns"] = points, self._returns[1:]
        fields["legacy_points"], fields["legacy_returns"] = (points, self._returns[1:6]) if legacy else (0, 0)
        fields["bounds"] = self._extremes * fields["scale"][:, None] + fields["offset"][:, None] if points else 0
        file.seek(0)
        file.write(fields.tobytes())

    def _counted(self, batches: Iterable[np.ndarray], return_mask: int) -> Iterator[np.ndarray]:
        for records in batches:
            _tally(records, return_mask, self._extremes, self._returns)
            yield records


@numba.njit(cache=True, nogil=True)
def _tally(records: np.ndarray, return_mask: int, extremes: np.ndarray, returns: np.ndarray) -> None:
    for i in range(len(records)):
        returns[records[i, 14] & return_mask] += 1
        for axis in range(3):
            at = 4 * axis
            value = np.int32(
                records[i, at] | records[i, at + 1] << 8 | records[i, at + 2] << 16 | records[i, at + 3] << 24
            )
            if value > extremes[axis, 0]:
                extremes[axis, 0] = value
            if value < extremes[axis, 1]:
                extremes[axis, 1] = value


def _write_behind(file: BinaryIO, blocks: Iterable[bytes | memoryview]) -> None:
    """Writes each block while the next is being made."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(int)
        for block in blocks:
            pending.result()
            pending = pool.submit(file.write, block)
        pending.result()


def _write_compressed(file: BinaryIO, codec: Codec, batches: Iterable[np.ndarray]) -> None:
    start = file.tell()
    file.write(bytes(8))
    table: Table = []
    for records in _whole_chunks(batches):
        data, entries = codec.encode(records)
        file.write(data)
        table += entries
    table_start = file.tell()
    lazrs.write_chunk_table(file, table, lazrs.LazVlr(codec.vlr))
    file.seek(start)
    file.write(struct.pack("<q", table_start))
    file.seek(0, 2)


def _whole_chunks(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Regroups records into whole chunks, enough of them at a time to occupy every core."""
    enough = CHUNK_POINTS * 4 * (os.cpu_count() or 1)
    held: list[np.ndarray] = []
    points = 0
    for batch in batches:
        held.append(batch)
        points += len(batch)
        if points >= max(CHUNK_POINTS, min(enough, _MAX_HELD_BYTES // batch.shape[1])):
            records = np.concatenate(held)
            points %= CHUNK_POINTS
            yield records[: len(records) - points]
            held = [records[len(records) - points :].copy()]
    if points:
        yield np.concatenate(held)
