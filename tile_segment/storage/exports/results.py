"""A finished run's outputs, opened again: the labelled scans and their table, in one local frame in metres."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tile_segment import primitives
from tile_segment.errors import TileSegmentError
from tile_segment.storage import files
from tile_segment.storage.exports.instances import length_unit, upgraded
from tile_segment.storage.scans import las
from tile_segment.storage.scans.foreign.formats import extension_of, is_foreign
from tile_segment.storage.scans.las.crs import UNITS
from tile_segment.storage.scans.las.extra_bytes import Dimension
from tile_segment.storage.scans.las.files import name_of, reading
from tile_segment.storage.scans.las.in_memory import extra_dimensions
from tile_segment.storage.scans.scene import EXTENSIONS, PointRange, Scene, check_one_crs

_FOLDER_TABLE = "instances.parquet"
_UNIT_KEYS = (b"metres_per_length_unit", b"metres_per_height_unit")
_RANGE_POINTS = 1 << 19
_SEGMENT_AGAIN = "Segment the scan again, with --overwrite."


@dataclass(frozen=True)
class StoredResult:
    """Local coordinates are metres from `origin`, along the files' axes. Row i of the table is instance i + 1."""

    sources: Sequence[las.Source]
    labels: Sequence[dict[str, Dimension]]  # the extra dimensions of each source
    table_url: str
    table: pa.Table  # in the files' coordinates and units

    def metadata(self, key: str) -> float:
        """`noise_metres`, `spacing_metres`, `voxel_metres` or `metres_per_length_unit`."""
        return float(self.table.schema.metadata[key.encode()])

    def column(self, name: str) -> np.ndarray:
        """NaN where it does not apply."""
        return self.table[name].to_numpy()

    def lengths(self, name: str) -> np.ndarray:
        """A column in metres."""
        return self.column(name) * self.metadata("metres_per_length_unit")

    def vectors(self, pattern: str) -> np.ndarray:
        """Three columns as (k, 3), such as "{}", "d{}" or "min_{}"."""
        return np.column_stack([self.column(pattern.format(axis)) for axis in "xyz"])

    @cached_property
    def primitive(self) -> np.ndarray:
        return pc.index_in(self.table["primitive"], pa.array(primitives.NAMES)).to_numpy().astype(np.uint8)

    @cached_property
    def ranges(self) -> list[PointRange]:
        spans = [las.point_ranges(source, _RANGE_POINTS) for source in self.sources]
        return [PointRange(number, *span) for number, each in enumerate(spans) for span in each]

    @cached_property
    def origin(self) -> np.ndarray:
        """In the files' coordinates: amid the instances, or at the first point if there are none."""
        if len(self.table):
            return (self.vectors("min_{}").min(axis=0) + self.vectors("max_{}").max(axis=0)) / 2
        source = max(self.sources, key=lambda source: source.points)
        first = las.coordinates(las.read_records(source, 0, min(source.points, 1))).sum(axis=0)
        return first * np.array(source.scale) + source.offset

    @cached_property
    def metres_per_unit(self) -> np.ndarray:
        """Along each axis. Degrees are measured amid the scene, as the run measured them."""
        return self.sources[0].metres_per_unit(self.origin[1])

    @cached_property
    def boxes(self) -> np.ndarray:
        """(k, 2, 3): the least and the greatest local coordinates of each instance."""
        return self.to_local(np.stack([self.vectors("min_{}"), self.vectors("max_{}")], axis=1))

    def to_local(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - self.origin) * self.metres_per_unit

    def to_file(self, xyz: np.ndarray) -> np.ndarray:
        return xyz / self.metres_per_unit + self.origin

    def read(self, part: PointRange) -> tuple[np.ndarray, np.ndarray]:
        """The local coordinates (n, 3) and the instances (n,) of one of the `ranges`, checked against the table."""
        source, labels = self.sources[part.source], self.labels[part.source]
        records = las.read_records(source, part.start, part.stop)
        xyz = las.coordinates(records) * (source.scale * self.metres_per_unit) + self.to_local(np.array(source.offset))
        instance, primitive = (labels[name].values(records) for name in ("instance", "primitive"))
        if not self._describes(xyz, instance, primitive):
            raise TileSegmentError(f"{name_of(self.table_url)} is not the table of {source.name}. {_SEGMENT_AGAIN}")
        return xyz, instance

    def _describes(self, xyz: np.ndarray, instance: np.ndarray, primitive: np.ndarray) -> bool:
        if instance.max(initial=0) > len(self.table):
            return False
        probes = np.flatnonzero(instance)[::16]
        rows, slack = instance[probes] - 1, 4 * self.metadata("voxel_metres")
        inside = ((xyz[probes] >= self.boxes[rows, 0] - slack) & (xyz[probes] <= self.boxes[rows, 1] + slack)).all(1)
        return bool((self.primitive[rows] == primitive[probes]).all() and inside.sum() >= 0.9 * len(probes))


