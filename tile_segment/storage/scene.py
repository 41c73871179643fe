"""A scene: one or more scan files, or an array, read in ranges of points."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from glob import has_magic

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage import files, las

RANGE_POINTS = 1 << 21
EXTENSIONS = (".las", ".laz")
FARTHEST = 1e9  # metres; larger coordinates in an array are a scanner's mark for "no return"


class ArraySource:
    """Points in memory, in metres, read like a file: as 32-bit integers with a scale and an offset."""

    name = identity = "points"
    crs = None
    units_note = "metres"
    geographic = False

    def __init__(self, xyz: np.ndarray) -> None:
        self.xyz, self.points = xyz, len(xyz)
        self.usable = (np.abs(xyz) < FARTHEST).all(axis=1)
        low, high = np.zeros(3), np.zeros(3)
        if self.usable.any():
            low = xyz.min(axis=0, where=self.usable[:, None], initial=np.inf)
            high = xyz.max(axis=0, where=self.usable[:, None], initial=-np.inf)
        digits = math.ceil(math.log10(max((high - low).max(), 1e-9)))
        # A micrometre where that fits and is fine enough, so that rounding errors of map coordinates vanish.
        self.scale, self.offset = np.full(3, 10.0 ** max(digits - 9, min(digits - 6, -6))), low

    def metres_per_unit(self, y: float) -> np.ndarray:
        return np.ones(3)

    def read_coordinates(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        usable = self.usable[start:stop]
        shifted = np.where(usable[:, None], self.xyz[start:stop] - self.offset, 0)
        return np.rint(shifted / self.scale).astype(np.int32), usable


@dataclass(frozen=True)
class PointRange:
    """Consecutive points of the source with this number."""

    source: int
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Scene:
    sources: Sequence[las.Source] | Sequence[ArraySource]
    ranges: Sequence[PointRange]

    @property
    def points(self) -> int:
        return sum(source.points for source in self.sources)

    def read_coordinates(self, part: PointRange) -> tuple[np.ndarray, np.ndarray]:
        """The stored integers, (n, 3) int32, and which points have a position at all."""
        source = self.sources[part.source]
        if isinstance(source, ArraySource):
            return source.read_coordinates(part.start, part.stop)
        return las.read_coordinates(source, part.start, part.stop)


def array_scene(xyz: np.ndarray) -> Scene:
    starts = range(0, len(xyz), RANGE_POINTS)
    return Scene([ArraySource(xyz)], [PointRange(0, start, min(start + RANGE_POINTS, len(xyz))) for start in starts])


def open_sources(inputs: Sequence[str], units: str | None) -> list[las.Source]:
    """The files that these names, folders and globs stand for. They must share their coordinate system."""
    urls = dict.fromkeys(url for name in inputs for url in _expand(name))
    if not urls:
        raise TileSegmentError("No input was given. Name a LAS or LAZ file, or a folder of them.")
    first, *others = sources = [las.open_source(url, units) for url in urls]
    for other in others:
        if not _same_crs(first, other):
            raise TileSegmentError(
                f"{first.name} is in {_describe(first)} but {other.name} is in {_describe(other)}. "
                "Reproject them to one coordinate system, or run them apart."
            )
    return sources


def file_scene(sources: Sequence[las.Source]) -> Scene:
    ranges = [
        PointRange(number, start, stop)
        for number, source in enumerate(sources)
        for start, stop in las.point_ranges(source, RANGE_POINTS)
    ]
    return Scene(sources, ranges)


def _expand(name: str) -> list[str]:
    url = files.absolute(name)
    if files.is_folder(url):
        found = [f"{url}/{child}" for child in files.names_in(url)]
    elif has_magic(name) and not files.exists(url):
        fs, path = files.locate(url)
        found = [match if files.is_local(url) else fs.unstrip_protocol(match) for match in fs.glob(path)]
    else:
        return [url]
    scans = sorted(url for url in found if url.lower().endswith(EXTENSIONS) and os.path.basename(url)[0] != ".")
    if not scans:
        raise TileSegmentError(f"There is no LAS or LAZ file in {name}. Check the path.")
    earlier_outputs = {".segmented".join(os.path.splitext(url)) for url in scans}
    return [url for url in scans if url not in earlier_outputs]


def _same_crs(one: las.Source, other: las.Source) -> bool:
    if not np.allclose(one.metres_per_unit(0.0), other.metres_per_unit(0.0), rtol=1e-9, atol=0):
        return False
    if one.crs == other.crs or one.crs is None or other.crs is None:
        return one.crs == other.crs
    import pyproj

    try:
        return pyproj.CRS(one.crs).equals(other.crs, ignore_axis_order=True)
    except pyproj.exceptions.CRSError:
        return False


def _describe(source: las.Source) -> str:
    return f"{source.crs_name if source.crs else 'no stated system'} ({source.units_note})"
