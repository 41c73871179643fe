"""A scene: one or more scan files, or an array, read in ranges of points."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from glob import has_magic

import numpy as np

from tile_segment.errors import TileSegmentError
from tile_segment.storage import files
from tile_segment.storage.scans import las
from tile_segment.storage.scans.arrays import ArraySource, array_sources
from tile_segment.storage.scans.foreign.formats import is_foreign

RANGE_POINTS = 1 << 21
FEW_RANGES = 4  # a scene with fewer has them half as long, so that reading, labelling and writing overlap
EXTENSIONS = (".las", ".laz")


class UnusableSceneError(TileSegmentError):
    """The points, as they are chosen, cannot be labelled. What a run has stored of them is of no use."""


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
    classes: Sequence[int] | None = None  # the only ones to label
    bounds: Sequence[float] | None = None  # the only place to label and write, in the files' coordinates

    @property
    def points(self) -> int:
        return sum(source.points for source in self.sources)

    def read_coordinates(self, part: PointRange) -> tuple[np.ndarray, np.ndarray]:
        """The stored integers, (n, 3) int32, and which points are to be labelled."""
        source = self.sources[part.source]
        if isinstance(source, ArraySource):
            return source.read_coordinates(part.start, part.stop)
        xyz, usable = las.read_coordinates(source, part.start, part.stop, self.classes)
        return xyz, usable & self.in_bounds(part, xyz) if self.bounds else usable

    def in_bounds(self, part: PointRange, integers: np.ndarray) -> np.ndarray:
        """The box includes its faces."""
        source, inside = self.sources[part.source], np.ones(len(integers), bool)
        for axis, ends in enumerate(np.reshape(self.bounds or (), (2, -1)).T):
            low, high = (ends - source.offset[axis]) / source.scale[axis]
            inside &= (integers[:, axis] >= low - 1e-3) & (integers[:, axis] <= high + 1e-3)
        return inside


def array_scene(xyz: np.ndarray) -> Scene:
    sources = array_sources(xyz)
    ranges = [
        PointRange(number, start, min(start + RANGE_POINTS, source.points))
        for number, source in enumerate(sources)
        for start in range(0, source.points, RANGE_POINTS)
    ]
    return Scene(sources, ranges)


def find_inputs(inputs: Sequence[str]) -> list[str]:
    """The files that these names, folders and globs stand for."""
    if not inputs:
        raise TileSegmentError("No input was given. Name a LAS or LAZ file, or a folder of them.")
    return list(dict.fromkeys(url for name in inputs for url in _expand(name)))


def open_sources(inputs: Sequence[str], units: str | None) -> list[las.Source]:
    """Those of the inputs that are LAS or LAZ files."""
    sources = [las.open_source(url, units) for url in find_inputs(inputs) if not is_foreign(url)]
    check_one_crs(sources)
    return sources


def check_one_crs(sources: Sequence[las.Source]) -> None:
    for other in sources[1:]:
        if not _same_crs(first := sources[0], other):
            raise TileSegmentError(
                f"{first.name} is in {_describe(first)} but {other.name} is in {_describe(other)}. "
                "Reproject them to one coordinate system, or run them apart."
            )


def file_scene(sources: Sequence[las.Source], classes: Sequence[int] | None, bounds: Sequence[float] | None) -> Scene:
    is_small = sum(source.points for source in sources) < FEW_RANGES * RANGE_POINTS
    ranges = [
        PointRange(number, start, stop)
        for number, source in enumerate(sources)
        for start, stop in las.point_ranges(source, RANGE_POINTS // 2 if is_small else RANGE_POINTS)
    ]
    return Scene(sources, ranges, classes, bounds)


def _expand(name: str) -> list[str]:
    url = files.absolute(name)
    if files.is_folder(url):
        found = [f"{url}/{child}" for child in files.names_in(url)]
    elif has_magic(name) and not files.exists(url):
        fs, path = files.locate(url)
        found = [match if files.is_local(url) else fs.unstrip_protocol(match) for match in fs.glob(path)]
    else:
        return [url]
    visible = sorted(url for url in found if not os.path.basename(url).startswith("."))
    readable = [url for url in visible if url.lower().endswith(EXTENSIONS) or is_foreign(url)]
    earlier_outputs = {f"{os.path.splitext(url)[0]}.segmented" for url in readable}
    inputs = [url for url in readable if os.path.splitext(url)[0] not in earlier_outputs]
    scans = [url for url in inputs if not is_foreign(url)] or inputs
    if not scans:
        raise TileSegmentError(f"There is no LAS or LAZ file in {name}, nor one in another format. Check the path.")
    return scans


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
