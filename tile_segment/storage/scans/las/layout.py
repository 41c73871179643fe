"""Where a file's points lie and how many there really are, whatever its header says."""

import struct
from bisect import bisect_left
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from tile_segment.storage.scans.las.files import COPY_AGAIN, FileFault, damaged, read_at
from tile_segment.storage.scans.las.header import LASZIP, Header, check_complete, read_header
from tile_segment.storage.scans.las.laz import ChunkTable, Codec, read_table

MAX_CHUNKS = 4_000_000
MAX_CHUNK_BYTES = 1 << 30  # once decompressed

_UNCHUNKED = 1
_VARIABLE_SIZE = (0, 0xFFFFFFFF)
_COUNTS_TO_TRY = 64


@dataclass(frozen=True)
class Chunks:
    """Chunk i holds the points [points[i], points[i + 1]) in the bytes [starts[i], starts[i + 1])."""

    codec: Codec
    points: np.ndarray
    starts: np.ndarray


@dataclass(frozen=True)
class FileLayout:
    header: Header
    points: int
    chunks: Chunks | None  # None for plain LAS


def read_layout(file: BinaryIO) -> FileLayout:
    header = read_header(file)
    chunks = _find_chunks(file, header) if header.compressed else None
    points = int(chunks.points[-1]) if chunks else _count_plain(file, header)
    if points < header.declared_points:
        raise header.truncated(points)
    check_complete(header)
    return FileLayout(header, points, chunks)


def _count_plain(file: BinaryIO, header: Header) -> int:
    """Records past the declared count are points, unless they look like padding or some program's trailer."""
    size, declared = header.record_size, header.declared_points
    room, spare = divmod(header.points_stop - header.points_start, size)
    if room <= declared:
        return room
    first, last = (read_at(file, header.points_start + index * size, size) for index in (declared, room - 1))
    fields = header.fields
    xyz = np.frombuffer(first, "<i4", 3) * fields["scale"] + fields["offset"]
    inside = all((xyz - fields["scale"] <= fields["bounds"][:, 0]) & (xyz + fields["scale"] >= fields["bounds"][:, 1]))
    return room if any(first + last) and (inside or not spare or not declared) else declared


def _find_chunks(file: BinaryIO, header: Header) -> Chunks:
    vlr = b"".join(header.payloads(file, LASZIP)[:1])
    codec = Codec.for_reading(header.format, header.record_size, vlr)
    compressor, chunk_points = struct.unpack_from("<H10xI", vlr)
    most = MAX_CHUNK_BYTES // header.record_size
    start = header.points_start
    if header.points_stop - start < header.record_size:
        table = []
    elif compressor == _UNCHUNKED:
        table = [(max(most, header.declared_points), header.points_stop - start)]
    else:
        table = _find_table(file, header, codec)
        start += 8
        if chunk_points not in _VARIABLE_SIZE:
            table = [(chunk_points, size) for _, size in table]
    if any(size < 0 for _, size in table) or start + sum(size for _, size in table) > header.points_stop:
        raise damaged("its chunk table points past its end")
    starts = np.cumsum([start] + [size for _, size in table])
    counts = [points for points, _ in table]
    if table and (compressor == _UNCHUNKED or chunk_points not in _VARIABLE_SIZE):
        expected = header.declared_points - sum(counts[:-1])
        _check_chunk_size(max([expected if expected <= counts[-1] else 0, *counts[:-1]]), table[-1][1], most)
        last = read_at(file, int(starts[-2]), table[-1][1])
        counts[-1] = _count_last(codec, last, expected, min(counts[-1], most))
    _check_chunk_size(max(counts, default=0), int(np.diff(starts).max(initial=0)), most)
    return Chunks(codec, np.cumsum([0, *counts]), starts)


def _check_chunk_size(points: int, size: int, most: int) -> None:
    if points > most or size > MAX_CHUNK_BYTES:
        raise FileFault(
            f"has a LAZ chunk of {points:,} points, over the limit of {MAX_CHUNK_BYTES >> 30} GiB. "
            "Compress it again with the default chunk size."
        )


def _find_table(file: BinaryIO, header: Header, codec: Codec) -> ChunkTable:
    (position,) = struct.unpack("<q", read_at(file, header.points_start, 8))
    if position == -1:  # a writer that could not seek put it last
        (position,) = struct.unpack("<q", read_at(file, header.file_size - 8, 8))
    if not header.points_start + 8 <= position <= header.points_stop - 8:
        raise FileFault(
            f"ends after {header.file_size:,} bytes, before the end of the {header.declared_points:,} "
            f"compressed points that its header declares. {COPY_AGAIN}"
        )
    (count,) = struct.unpack("<4xI", read_at(file, position, 8))
    if count > min(MAX_CHUNKS, position - header.points_start):
        raise damaged(f"its chunk table claims {count:,} chunks")
    return read_table(read_at(file, position, min(header.points_stop - position, 64 + 16 * count)), codec)


def _count_last(codec: Codec, chunk: bytes, expected: int, most: int) -> int:
    """The points in the last of equal-sized chunks, which the chunk table leaves to the header."""
    if len(chunk) < codec.record_size + 4:
        return 0
    if codec.layered:
        return struct.unpack_from("<I", chunk, codec.record_size)[0]
    # Formats 0 to 5 store no count, but the true one makes the decoder use the chunk's last byte.
    plausible = 0 < expected <= most and codec.decodes(chunk, expected)
    if plausible and not codec.decodes(chunk[:-1], expected):
        return expected
    limit = 1
    while limit < most and codec.decodes(chunk, limit):
        limit = min(2 * limit, most)
    decodable = bisect_left(range(1, limit + 1), True, key=lambda points: not codec.decodes(chunk, points))
    if decodable < expected <= most:
        return decodable
    # The last bytes may decode to a few points too many. Only true points encode to the same bytes again.
    records = codec.decode(chunk, [(decodable, len(chunk))])
    for points in range(decodable, max(decodable - _COUNTS_TO_TRY, 0), -1):
        if codec.encodes_to(records[:points], chunk):
            return points
    if plausible:
        return expected
    raise damaged("its header miscounts its compressed points")