def open_result(name: str) -> StoredResult:
    """`name` is a labelled scan, its table, or the output folder of a scene of several files."""
    scans, table_url = _find(files.absolute(name))
    table = _read_table(table_url)
    sources = [_open_scan(url, *(float(table.schema.metadata[key]) for key in _UNIT_KEYS)) for url in scans]
    labelled = {source: labels for source in sources if (labels := _labels_of(source))}
    if not labelled:
        raise TileSegmentError(f"{name} has no labels from tile-segment. Name an output of `tile-segment SCAN`.")
    check_one_crs([*labelled])
    return StoredResult([*labelled], [*labelled.values()], table_url, table)


def _find(url: str) -> tuple[list[str], str]:
    """The scans and the table."""
    if not files.exists(url):
        raise TileSegmentError(f"{url} does not exist. Check the path.")
    folder, stem = url.rpartition("/")[0], os.path.splitext(url)[0]
    if files.is_folder(url):
        return _find_scans(url, None), _find_table(url, [f"{url}/{_FOLDER_TABLE}"])
    if extension_of(url) == ".parquet":
        return _find_scans(folder, None if name_of(url) == _FOLDER_TABLE else name_of(stem)), url
    table = _find_table(url, [f"{stem}.parquet", f"{folder}/{_FOLDER_TABLE}"])
    return _only_scans([url], url), table


def _find_table(url: str, candidates: list[str]) -> str:
    for candidate in filter(files.exists, candidates):
        return candidate
    raise TileSegmentError(
        f"{url} is not a result, as {candidates[0]} is missing. "
        "Name the labelled scan or the folder that `tile-segment SCAN` wrote, and keep its table with it."
    )


def _find_scans(folder: str, stem: str | None) -> list[str]:
    """All in the folder, or the one with this stem."""
    names = sorted(name for name in files.names_in(folder or "/") if not name.startswith("."))
    urls = [f"{folder}/{name}" for name in names if stem in (None, os.path.splitext(name)[0])]
    return _only_scans(urls, f"{folder}/{stem or ''}")[: 1 if stem else None]


def _only_scans(urls: list[str], place: str) -> list[str]:
    if scans := [url for url in urls if extension_of(url) in EXTENSIONS]:
        return scans
    if meshes := [url for url in urls if is_foreign(url)]:
        raise TileSegmentError(
            f"{name_of(meshes[0])} is not a labelled LAS or LAZ scan. A labelled mesh opens as it is in MeshLab or "
            "CloudCompare; to use it here, sample it to points and segment those."
        )
    raise TileSegmentError(f"There is no labelled LAS or LAZ scan at {place}. Keep the scan and its table together.")


def _read_table(url: str) -> pa.Table:
    try:
        with reading(url) as file:
            table = upgraded(pq.ParquetFile(pa.BufferReader(file.read())).read())
    except (OSError, pa.ArrowException):
        raise TileSegmentError(f"{url} is damaged. {_SEGMENT_AGAIN}") from None
    if table is None or _UNIT_KEYS[1] not in table.schema.metadata:
        raise TileSegmentError(f"{url} is not an instance table of this version of tile-segment. {_SEGMENT_AGAIN}")
    whole = {"instance", "primitive", "points", "x", "dx", "radius", "min_x", "max_z"} <= {*table.column_names}
    if not whole or not np.array_equal(table["instance"].to_numpy(), np.arange(1, len(table) + 1)):
        raise TileSegmentError(f"{url} has been edited since it was written. {_SEGMENT_AGAIN}")
    return table


def _open_scan(url: str, unit: float, height_unit: float) -> las.Source:
    """In the unit of the run, which --units may have chosen against the file's word."""
    given = next((name for name, metres in UNITS.items() if math.isclose(metres, unit, rel_tol=1e-9)), None)
    try:
        source = las.open_source(url)
    except TileSegmentError:  # as for a file that wrongly claims to be in degrees; any other fault comes again
        return las.open_source(url, given)
    same = np.allclose([length_unit(Scene([source], [])), source.unit_sizes[1]], [unit, height_unit], rtol=1e-9)
    return source if same else las.open_source(url, given)


def _labels_of(source: las.Source) -> dict[str, Dimension]:
    found = extra_dimensions(source)
    return found if "instance" in found and "primitive" in found else {}
