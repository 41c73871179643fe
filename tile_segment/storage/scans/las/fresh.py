"""New LAS 1.4 files, from points that come from no LAS file."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tile_segment.storage.scans.las import extra_bytes
from tile_segment.storage.scans.las.crs import WKT
from tile_segment.storage.scans.las.files import writing
from tile_segment.storage.scans.las.header import RECORD_SIZES, WKT_BIT, new_fields, pack_vlr
from tile_segment.storage.scans.las.output import Output, wants_laz
from tile_segment.storage.scans.las.writer import extend
from tile_segment.tiling.frame import FARTHEST

_RECORD = np.dtype(
    [
        ("xyz", "<i4", 3),
        ("intensity", "<u2"),
        ("returns", "u1"),
        ("flags", "u1"),
        ("classification", "u1"),
        ("user_data", "u1"),
        ("scan_angle", "<i2"),
        ("point_source_id", "<u2"),
        ("gps_time", "<f8"),
        *((colour, "<u2") for colour in ("red", "green", "blue")),
    ]
)
_RESERVED = {*(_RECORD.names or ()), "x", "y", "z", "return_number", "number_of_returns", "withheld"}
_PLAIN_FORMAT, _COLOUR_FORMAT = 6, 7
_ONLY_RETURN, _WITHHELD = 0x11, 0x04


@dataclass(frozen=True)
class Block:
    xyz: np.ndarray  # (n, 3). A point that is not finite is withheld, and put in the middle of the others
    extra: Mapping[str, np.ndarray]  # become extra dimensions, which are 0 in blocks that lack them
    standard: Mapping[str, np.ndarray]  # fields of _RECORD

    @property
    def finite(self) -> np.ndarray:
        return (np.abs(self.xyz) < FARTHEST).all(axis=1)


def write_blocks(url: str, blocks: Callable[[], Iterable[Block]], crs: str | None = None) -> None:
    """Goes through the blocks twice: the scale depends on their extent."""
    low, high, point_format = np.full(3, np.inf), np.full(3, -np.inf), _PLAIN_FORMAT
    types: dict[str, np.dtype] = {}
    for block in blocks():
        xyz = block.xyz[block.finite]
        low, high = np.minimum(low, xyz.min(axis=0, initial=np.inf)), np.maximum(high, xyz.max(axis=0, initial=-np.inf))
        types |= {name: values.dtype for name, values in block.extra.items()}
        point_format = _COLOUR_FORMAT if block.standard.keys() & {"red", "green", "blue"} else point_format
    taken, size = {name.lower() for name in types}, RECORD_SIZES[point_format]
    names = {name: extra_bytes.free_name(name, taken) if name.lower() in _RESERVED else name for name in types}
    added = extra_bytes.describe({names[name]: kind for name, kind in types.items()}, size, b"")
    vlrs = extra_bytes.pack_dimensions(added) + ([pack_vlr(WKT, b"WKT", crs.encode() + b"\0")] if crs else [])
    fields = new_fields(point_format, added[-1].stop if added else size)
    fields["encoding"], fields["software"] = WKT_BIT, b"tile-segment"
    fields["scale"], fields["offset"] = _grid(*np.nan_to_num([low, high], posinf=0, neginf=0))
    output = Output(fields, vlrs, wants_laz(url))
    with writing(url) as file:
        output.begin(file)
        for block in blocks():
            extra = {names[name]: block.extra.get(name, np.zeros(len(block.xyz), np.uint8)) for name in types}
            output.append(file, extend(_records(block, fields), extra, [(0, size)], added, int(fields["record_size"])))
        output.end_points(file)
        output.write_header(file)


def _records(block: Block, fields: Any) -> np.ndarray:
    records, finite = np.zeros(len(block.xyz), _RECORD), block.finite
    records["xyz"] = np.rint(np.where(finite[:, None], block.xyz - fields["offset"], 0) / fields["scale"])
    records["returns"], records["flags"] = _ONLY_RETURN, ~finite * _WITHHELD
    for name, values in block.standard.items():
        records[name] = values
    return records.view(np.uint8).reshape(-1, _RECORD.itemsize)


def _grid(low: np.ndarray, high: np.ndarray) -> tuple[float, np.ndarray]:
    """A decimal scale of at most a millionth of the extent and at most 0.1 mm, as far as 32 bits allow."""
    extent = max(float((high - low).max()), 1e-3)
    exponent = max(min(math.floor(math.log10(extent)) - 6, -4), math.ceil(math.log10(extent / 4e9)))
    return 10.0**exponent, np.round((low + high) / 2, -exponent - 3)
