"""The public header block and the variable-length records (VLRs and EVLRs) around the points."""

import struct
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from tile_segment.storage.scans.las.files import COPY_AGAIN, FileFault, damaged, read_at

MAX_POINTS = 10**12
MAX_HEADER_BYTES = 65_000
MAX_METADATA_BYTES = 64 << 20
MAX_EVLRS = 65_535

RECORD_SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)  # by point format, without extra bytes
HEADER_SIZES = (227, 227, 227, 235, 375)  # by minor version
FIRST_EXTENDED_FORMAT = 6
COMPRESSED_BIT = 0x80
WKT_BIT = 0x10
EXTERNAL_WAVEFORMS_BIT = 0x04

FIELDS = np.dtype(
    [
        ("signature", "S4"),
        ("source_id", "<u2"),
        ("encoding", "<u2"),
        ("guid", "V16"),
        ("major", "u1"),
        ("minor", "u1"),
        ("system", "S32"),
        ("software", "S32"),
        ("date", "<u2", 2),
        ("header_size", "<u2"),
        ("points_start", "<u4"),
        ("vlr_count", "<u4"),
        ("format", "u1"),
        ("record_size", "<u2"),
        ("legacy_points", "<u4"),
        ("legacy_returns", "<u4", 5),
        ("scale", "<f8", 3),
        ("offset", "<f8", 3),
        ("bounds", "<f8", (3, 2)),  # the maximum comes first
        ("waveform_start", "<u8"),
        ("evlr_start", "<u8"),
        ("evlr_count", "<u4"),
        ("points", "<u8"),
        ("returns", "<u8", 15),
    ]
)
VLR = struct.Struct("<H16sHH32s")
EVLR = struct.Struct("<H16sHQ32s")

Key = tuple[bytes, int]  # user id and record id
EXTRA_BYTES = (b"LASF_Spec", 4)
LASZIP = (b"laszip encoded", 22204)
_WAVEFORM_ID = 65535


@dataclass(frozen=True)
class Record:
    """A VLR or EVLR, as the byte range [start, stop) of its file. Its payload begins at `body`."""

    key: Key
    start: int
    body: int
    stop: int


@dataclass(frozen=True)
class Header:
    fields: Any  # one FIELDS value, zero where the file's version lacks the field
    vlrs: tuple[Record, ...]
    evlrs: tuple[Record, ...]
    waveform_start: int  # 0 unless the file holds waveform packets
    file_size: int

    @property
    def format(self) -> int:
        return int(self.fields["format"]) & 0x3F

    @property
    def compressed(self) -> bool:
        return bool(self.fields["format"] & COMPRESSED_BIT)

    @property
    def record_size(self) -> int:
        return int(self.fields["record_size"])

    @property
    def points_start(self) -> int:
        return int(self.fields["points_start"])

    @property
    def points_stop(self) -> int:
        return min(self.evlrs[0].start if self.evlrs else self.file_size, self.waveform_start or self.file_size)

    @property
    def declared_points(self) -> int:
        return int(self.fields["points"] or self.fields["legacy_points"])

    def payloads(self, file: BinaryIO, key: Key) -> list[bytes]:
        records = [record for record in self.vlrs + self.evlrs if record.key == key]
        if sum(record.stop - record.body for record in records) > MAX_METADATA_BYTES:
            raise damaged(f"its {key[0].decode()} records exceed the limit of {MAX_METADATA_BYTES >> 20} MiB")
        return [read_at(file, record.body, record.stop - record.body) for record in records]

    def truncated(self, found: int) -> FileFault:
        return FileFault(
            f"ends after {found:,} of the {self.declared_points:,} points that its header declares. {COPY_AGAIN}"
        )


def pack_vlr(key: Key, description: bytes, payload: bytes) -> bytes:
    return VLR.pack(0, *key, len(payload), description) + payload


def new_fields(point_format: int, record_size: int) -> Any:
    """The header of a LAS 1.4 file with no points and no VLRs."""
    fields = np.zeros((), FIELDS)
    fields["signature"], fields["major"], fields["minor"] = b"LASF", 1, 4
    fields["header_size"] = fields["points_start"] = FIELDS.itemsize
    fields["format"], fields["record_size"], fields["scale"] = point_format, record_size, 1
    return fields


