"""Extra dimensions: their descriptors, and their place in a point record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import BinaryIO

import numpy as np

from tile_segment.storage.scans.las.files import FileFault
from tile_segment.storage.scans.las.header import EXTRA_BYTES, RECORD_SIZES, Header, pack_vlr

OUR_MARK = b"tile-segment format "
OUR_DESCRIPTION = OUR_MARK + b"1"

_DESCRIPTOR_SIZE = 192
_MAX_DIMENSIONS = 0xFFFF // _DESCRIPTOR_SIZE
_TYPES = [np.dtype(f"<{code}") for code in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")]
_SCALE_BIT, _OFFSET_BIT = 0x08, 0x10
_MAX_UNTYPED = 7  # an untyped field keeps its size among the option bits, where readers mistake 8 for a scale


@dataclass(frozen=True)
class Dimension:
    descriptor: bytes
    start: int  # in the record

    @property
    def name(self) -> str:
        return self.descriptor[4:36].partition(b"\0")[0].decode(errors="replace")

    @property
    def ours(self) -> bool:
        return self.descriptor[160:].startswith(OUR_MARK)

    @property
    def dtype(self) -> np.dtype:
        kind, options = self.descriptor[2:4]
        if kind == 0:
            return np.dtype((np.uint8, (options,)))
        more, base = divmod(kind - 1, len(_TYPES))
        return np.dtype((_TYPES[base], (more + 1,))) if more else _TYPES[base]

    @property
    def stop(self) -> int:
        return self.start + self.dtype.itemsize

    def values(self, records: np.ndarray) -> np.ndarray:
        values = records[:, self.start : self.stop].copy().view(self.dtype.base).reshape(-1, *self.dtype.shape)
        kind, options = self.descriptor[2:4]
        scale, offset = np.frombuffer(self.descriptor, "<f8", 6, 112).reshape(2, 3)[:, : sum(self.dtype.shape) or 1]
        if kind and options & _SCALE_BIT:
            values = values * scale
        return values + offset if kind and options & _OFFSET_BIT else values


def find_dimensions(file: BinaryIO, header: Header) -> list[Dimension]:
    """Dimensions that cover every extra byte. Descriptors of bytes that the records lack are left out."""
    dimensions, start = [], RECORD_SIZES[header.format]
    descriptors = (
        payload[at : at + _DESCRIPTOR_SIZE]
        for payload in header.payloads(file, EXTRA_BYTES)
        for at in range(0, len(payload) - _DESCRIPTOR_SIZE + 1, _DESCRIPTOR_SIZE)
    )
    for descriptor in descriptors:
        dimension = Dimension(descriptor, start)
        if descriptor[2] > 3 * len(_TYPES) or dimension.stop > header.record_size:
            break
        if dimension.stop > start:
            dimensions.append(dimension)
        start = dimension.stop
    for at in range(start, header.record_size, _MAX_UNTYPED):
        size = min(_MAX_UNTYPED, header.record_size - at)
        dimensions.append(Dimension(_descriptor(f"undocumented_{at}", 0, size, b""), at))
    return dimensions


def make_way(dimensions: list[Dimension], names: list[str]) -> list[Dimension]:
    """Drops our earlier dimensions, and renames the user's that bear one of `names`. Readers ignore letter case."""
    kept = [dimension for dimension in dimensions if not dimension.ours]
    wanted = {name.lower() for name in names}
    taken = wanted | {dimension.name.lower() for dimension in kept}
    for index, dimension in enumerate(kept):
        if dimension.name.lower() in wanted:
            name = free_name(dimension.name, taken)
            descriptor = dimension.descriptor[:4] + _text(name) + dimension.descriptor[36:]
            kept[index] = replace(dimension, descriptor=descriptor)
    return kept


def free_name(name: str, taken: set[str]) -> str:
    """Another name for a user's dimension. It joins the lower-case names that are `taken`."""
    candidates = (f"{name}_original{number if number > 1 else ''}" for number in count(1))
    name = next(name for name in candidates if name.lower() not in taken)
    taken.add(name.lower())
    return name


def describe(types: Mapping[str, np.dtype], start: int, description: bytes) -> list[Dimension]:
    """New dimensions, one after another from byte `start`."""
    dimensions = []
    for name, dtype in types.items():
        if dtype not in _TYPES or not 0 < len(name.encode()) <= 32:
            raise FileFault(f"cannot take {name!r} as {dtype}. Use a number type and a name of at most 32 bytes.")
        dimensions.append(Dimension(_descriptor(name, _TYPES.index(dtype) + 1, 0, description), start))
        start = dimensions[-1].stop
    return dimensions


def pack_dimensions(dimensions: list[Dimension], description: bytes = b"Extra bytes") -> list[bytes]:
    """The VLR, if one is needed. Readers look at only one, so it holds every descriptor."""
    if len(dimensions) > _MAX_DIMENSIONS or sum(dimension.dtype.itemsize for dimension in dimensions) > 65_000:
        raise FileFault(
            f"has no room for more extra dimensions: LAS holds {_MAX_DIMENSIONS}, in 65,000 bytes. Remove some first."
        )
    payload = b"".join(dimension.descriptor for dimension in dimensions)
    return [pack_vlr(EXTRA_BYTES, description, payload)] if payload else []


def _text(text: str) -> bytes:
    return text.encode()[:32].ljust(32, b"\0")


def _descriptor(name: str, kind: int, options: int, description: bytes) -> bytes:
    return (bytes([0, 0, kind, options]) + _text(name)).ljust(160, b"\0") + description.ljust(32, b"\0")
