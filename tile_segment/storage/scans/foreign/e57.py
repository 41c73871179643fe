"""E57 files, read in blocks, with each scan moved by its pose."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from pye57 import libe57
from scipy.spatial.transform import Rotation

from tile_segment.storage import files
from tile_segment.storage.scans import las
from tile_segment.storage.scans.foreign.formats import parsing
from tile_segment.storage.scans.las.crs import metric_wkt

BLOCK_POINTS = 1 << 20
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_SCALED = {"intensity": "intensity", "colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}  # to 16 bits
_NUMBERS = (libe57.FloatNode, libe57.IntegerNode, libe57.ScaledIntegerNode)


@contextmanager
def open_e57(url: str) -> Iterator[tuple[Callable[[], Iterator[las.Block]], str | None]]:
    """Yields a function that reads all scans from the start, and the CRS."""
    with tempfile.TemporaryDirectory() as folder:
        fs, path = files.locate(url)
        if not files.is_local(url):  # the library reads only from a disk
            fs.get_file(path, path := f"{folder}/scan.e57")
        with parsing(url):
            image = libe57.ImageFile(path, "r")
            root = image.root()
            crs = root["coordinateMetadata"].value() if root.isDefined("coordinateMetadata") else ""
        try:
            yield partial(_blocks, url, image), metric_wkt(crs)
        finally:
            image.close()


def _blocks(url: str, image: Any) -> Iterator[las.Block]:
    with parsing(url):
        scans = image.root()["data3D"]
        for number in range(len(scans)):
            for columns in _columns(image, scans[number]["points"]):
                yield _block(scans[number], number, columns)


def _columns(image: Any, points: Any) -> Iterator[dict[str, np.ndarray]]:
    prototype, size = libe57.StructureNode(points.prototype()), min(points.childCount(), BLOCK_POINTS)
    if not size:
        return
    names = [prototype.get(index).elementName() for index in range(prototype.childCount())]
    columns = {name: np.empty(size) for name in names if isinstance(prototype[name], _NUMBERS)}
    buffers = libe57.VectorSourceDestBuffer()
    for name, column in columns.items():
        buffers.append(libe57.SourceDestBuffer(image, name, column, size, True, True))
    reader, left = points.reader(buffers), points.childCount()
    try:
        while count := reader.read():
            left -= count
            yield {name: column[:count].copy() for name, column in columns.items()}
    finally:
        reader.close()
    if left > 0:
        raise ValueError(f"a scan ends after {points.childCount() - left:,} of its {points.childCount():,} points")


def _block(scan: Any, number: int, columns: dict[str, np.ndarray]) -> las.Block:
    if _CARTESIAN[0] in columns:
        xyz, invalid = np.column_stack([columns.pop(name) for name in _CARTESIAN]), "cartesianInvalidState"
    else:
        (reach, azimuth, elevation), invalid = map(columns.pop, _SPHERICAL), "sphericalInvalidState"
        flat = reach * np.cos(elevation)
        xyz = np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), reach * np.sin(elevation)])
    if scan.isDefined("pose/rotation"):
        xyz = Rotation.from_quat([_value(scan[f"pose/rotation/{part}"]) for part in "xyzw"]).apply(xyz)
    if scan.isDefined("pose/translation"):
        xyz += [_value(scan[f"pose/translation/{axis}"]) for axis in "xyz"]
    xyz[np.flatnonzero(columns.pop(invalid, 0))] = np.nan
    standard = {"point_source_id": np.full(len(xyz), (number + 1) & 0xFFFF)}
    for name in _SCALED.keys() & columns.keys():
        low, high = _limits(scan, name)
        values = columns[name] if name == "intensity" else columns.pop(name)
        standard[_SCALED[name]] = np.rint(np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1) * 0xFFFF)
    return las.Block(xyz, columns, standard)


def _limits(scan: Any, name: str) -> tuple[float, float]:
    path = f"{'intensity' if name == 'intensity' else 'color'}Limits/{name}"
    if scan.isDefined(f"{path}Minimum"):
        return _value(scan[f"{path}Minimum"]), _value(scan[f"{path}Maximum"])
    field = libe57.StructureNode(scan["points"].prototype())[name]
    return (field.minimum(), field.maximum()) if isinstance(field, libe57.IntegerNode) else (0, 1)


def _value(node: Any) -> float:
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()
