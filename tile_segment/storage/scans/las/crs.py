"""A file's coordinate reference system and units, from its WKT and GeoTIFF records."""

import math
import re
import struct
from dataclasses import dataclass, replace
from functools import cache
from typing import BinaryIO

import numpy as np
import pyproj
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

from tile_segment.storage.scans.las.header import WKT_BIT, Header

UNITS = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937}
_UNIT_NAMES = {"m": "metres", "ft": "feet", "us-ft": "US survey feet"}

_PROJECTION = b"LASF_Projection"
WKT = (_PROJECTION, 2112)
_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669437999014  # WGS 84
_MODEL, _GEODETIC_CRS, _PROJECTED_CRS, _VERTICAL_CRS = 1024, 2048, 3072, 4096
_GEODETIC_UNIT, _PROJECTED_UNIT, _PROJECTED_UNIT_SIZE, _VERTICAL_UNIT = 2052, 3076, 3077, 4099
_PROJECTED_MODEL, _GEOGRAPHIC_MODEL = 1, 2
_USER_DEFINED = 32767


@dataclass(frozen=True)
class Reference:
    """What a file says about its coordinates. Units are in metres, and None where it is silent."""

    crs: pyproj.CRS | None = None
    geographic: bool = False
    horizontal: float | None = None
    vertical: float | None = None

    @property
    def unit_sizes(self) -> tuple[float, float]:
        horizontal = self.horizontal or (1.0 if self.geographic else self.vertical or 1.0)
        return horizontal, self.vertical or horizontal

    @property
    def web_mercator(self) -> bool:
        return bool(self.crs and re.search("Pseudo.Mercator|Mercator.Auxiliary.Sphere", self.crs.to_wkt()))

    @property
    def note(self) -> str:
        horizontal, vertical = (_unit_name(size) for size in self.unit_sizes)
        if self.geographic:
            return f"degrees, heights in {vertical}" + ("" if self.vertical else " (assumed)")
        if not self.horizontal:
            return (
                f"{horizontal} (assumed: the file has no {'horizontal unit' if self.crs or self.vertical else 'CRS'})"
            )
        return horizontal if horizontal == vertical else f"{horizontal}, heights in {vertical}"


def metres_per_degree(latitude: float) -> tuple[float, float]:
    """East and north, on the WGS 84 ellipsoid. Other ellipsoids differ by about 0.01%."""
    angle = math.radians(latitude)
    w = 1 - _ECCENTRICITY_SQUARED * math.sin(angle) ** 2
    across = math.radians(_RADIUS) / math.sqrt(w)
    return across * math.cos(angle), across * (1 - _ECCENTRICITY_SQUARED) / w


def metres_per_mercator_metre(northing: float) -> tuple[float, float]:
    """East and north. Web Mercator stretches lengths: twofold at latitude 60."""
    angle = math.atan(math.sinh(min(abs(northing) / _RADIUS, math.pi)))
    east, north = metres_per_degree(math.degrees(angle))
    return east / math.radians(_RADIUS), north * math.cos(angle) / math.radians(_RADIUS)


def metric_wkt(definition: str) -> str | None:
    """The WKT of a CRS given in any form, if all its axes are in metres."""
    try:
        crs = pyproj.CRS.from_user_input(definition)
    except CRSError:
        return None
    return crs.to_wkt() if all(axis.unit_conversion_factor == 1 for axis in crs.axis_info) else None


def read_frame(file: BinaryIO, header: Header) -> Reference:
    """The kind of record that the header's WKT flag names comes first, and the other fills its gaps."""
    texts = header.payloads(file, WKT) + header.payloads(file, (b"liblas", 2112))
    systems = (_parse(text.partition(b"\0")[0].decode(errors="replace")) for text in texts[:8])
    wkt = _frame_of(next(filter(None, systems), None))
    keys = _frame_of_keys(_read_keys(file, header))
    first, second = (wkt, keys) if header.fields["encoding"] & WKT_BIT else (keys, wkt)
    if not (first.horizontal or first.geographic):
        first, second = second, first
    return replace(first, crs=first.crs or second.crs, vertical=first.vertical or second.vertical)


def _unit_name(size: float) -> str:
    known = (_UNIT_NAMES[unit] for unit, metres in UNITS.items() if math.isclose(size, metres, rel_tol=5e-7))
    return next(known, f"units of {size:g} m")


def _length(size: float | None) -> float | None:
    return size if size and 1e-9 <= size <= 1e6 else None


def _parse(definition: str | float | None) -> pyproj.CRS | None:
    try:
        if isinstance(definition, str):
            return pyproj.CRS.from_wkt(definition)
        return pyproj.CRS.from_epsg(int(definition)) if definition and 0 < definition < _USER_DEFINED else None
    except (CRSError, UnicodeError):
        return None


def _frame_of(crs: pyproj.CRS | None) -> Reference:
    if crs is None:
        return Reference()
    sizes = {axis.direction in ("up", "down"): _length(axis.unit_conversion_factor) for axis in crs.axis_info}
    return Reference(crs, crs.is_geographic, None if crs.is_geographic else sizes.get(False), sizes.get(True))


def _read_keys(file: BinaryIO, header: Header) -> dict[int, float]:
    directory, doubles = (b"".join(header.payloads(file, (_PROJECTION, number))[:1]) for number in (34735, 34736))
    numbers = np.frombuffer(doubles, "<f8", len(doubles) // 8)
    keys = {}
    for key, place, _, value in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8]):
        if place == 0:
            keys[key] = value
        elif place == 34736 and value < len(numbers):
            keys[key] = float(numbers[value])
    return keys


@cache
def _linear_units() -> dict[float | None, float]:
    return {int(unit.code): unit.conv_factor for unit in get_units_map("EPSG", "linear").values()}


def _frame_of_keys(keys: dict[int, float]) -> Reference:
    if not keys:
        return Reference()
    model = keys.get(_MODEL)
    projected = model == _PROJECTED_MODEL or (model != _GEOGRAPHIC_MODEL and bool(keys.get(_PROJECTED_CRS)))
    frame = _frame_of(_parse(keys.get(_PROJECTED_CRS if projected else _GEODETIC_CRS)))
    units = _linear_units()
    vertical = units.get(keys.get(_VERTICAL_UNIT)) or _frame_of(_parse(keys.get(_VERTICAL_CRS))).vertical
    vertical = vertical or frame.vertical
    if frame.geographic or (model == _GEOGRAPHIC_MODEL and not frame.crs):
        return Reference(frame.crs, True, None, vertical)
    stated = units.get(keys.get(_PROJECTED_UNIT)) or _length(keys.get(_PROJECTED_UNIT_SIZE))
    horizontal = stated or frame.horizontal or units.get(keys.get(_GEODETIC_UNIT))
    return Reference(_in_unit(frame.crs, stated) if stated else frame.crs, False, horizontal, vertical)


def _in_unit(crs: pyproj.CRS | None, size: float) -> pyproj.CRS | None:
    """The same projection with its axes in another unit, as a unit key that overrides the EPSG code means it."""
    if crs is None or crs.type_name != "Projected CRS" or math.isclose(crs.axis_info[0].unit_conversion_factor, size):
        return crs
    definition = crs.to_json_dict()
    definition.pop("id", None)
    for axis in definition["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": _unit_name(size), "conversion_factor": size}
    return pyproj.CRS.from_json_dict(definition)
