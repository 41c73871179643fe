"""The small description of a file that travels with each task."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage.files import version_of
from tile_segment.storage.scans.las.crs import metres_per_degree, metres_per_mercator_metre
from tile_segment.storage.scans.las.files import FileFault, read_at, reading
from tile_segment.storage.scans.las.header import Header
from tile_segment.storage.scans.las.layout import FileLayout, read_layout


@dataclass(frozen=True)
class Source:
    """A checked LAS or LAZ file. A point lies at `raw * scale + offset`, in file units."""

    url: str
    name: str
    points: int
    record_size: int
    compressed: bool
    scale: tuple[float, float, float]
    offset: tuple[float, float, float]
    crs: str | None  # WKT
    crs_name: str
    units_note: str
    geographic: bool
    web_mercator: bool
    external_waveforms: bool
    unit_sizes: tuple[float, float]  # horizontal and vertical, in metres; degrees ignore the first
    identity: str

    def metres_per_unit(self, y: float) -> np.ndarray:
        """Metres in one file unit along each axis, at northing or latitude `y`."""
        horizontal, vertical = self.unit_sizes
        if self.web_mercator:
            return np.array([*np.multiply(metres_per_mercator_metre(y * horizontal), horizontal), vertical])
        if not self.geographic:
            return np.array([horizontal, horizontal, vertical])
        if abs(y) > 90:
            raise TileSegmentError(
                f"{self.name} says that it is in degrees, but has points at latitude {y:g}. Give its unit with --units."
            )
        return np.array([*metres_per_degree(y), vertical])


def identify(url: str, file: BinaryIO, header: Header) -> str:
    digest = hashlib.sha256(read_at(file, 0, header.points_start)).hexdigest()[:16]
    return f"{version_of(url)}-{digest}"


@lru_cache(maxsize=64)
def layout_of(source: Source) -> FileLayout:
    """Each process reads a file's chunk table once, which keeps it out of the tasks."""
    with reading(source.url) as file:
        layout = read_layout(file)
        if (layout.points, layout.header.record_size) != (source.points, source.record_size):
            raise FileFault("changed while it was being read. Run the command again.")
        return layout
