"""The LAZ codec: point records to independent chunks and back.

lazrs trusts the sizes that it finds in a file, and a failed allocation aborts the process. So each size is
checked here before lazrs sees it.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

import laszip
import lazrs
import numpy as np

from tile_segment.storage.scans.las.files import FileFault, damaged
from tile_segment.storage.scans.las.header import FIRST_EXTENDED_FORMAT, LASZIP, RECORD_SIZES, new_fields, read_header

LAZ_CHUNK_POINTS = 50_000
ALL_LAYERS = lazrs.SELECTIVE_DECOMPRESS_ALL
POSITION_LAYERS = (
    lazrs.SELECTIVE_DECOMPRESS_Z | lazrs.SELECTIVE_DECOMPRESS_CLASSIFICATION | lazrs.SELECTIVE_DECOMPRESS_FLAGS
)

ChunkTable = list[tuple[int, int]]  # points and bytes of each chunk

_WAVEFORM_FORMATS = (4, 5, 9, 10)
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # by point format; each extra byte adds one
_ITEMS_START = 34
_IMPOSSIBLE_START = b"\xff" * 4  # outside the arithmetic coder's interval; lazrs panics or overflows its stack
_UNDECODABLE = "its compressed points cannot be decoded"


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A Rust panic is no Exception, and its class cannot be imported.
        if isinstance(error, lazrs.LazrsError) or type(error).__name__ == "PanicException":
            raise damaged(_UNDECODABLE) from None
        raise


@dataclass(frozen=True)
class Codec:
    format: int
    record_size: int
    vlr: bytes  # payload of the LASzip VLR

    @classmethod
    def for_writing(cls, point_format: int, record_size: int) -> "Codec":
        if point_format in _WAVEFORM_FORMATS:
            file = _through_laszip(point_format, np.empty((0, record_size), np.uint8))
            return cls(point_format, record_size, read_header(file).payloads(file, LASZIP)[0])
        return cls(point_format, record_size, _standard_vlr(point_format, record_size))

    @classmethod
    def for_reading(cls, point_format: int, record_size: int, vlr: bytes) -> "Codec":
        standard = _standard_vlr(point_format, record_size)
        if len(vlr) < len(standard) or _items(vlr[: len(standard)]) != _items(standard):
            raise damaged(f"its LASzip record does not describe point format {point_format}")
        # Old unchunked data decodes as one chunk.
        return cls(point_format, record_size, standard[:2] + vlr[2:])

    @property
    def layered(self) -> bool:
        return self.format >= FIRST_EXTENDED_FORMAT

    def decode(self, data: bytes, table: ChunkTable, layers: int = ALL_LAYERS) -> np.ndarray:
        """Records (n, record_size) of consecutive chunks, on all cores. Layers left out hold arbitrary values."""
        if any(data.startswith(_IMPOSSIBLE_START, start) for start in self._stream_starts(data, table)):
            raise damaged(_UNDECODABLE)
        records = np.empty((sum(points for points, _ in table), self.record_size), np.uint8)
        with _guarded():
            selection = lazrs.DecompressionSelection(layers)
            lazrs.decompress_points_with_chunk_table(data, self.vlr, records.reshape(-1), table, selection)
        return records

    def decodes(self, chunk: bytes, points: int) -> bool:
        try:
            self.decode(chunk, [(points, len(chunk))])
        except FileFault:
            return False
        return True

    def encode(self, records: np.ndarray) -> tuple[bytes, ChunkTable]:
        """Chunks of LAZ_CHUNK_POINTS points; the last may be shorter."""
        vlr = lazrs.LazVlr(self.vlr)
        if self.format in _WAVEFORM_FORMATS:  # lazrs corrupts waveform fields
            file = _through_laszip(self.format, records)
            file.seek(read_header(file).points_start)
        else:
            file = io.BytesIO(lazrs.compress_points(vlr, records.reshape(-1), True))
        table = lazrs.read_chunk_table(file, vlr)
        return file.read(sum(size for _, size in table)), table

    def encodes_to(self, records: np.ndarray, chunk: bytes) -> bool:
        with _guarded():
            vlr = lazrs.LazVlr(self.vlr[:12] + struct.pack("<I", len(records) + 1) + self.vlr[16:])
            data = lazrs.compress_points(vlr, records.reshape(-1), False)
        return data[8 : struct.unpack_from("<q", data)[0]] == chunk

    def _stream_starts(self, data: bytes, table: ChunkTable) -> Iterator[int]:
        """A chunk is one raw record, then one coded stream, or else its count, its layers' sizes and its layers."""
        start = 0
        for points, size in table:
            if self.layered:
                yield from self._layer_starts(data, start, points, size)
            else:
                yield start + self.record_size
            start += size

    def _layer_starts(self, data: bytes, start: int, points: int, size: int) -> Iterator[int]:
        layers = _LAYERS[self.format] + self.record_size - RECORD_SIZES[self.format]
        form = struct.Struct(f"<{self.record_size}xI{layers}I")
        count, *sizes = form.unpack_from(data, start) if size >= form.size else (-1,)
        if count != points or form.size + sum(sizes) > size:
            raise damaged("a chunk of its points disagrees with its chunk table")
        return accumulate(sizes[:-1], initial=start + form.size)


def read_table(data: bytes, codec: Codec) -> ChunkTable:
    """A chunk table, which gives no points for equal-sized chunks."""
    if data.startswith(_IMPOSSIBLE_START, 8):
        raise damaged("its chunk table cannot be decoded")
    with _guarded():
        return lazrs.read_chunk_table_only(io.BytesIO(data), lazrs.LazVlr(codec.vlr))


def _standard_vlr(point_format: int, record_size: int) -> bytes:
    return lazrs.LazVlr.new_for_compression(point_format, record_size - RECORD_SIZES[point_format]).record_data()


def _items(vlr: bytes) -> list[bytes]:
    """The number of items, then the type and size of each."""
    return [vlr[_ITEMS_START - 2 : _ITEMS_START], *(vlr[at : at + 4] for at in range(_ITEMS_START, len(vlr), 6))]


def _through_laszip(point_format: int, records: np.ndarray) -> io.BytesIO:
    file = io.BytesIO()
    zipper = laszip.LasZipper(file, new_fields(point_format, records.shape[1]).tobytes())
    zipper.compress(records.reshape(-1))
    zipper.done()
    return file