def read_header(file: BinaryIO) -> Header:
    size = file.seek(0, 2)
    fields = _read_fields(file, size)
    first = int(fields["points_start"])
    # Writers overstate the number of VLRs; those that fit before the points are the real ones.
    vlrs = _read_records(file, VLR, int(fields["header_size"]), first, int(fields["vlr_count"]))
    evlr_start = int(fields["evlr_start"])
    evlrs = _read_records(file, EVLR, evlr_start, size, int(fields["evlr_count"])) if evlr_start >= first else ()
    # Converters leave the waveform pointer behind when they drop the packets.
    waveform = int(fields["waveform_start"])
    if not first <= waveform <= size - EVLR.size or EVLR.unpack(read_at(file, waveform, EVLR.size))[2] != _WAVEFORM_ID:
        waveform = 0
    if waveform and not evlrs:  # LAS 1.3 has this one EVLR and no count
        evlrs = _read_records(file, EVLR, waveform, size, 1)
    header = Header(fields, vlrs, evlrs, waveform, size)
    _check_points(header)
    return header


def check_complete(header: Header) -> None:
    fields = header.fields
    if fields["evlr_start"] >= header.points_start and len(header.evlrs) < fields["evlr_count"]:
        found, declared = len(header.evlrs), int(fields["evlr_count"])
        raise FileFault(f"ends after {found:,} of the {declared:,} EVLRs that its header declares. {COPY_AGAIN}")


def _read_fields(file: BinaryIO, size: int) -> Any:
    raw = read_at(file, 0, min(size, FIELDS.itemsize))
    if not raw.startswith(b"LASF"):
        raise FileFault(f"is {'not a LAS or LAZ file' if raw else 'empty'}. Export the scan as LAS or LAZ.")
    if size < HEADER_SIZES[0]:
        raise FileFault(f"ends inside its header. {COPY_AGAIN}")
    major, minor = raw[24:26]
    if major != 1 or minor >= len(HEADER_SIZES):
        raise FileFault(f"is LAS {major}.{minor}, which is not supported. Export it as LAS 1.0 to 1.4.")
    # Some writers raise the version and keep the old, shorter header.
    known = min(HEADER_SIZES[minor], max(int.from_bytes(raw[94:96], "little"), HEADER_SIZES[0]))
    fields = np.frombuffer(raw[:known].ljust(FIELDS.itemsize, b"\0"), FIELDS).reshape(())
    start = int(fields["points_start"])
    if not known <= fields["header_size"] <= min(start, MAX_HEADER_BYTES):
        raise damaged(f"its header claims {int(fields['header_size']):,} bytes, with points from byte {start:,}")
    if start > MAX_METADATA_BYTES:
        raise damaged(f"it claims {start:,} bytes of VLRs, over the limit of {MAX_METADATA_BYTES >> 20} MiB")
    if start > size:
        raise FileFault(f"ends before its first point. {COPY_AGAIN}")
    if fields["evlr_start"] >= start and fields["evlr_count"] > MAX_EVLRS:
        raise damaged(f"it claims {int(fields['evlr_count']):,} EVLRs, over the limit of {MAX_EVLRS:,}")
    return fields


def _read_records(file: BinaryIO, form: struct.Struct, start: int, limit: int, count: int) -> tuple[Record, ...]:
    records: list[Record] = []
    while len(records) < count and start + form.size <= limit:
        _, user, number, length, _ = form.unpack(read_at(file, start, form.size))
        body = start + form.size
        if body + length > limit:
            break
        records.append(Record((user.partition(b"\0")[0], number), start, body, body + length))
        start = body + length
    return tuple(records)


def _check_points(header: Header) -> None:
    scale, offset = header.fields["scale"], header.fields["offset"]
    if header.format >= len(RECORD_SIZES):
        raise FileFault(f"has point format {header.format}, which is not supported. Export it in format 0 to 10.")
    if header.record_size < RECORD_SIZES[header.format]:
        raise damaged(f"{header.record_size} bytes cannot hold a point of format {header.format}")
    if header.declared_points > MAX_POINTS:
        raise damaged(f"it claims {header.declared_points:,} points, over the limit of {MAX_POINTS:,}")
    if not all((scale >= 1e-20) & (scale <= 1e6) & (np.abs(offset) <= 1e12)):
        raise damaged(f"its scale {scale.tolist()} or its offset {offset.tolist()} is impossible")
