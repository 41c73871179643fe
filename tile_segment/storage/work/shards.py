"""Zarr 3 shards: one file of compressed, checksummed int32 chunks, followed by their index.

zarr-python spends about 0.7 ms on each chunk with the interpreter lock held, which would serialise a run.
So it writes only the metadata. Shards are read and written here, and the tests check that zarr-python agrees.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import blosc

from tile_segment.storage.files import DamagedFileError, open_file, write_bytes

ABSENT = 2**64 - 1  # the index entry of a chunk that was never written
FILL = -1
_LEVEL = 5


def write_array_metadata(folder: str, shards: int, rows: int, slots: int, width: int, attributes: dict) -> None:
    """Make the shards `c.<i>.0.0` in `folder`, of `slots` chunks shaped (rows, width), one Zarr array."""
    import zarr
    from zarr.codecs import BloscCodec, Crc32cCodec

    stored: dict[str, Any] = {}
    zarr.create_array(
        stored,
        shape=(shards, rows, slots * width),
        shards=(1, rows, slots * width),
        chunks=(1, rows, width),
        dtype="<i4",
        fill_value=FILL,
        compressors=[BloscCodec(cname="lz4", clevel=_LEVEL, shuffle="shuffle"), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes=attributes,
    )
    write_bytes(f"{folder}/zarr.json", stored["zarr.json"].to_bytes())


def write_shard(url: str, slots: int, chunks: Iterable[tuple[int, np.ndarray]]) -> None:
    """Write (slot, contiguous int32 array) pairs."""
    index = np.full((slots, 2), ABSENT, "<u8")
    parts, offset = [], 0
    for slot, chunk in chunks:
        parts.append(seal(blosc.compress(chunk, b"lz4", _LEVEL, blosc.SHUFFLE)))
        index[slot] = offset, len(parts[-1])
        offset += len(parts[-1])
    write_bytes(url, b"".join([*parts, seal(index.tobytes())]))


def read_shard(url: str, slots: int, wanted: Sequence[int] | np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (slot, flat int32 array) for each wanted chunk that was written. Slots go in rising order."""
    try:
        with open_file(url) as file:
            file.seek(max(0, file.seek(0, 2) - 16 * slots - 4))
            index = np.frombuffer(unseal(file.read(), url), "<u8").reshape(slots, 2)
            wanted = np.asarray(wanted)[index[wanted, 0] != ABSENT]
            for run in np.split(wanted, np.flatnonzero(np.diff(wanted) > 1) + 1) if len(wanted) else ():
                start = int(index[run[0], 0])
                file.seek(start)
                data = file.read(int(index[run, 1].sum()))
                for slot, (offset, size) in zip(run.tolist(), index[run].tolist(), strict=True):
                    packed = unseal(data[offset - start : offset - start + size], url)
                    yield slot, np.frombuffer(blosc.decompress(packed), "<i4")
    except FileNotFoundError:
        raise DamagedFileError(url) from None


def seal(data: bytes) -> bytes:
    return data + google_crc32c.value(data).to_bytes(4, "little")


def unseal(sealed: bytes, url: str) -> bytes:
    data = sealed[:-4]
    if not data or google_crc32c.value(data) != int.from_bytes(sealed[-4:], "little"):
        raise DamagedFileError(url)
    return data
