"""LAS files built byte by byte, and read back without the product."""

import io
import struct

import laspy
import lazrs
import numpy as np
import pyproj
import pytest

from tile_segment.errors import TileSegmentError
from tile_segment.storage.scans import las

SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)
LABELS = {"instance": np.dtype("u4"), "primitive": np.dtype("u1")}
US_FOOT = 1200 / 3937
FOOT = 0.3048


def make_records(count, point_format=1, extra=0):
    records = np.random.default_rng(count).integers(0, 256, (count, SIZES[point_format] + extra), np.uint8)
    records[:, [2, 3, 6, 7, 10, 11]] = 0
    return records


def vlr(user, number, payload, form="<H16sHH32s"):
    return struct.pack(form, 0, user, number, len(payload), b"d\xe9j\xe0") + payload


def evlr(user, number, payload):
    return vlr(user, number, payload, "<H16sHQ32s")


def geokeys(keys):
    entries = b"".join(struct.pack("<4H", key, 0, 1, value) for key, value in keys.items())
    return vlr(b"LASF_Projection", 34735, struct.pack("<4H", 1, 1, 0, len(keys)) + entries + bytes(8))


def wkt(code):
    return vlr(b"LASF_Projection", 2112, pyproj.CRS(code).to_wkt("WKT1_GDAL").encode() + b"\0")


def descriptor(name, kind):
    return struct.pack("<2xBB32s4xQ16xQ16xQ64x32s", kind, 7, name, 9, 1, 200, b"the user's")


def compress(records, point_format, chunks):
    """The LASzip VLR and the point data. `chunks` is a size, a list of sizes as in COPC, or "none"."""
    variable = isinstance(chunks, list)
    codec = lazrs.LazVlr.new_for_compression(point_format, records.shape[1] - SIZES[point_format], variable)
    payload = bytearray(codec.record_data())
    if isinstance(chunks, int):
        struct.pack_into("<I", payload, 12, chunks)
    file = io.BytesIO()
    compressor = lazrs.LasZipCompressor(file, lazrs.LazVlr(bytes(payload)))
    if variable:
        compressor.compress_chunks([part.tobytes() for part in np.split(records, np.cumsum(chunks)[:-1])])
    else:
        compressor.compress_many(records.tobytes())
    compressor.done()
    data = file.getvalue()
    if chunks == "none":
        payload[0], data = 1, data[8 : struct.unpack_from("<q", data)[0]]
    return vlr(b"laszip encoded", 22204, bytes(payload)), data


def build(records, point_format=1, minor=4, vlrs=(), evlrs=(), chunks=None, count=None, encoding=0, gap=b""):
    """A file with wrong bounds and text that is not ASCII. The last EVLR holds the waveforms, if the format has any."""
    size, count = (227, 227, 227, 235, 375)[minor], len(records) if count is None else count
    data = records.tobytes()
    if chunks:
        laszip_vlr, data = compress(records, point_format, chunks)
        vlrs = [*vlrs, laszip_vlr]
    start = size + sum(map(len, vlrs)) + len(gap)
    if chunks not in (None, "none"):
        data = struct.pack("<q", start + struct.unpack_from("<q", data)[0]) + data[8:]
    end = start + len(data) if evlrs else 0
    waveform = end + sum(map(len, evlrs[:-1])) if point_format in (4, 5, 9, 10) else 0
    header = struct.pack("<4s2xH16xBB32s36xHII", b"LASF", encoding, 1, minor, b"Gr\xfc\xdfe", size, start, len(vlrs))
    header += struct.pack("<BHI20x", point_format | (128 if chunks else 0), records.shape[1], count * (minor < 4))
    header += struct.pack("<6d48xQQIQ120x", 1e-3, 1e-3, 1e-3, 10, 10, 0, waveform, end, len(evlrs), count)
    return header[:size] + b"".join(vlrs) + gap + data + b"".join(evlrs)


@pytest.fixture
def save(tmp_path):
    def save(data, name="scan.las"):
        (tmp_path / name).write_bytes(data)
        return str(tmp_path / name)

    return save


def label(url, target, dimensions=LABELS):
    source = las.open_source(url)
    batches = (
        (las.read_records(source, *span), {name: np.arange(*span).astype(kind) for name, kind in dimensions.items()})
        for span in las.point_ranges(source, 30_000)
    )
    las.write_labelled(source, target, dimensions, lambda _: batches)
    return target


def all_records(url):
    source = las.open_source(url)
    return las.read_records(source, 0, source.points)


def read_back(url):
    return laspy.read(url, laz_backend=laspy.LazBackend.Laszip)


def refusal(function, *arguments):
    with pytest.raises(TileSegmentError) as caught:
        function(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)
