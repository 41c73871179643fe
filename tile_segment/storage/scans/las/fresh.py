"""New LAS 1.4 files, from points that come from no LAS file."""

import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tile_segment.storage.scans.las import extra_bytes
from tile_segment.storage.scans.las.files import writing
from tile_segment.storage.scans.las.output import wants_laz
from tile_segment.tiling.frame import FARTHEST

if TYPE_CHECKING:
    import laspy

_PLAIN_FORMAT, _COLOUR_FORMAT = 6, 7
_CREATED = datetime.date(2000, 1, 1)  # always, so that the same points give the same bytes


@dataclass(frozen=True)
class Block:
    xyz: np.ndarray  # (n, 3). A point that is not finite is withheld, and put in the middle of the others
    extra: Mapping[str, np.ndarray]  # become extra dimensions, which are 0 in blocks that lack them
    standard: Mapping[str, np.ndarray]  # fields of point format 7, by laspy's names

    @property
    def finite(self) -> np.ndarray:
        return (np.abs(self.xyz) < FARTHEST).all(axis=1)


def write_blocks(url: str, blocks: Callable[[], Iterable[Block]], crs: str | None = None) -> None:
    """Goes through the blocks twice: the scale depends on their extent."""
    import laspy

    header, names = _header(blocks(), crs)
    with writing(url) as file, laspy.LasWriter(file, header, wants_laz(url), closefd=False) as writer:
        for block in blocks():
            points, finite = laspy.PackedPointRecord.zeros(len(block.xyz), header.point_format), block.finite
            integers = np.rint(np.where(finite[:, None], block.xyz - header.offsets, 0) / header.scales).T
            values = {
                "withheld": ~finite,
                **dict.fromkeys(("return_number", "number_of_returns"), np.ones_like(finite)),
            }
            for name, column in values.items():
                points[name] = column.astype(np.uint8)
            extra = {names[name]: column for name, column in block.extra.items()}
            for name, column in {**dict(zip("XYZ", integers, strict=True)), **block.standard, **extra}.items():
                points.array[name] = column
            writer.write_points(points)


def _header(blocks: Iterable[Block], crs: str | None) -> tuple["laspy.LasHeader", dict[str, str]]:
    """Also returns the name that each extra dimension gets."""
    import laspy

    low, high, point_format = np.full(3, np.inf), np.full(3, -np.inf), _PLAIN_FORMAT
    types: dict[str, np.dtype] = {}
    for block in blocks:
        xyz = block.xyz[block.finite]
        low, high = np.minimum(low, xyz.min(axis=0, initial=np.inf)), np.maximum(high, xyz.max(axis=0, initial=-np.inf))
        types |= {name: values.dtype for name, values in block.extra.items()}
        point_format = _COLOUR_FORMAT if block.standard.keys() & {"red", "green", "blue"} else point_format
    widest, taken = laspy.PointFormat(_COLOUR_FORMAT), {name.lower() for name in types}
    reserved = {name.lower() for name in (*widest.dimension_names, *widest.dtype().names)}
    names = {name: extra_bytes.free_name(name, taken) if name.lower() in reserved else name for name in types}
    extra_bytes.pack_dimensions(
        extra_bytes.describe({names[name]: types[name] for name in types}, 0, b"")
    )  # refuses misfits

    header = laspy.LasHeader(version="1.4", point_format=point_format)
    header.add_extra_dims([laspy.ExtraBytesParams(names[name], kind) for name, kind in types.items()])
    scale, header.offsets = _grid(*np.nan_to_num([low, high], posinf=0, neginf=0))
    header.scales, header.generating_software, header.creation_date = np.full(3, scale), "tile-segment", _CREATED
    header.global_encoding.wkt = True
    if crs:
        header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(crs))
    return header, names


def _grid(low: np.ndarray, high: np.ndarray) -> tuple[float, np.ndarray]:
    """A decimal scale of at most a millionth of the extent and at most 0.1 mm, as far as 32 bits allow."""
    extent = max(float((high - low).max()), 1e-3)
    exponent = max(min(math.floor(math.log10(extent)) - 6, -4), math.ceil(math.log10(extent / 4e9)))
    return 10.0**exponent, np.round((low + high) / 2, -exponent - 3)
