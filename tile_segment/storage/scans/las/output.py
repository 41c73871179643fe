"""Streaming records into a LAS or LAZ file whose header tells the truth about them.

The version is always 1.4, because PDAL ignores extra dimensions in older ones.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import lazrs
import numba
import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage.scans.las.files import name_of
from tile_segment.storage.scans.las.header import COMPRESSED_BIT, FIELDS, FIRST_EXTENDED_FORMAT, LASZIP, pack_vlr
from tile_segment.storage.scans.las.journal import Written
from tile_segment.storage.scans.las.laz import LAZ_CHUNK_POINTS, Codec

_MAX_LEGACY_POINTS = 0xFFFFFFFF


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
    written: Written = field(default_factory=Written)
    _codec: Codec | None = None

    def begin(self, file: BinaryIO) -> None:
        """Goes to the end of what is `written`. The header stays blank, so that an interrupted file is no LAS file."""
        fields = self.fields
        point_format = int(fields["format"]) & 0x3F
        self._codec = codec = Codec.for_writing(point_format, int(fields["record_size"])) if self.compressed else None
        vlrs = [*self.vlrs, pack_vlr(LASZIP, b"LASzip", codec.vlr)] if codec else self.vlrs
        fields["format"] = point_format | (COMPRESSED_BIT if codec else 0)
        fields["minor"], fields["header_size"] = 4, file.seek(FIELDS.itemsize) + file.write(self.after_header)
        file.write(b"".join(vlrs) + self.after_vlrs)
        fields["vlr_count"], fields["points_start"] = len(vlrs), file.tell()
        file.seek(self.written.size or file.tell() + (8 if codec else 0))  # LAZ begins with the place of its table

    def append(self, file: BinaryIO, blocks: Iterable[np.ndarray]) -> None:
        """Writes one batch, given as blocks of records."""
        written = self.written
        if self._codec:
            pending = np.concatenate([written.held, *self._counted(blocks)])
            whole = len(pending) - len(pending) % (LAZ_CHUNK_POINTS * self._codec.record_size)
            self._compress(file, self._codec, pending[:whole])
            written.held = pending[whole:].copy()
        else:
            _write_behind(file, self._counted(blocks))
        written.batches, written.size = written.batches + 1, file.tell()

    def end_points(self, file: BinaryIO) -> None:
        if not self._codec:
            return
        self._compress(file, self._codec, self.written.held)
        table_start = file.tell()
        chunks = [(points, size) for points, size in self.written.chunks.tolist()]
        lazrs.write_chunk_table(table := io.BytesIO(), chunks, lazrs.LazVlr(self._codec.vlr))
        file.seek(int(self.fields["points_start"]))
        file.write(struct.pack("<q", table_start))
        file.seek(table_start)
        file.write(table.getvalue())

    def write_header(self, file: BinaryIO) -> None:
        """Ends the file where it stands."""
        fields, returns, extremes = self.fields, self.written.returns, self.written.extremes
        points = returns.sum()
        legacy = points <= _MAX_LEGACY_POINTS and fields["format"] & 0x3F < FIRST_EXTENDED_FORMAT
        fields["points"], fields["returns"] = points, returns[1:]
        fields["legacy_points"], fields["legacy_returns"] = (points, returns[1:6]) if legacy else (0, 0)
        fields["bounds"] = extremes * fields["scale"][:, None] + fields["offset"][:, None] if points else 0
        file.truncate()
        file.seek(0)
        file.write(fields.tobytes())

    def _counted(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return_mask = 0x0F if self.fields["format"] & 0x3F >= FIRST_EXTENDED_FORMAT else 0x07
        for records in blocks:
            _tally(records, return_mask, self.written.extremes, self.written.returns)
            yield records.reshape(-1)

    def _compress(self, file: BinaryIO, codec: Codec, records: np.ndarray) -> None:
        if len(records):
            data, chunks = codec.encode(records.reshape(-1, codec.record_size))
            file.write(data)
            self.written.chunks = np.vstack([self.written.chunks, chunks])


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


def _write_behind(file: BinaryIO, blocks: Iterable[np.ndarray]) -> None:
    """Writes each block while the next is being made."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(int)
        for block in blocks:
            pending.result()
            pending = pool.submit(file.write, block.data)
        pending.result()
