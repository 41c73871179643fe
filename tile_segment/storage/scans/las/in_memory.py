"""Whole files to and from arrays, for simulated scenes and their truth."""

from collections.abc import Mapping, Sequence

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage.scans.las import extra_bytes
from tile_segment.storage.scans.las.files import naming, reading
from tile_segment.storage.scans.las.fresh import Block, write_blocks
from tile_segment.storage.scans.las.reader import coordinates, read_records
from tile_segment.storage.scans.las.source import Source, layout_of
from tile_segment.storage.scans.las.validation import open_source


def write_points(url: str, xyz: np.ndarray, extra: Mapping[str, np.ndarray]) -> None:
    """A new LAS 1.4 file of points (n, 3) in metres, with one extra dimension per array."""
    with naming(url):
        write_blocks(url, lambda: [Block(xyz, extra, {})])


def extra_dimensions(source: Source) -> dict[str, extra_bytes.Dimension]:
    with reading(source.url) as file:
        return {each.name: each for each in extra_bytes.find_dimensions(file, layout_of(source).header)}


def dimension_names(url: str) -> list[str]:
    """Of a file's extra dimensions."""
    return list(extra_dimensions(open_source(url)))


def read_dimensions(url: str, names: Sequence[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every point (n, 3) in metres, and the named extra dimensions."""
    source = open_source(url)
    found = extra_dimensions(source)
    for name in names:
        if name not in found:
            others = ", ".join(map(repr, found)) or "none"
            raise TileSegmentError(f"{source.name} has no extra dimension {name!r} (it has {others}). Check the name.")
    records = read_records(source, 0, source.points)
    xyz = coordinates(records) * np.array(source.scale) + source.offset
    xyz *= source.metres_per_unit(float(np.median(xyz[:, 1])) if len(xyz) else 0.0)
    return xyz, {name: found[name].values(records) for name in names}
