"""Copying a source with new dimensions added to each point."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage.files import locate, remove
from tile_segment.storage.scans.las import extra_bytes
from tile_segment.storage.scans.las.colour import RGB, format_with_rgb, paint
from tile_segment.storage.scans.las.extra_bytes import Dimension
from tile_segment.storage.scans.las.files import read_at, reading, writing
from tile_segment.storage.scans.las.header import EXTRA_BYTES, HEADER_SIZES, LASZIP, RECORD_SIZES, Header, Record
from tile_segment.storage.scans.las.journal import Journal
from tile_segment.storage.scans.las.output import Output, wants_laz
from tile_segment.storage.scans.las.reader import byte_columns
from tile_segment.storage.scans.las.source import Source, layout_of

Span = tuple[int, int]
Batch = tuple[np.ndarray, Mapping[str, np.ndarray]]  # records, and the values of each new dimension

_BLOCK_BYTES = 4 << 20
_BEST_COMPRESSION = 12


def least_size(source: Source, target_url: str, dimensions: Mapping[str, np.dtype], colour: bool = False) -> int:
    """Bytes of the output: close for LAS, and a low guess for LAZ. Raises whatever `write_labelled` would."""
    output, header = _plan(source, target_url, dimensions, colour)[0], layout_of(source).header
    plain, tail = source.points * int(output.fields["record_size"]), header.file_size - header.points_stop
    if not output.compressed:
        return plain + tail
    return header.file_size if source.compressed else plain // _BEST_COMPRESSION + tail


def write_labelled(
    source: Source,
    target_url: str,
    dimensions: Mapping[str, np.dtype],
    batches: Callable[[int], Iterable[Batch]],
    journal: Journal | None = None,
    colour: bool = False,
) -> None:
    """Streams batches to a LAS or LAZ file, with the source's metadata.

    `batches(n)` leaves out the first n, which the `journal` knows to be written.
    The header's counts and bounds follow the batches, so they may hold only some of the source's points.
    With `colour`, the batches' values hold RGB too, which replaces the points' colours.
    """
    output, spans, added = _plan(source, target_url, dimensions, colour)
    size = int(output.fields["record_size"])
    header = layout_of(source).header
    if journal:
        output.written = journal.read()
        if not output.written.batches:
            remove(journal.url)
    # A task that runs twice at once writes the same bytes to the same places, so neither may empty the file.
    with (
        writing(target_url, keep=journal is not None) as target,
        journal.keeping(target) if journal else nullcontext(lambda _: None) as note,
    ):
        output.begin(target)
        for records, values in batches(output.written.batches):
            painted = paint(records, header.format, values[RGB]) if colour else records
            output.append(target, extend(painted, values, spans, added, size))
            note(output.written)
        output.end_points(target)
        evlrs = [record for record in header.evlrs if _survives(record)]
        end = target.tell()
        output.fields["evlr_count"] = len(evlrs)
        output.fields["evlr_start"] = _moved(header, evlrs[0].start, end) if evlrs else 0
        output.fields["waveform_start"] = _moved(header, header.waveform_start, end) if header.waveform_start else 0
        for block in _read_tail(source, header):
            target.write(block)
        output.write_header(target)


def extend(
    records: np.ndarray, values: Mapping[str, np.ndarray], spans: list[Span], added: list[Dimension], size: int
) -> Iterator[np.ndarray]:
    """Blocks of new records: the `spans` of each old one, then the added dimensions."""
    if any(len(values[dimension.name]) != len(records) for dimension in added):
        raise ValueError("Each new dimension needs one value per point.")
    step = _BLOCK_BYTES // size
    for first in range(0, len(records), step):
        old = records[first : first + step]
        new = np.empty((len(old), size), np.uint8)
        at = 0
        for start, stop in spans:
            byte_columns(new, at, at + stop - start)[:] = byte_columns(old, start, stop)
            at += stop - start
        for dimension in added:
            column = byte_columns(new, dimension.start, dimension.stop).view(dimension.dtype)
            column[:] = values[dimension.name][first : first + step]
        yield new


def _plan(
    source: Source, url: str, types: Mapping[str, np.dtype], colour: bool
) -> tuple[Output, list[Span], list[Dimension]]:
    compressed = wants_laz(url)
    if _same_file(source.url, url):
        raise TileSegmentError(f"{source.name} is the input, and would be destroyed. Choose another output.")
    header = layout_of(source).header
    point_format = format_with_rgb(header.format) if colour else header.format
    growth = RECORD_SIZES[point_format] - RECORD_SIZES[header.format]
    with reading(source.url) as file:
        kept = extra_bytes.make_way(extra_bytes.find_dimensions(file, header), list(types))
        spans = [(0, RECORD_SIZES[point_format])]
        for start, stop in ((dimension.start + growth, dimension.stop + growth) for dimension in kept):
            spans.append((spans.pop()[0] if spans[-1][1] == start else start, stop))
        size = sum(stop - start for start, stop in spans)
        added = extra_bytes.describe(types, size, extra_bytes.OUR_DESCRIPTION)
        output = _copy_metadata(file, header, extra_bytes.pack_dimensions(kept + added), compressed)
    output.fields["format"], output.fields["record_size"] = point_format, added[-1].stop if added else size
    return output, spans, added


def _same_file(first: str, second: str) -> bool:
    (system, path), (other_system, other_path) = locate(first), locate(second)
    if system.protocol != other_system.protocol:
        return False
    on_disk = "file" in system.protocol and os.path.exists(path) and os.path.exists(other_path)
    return os.path.samefile(path, other_path) if on_disk else path == other_path


def _survives(record: Record) -> bool:
    """Other records describe the old records' layout or, as COPC's do, point into the old file."""
    return record.key not in (EXTRA_BYTES, LASZIP) and record.key[0] != b"copc"


def _copy_metadata(file: BinaryIO, header: Header, new_vlrs: list[bytes], compressed: bool) -> Output:
    raw = read_at(file, 0, header.points_start)
    header_size = int(header.fields["header_size"])
    return Output(
        header.fields.copy(),
        [raw[record.start : record.stop] for record in header.vlrs if _survives(record)] + new_vlrs,
        compressed,
        after_header=raw[HEADER_SIZES[header.fields["minor"]] : header_size],
        after_vlrs=raw[header.vlrs[-1].stop if header.vlrs else header_size :],
    )


def _tail_spans(header: Header) -> list[Span]:
    """What follows the points and survives: EVLRs and waveform packets."""
    dropped = [edge for record in header.evlrs if not _survives(record) for edge in (record.start, record.stop)]
    edges = [header.points_stop, *dropped, header.file_size]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _moved(header: Header, position: int, tail_start: int) -> int:
    return tail_start + sum(min(stop, position) - start for start, stop in _tail_spans(header) if start < position)


def _read_tail(source: Source, header: Header) -> Iterator[bytes]:
    with reading(source.url) as file:
        for start, stop in _tail_spans(header):
            for at in range(start, stop, _BLOCK_BYTES):
                yield read_at(file, at, min(_BLOCK_BYTES, stop - at))
