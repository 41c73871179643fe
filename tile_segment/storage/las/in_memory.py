"""Whole files to and from arrays, for simulated scenes and their truth."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage.las import extra_bytes
from tile_segment.storage.las.files import FileFault, naming, reading, writing
from tile_segment.storage.las.header import RECORD_SIZES, WKT_BIT, new_fields
from tile_segment.storage.las.output import Output, wants_laz
from tile_segment.storage.las.reader import coordinates, read_records
from tile_segment.storage.las.source import layout_of
from tile_segment.storage.las.validation import open_source
from tile_segment.storage.las.writer import extend

_FORMAT = 6
_ONLY_RETURN = 0x11


def write_points(url: str, xyz: np.ndarray, extra: Mapping[str, np.ndarray]) -> None:
    """A new LAS 1.4 file of points (n, 3) in metres, with one extra dimension per array."""
    size = RECORD_SIZES[_FORMAT]
    with naming(url):
        if not np.isfinite(xyz).all():
            raise FileFault("cannot hold coordinates that are not finite. Remove those points.")
        added = extra_bytes.describe({name: values.dtype for name, values in extra.items()}, size, b"")
        vlrs = extra_bytes.pack_dimensions(added)
    record_size = added[-1].stop if added else size
    fields = new_fields(_FORMAT, record_size)
    fields["encoding"], fields["software"] = WKT_BIT, b"tile-segment"
    fields["scale"], fields["offset"] = _grid(xyz)
    records = np.zeros((len(xyz), size), np.uint8)
    records[:, :12] = np.rint((xyz - fields["offset"]) / fields["scale"]).astype("<i4", order="C").view(np.uint8)
    records[:, 14] = _ONLY_RETURN
    output = Output(fields, vlrs, wants_laz(url))
    with writing(url) as file:
        output.begin(file)
        output.append(file, extend(records, extra, [(0, size)], added, record_size))
        output.end_points(file)
        output.write_header(file)


def read_dimensions(url: str, names: Sequence[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every point (n, 3) in metres, and the named extra dimensions."""
    source = open_source(url)
    with reading(url) as file:
        found = {dimension.name: dimension for dimension in extra_bytes.find_dimensions(file, layout_of(source).header)}
    for name in names:
        if name not in found:
            others = ", ".join(map(repr, found)) or "none"
            raise TileSegmentError(f"{source.name} has no extra dimension {name!r} (it has {others}). Check the name.")
    records = read_records(source, 0, source.points)
    xyz = coordinates(records) * np.array(source.scale) + source.offset
    xyz *= source.metres_per_unit(float(np.median(xyz[:, 1])) if source.geographic and len(xyz) else 0.0)
    return xyz, {name: found[name].values(records) for name in names}


def _grid(xyz: np.ndarray) -> tuple[float, np.ndarray]:
    """A decimal scale of at most a millionth of the extent and at most 0.1 mm, as far as 32 bits allow."""
    low, high = (xyz.min(axis=0), xyz.max(axis=0)) if len(xyz) else (np.zeros(3), np.zeros(3))
    extent = max(float((high - low).max()), 1e-3)
    exponent = max(min(math.floor(math.log10(extent)) - 6, -4), math.ceil(math.log10(extent / 4e9)))
    return 10.0**exponent, np.round((low + high) / 2, -exponent - 3)
