"""LAS and LAZ files are built here byte by byte, and outputs are read back with laspy and LASzip."""

import io
import os
import pickle
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import laspy
import laszip
import lazrs
import numpy as np
import pyproj
import pytest

from tile_segment.errors import TileSegmentError
from tile_segment.storage import las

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
    las.write_labelled(source, target, dimensions, batches)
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


@pytest.mark.parametrize("extension", ["las", "LAZ"])
@pytest.mark.parametrize(
    ("minor", "point_format"), [(0, 0), (1, 1), (2, 2), (2, 3), (3, 4), (3, 5), *((4, n) for n in range(11))]
)
def test_every_record_byte_survives(save, minor, point_format, extension):
    records = make_records(500, point_format, extra=19)
    url = save(build(records, point_format, minor))
    target = label(url, f"{url}.{extension}")
    output = read_back(target)
    assert (output.header.version, output.point_format.id) == ("1.4", point_format)
    assert np.array_equal(output["instance"], np.arange(500))
    assert np.array_equal(output.points.array.view(np.uint8).reshape(500, -1)[:, :-5], records)
    assert np.array_equal(all_records(target)[:, :-5], records)
    assert np.allclose([output.header.mins, output.header.maxs], [output.xyz.min(0), output.xyz.max(0)])
    assert output.header.number_of_points_by_return[0] == np.sum(output.return_number == 1)


@pytest.mark.parametrize("count", [0, 1, 50_000, 260_001])
def test_laz_output_of_any_length(save, count):
    records = make_records(count, 0)
    records[:, 12:] = 0
    url = save(build(records, 0))
    target = label(url, url + ".laz")
    assert np.array_equal(read_back(target)["instance"], np.arange(count))
    assert np.array_equal(all_records(target)[:, :20], records)


@pytest.mark.parametrize("extension", ["las", "laz"])
def test_metadata_survives_and_copc_records_go(save, extension):
    kept = [geokeys({1024: 1, 3072: 26910}), vlr(b"someone", 1, b"\xff\0abc")]
    tail = [evlr(b"copc", 1000, bytes(32)), evlr(b"someone", 2, b"x" * 70_000)]
    vlrs = [vlr(b"copc", 1, bytes(160)), *kept]
    url = save(build(make_records(60, 7), 7, vlrs=vlrs, evlrs=tail, chunks=[10, 50], gap=b"\xdd\xcc"))
    target = label(url, f"{url}.{extension}")
    data = Path(target).read_bytes()
    assert b"".join(kept) in data and b"Gr\xfc\xdfe" in data and b"copc" not in data
    assert [record.record_data for record in read_back(target).evlrs] == [b"x" * 70_000]
    assert las.open_source(target).crs == las.open_source(url).crs


@pytest.mark.parametrize(("minor", "others"), [(3, []), (4, [evlr(b"someone", 2, b"abc")])])
def test_waveform_packets_survive(save, minor, others):
    packets = evlr(b"LASF_Spec", 65535, bytes(range(256)))
    url = save(build(make_records(9, 4), 4, minor, evlrs=[*others, packets], encoding=2))
    target = label(label(url, url + ".laz"), url + ".las")
    data = Path(target).read_bytes()
    assert data[struct.unpack_from("<Q", data, 227)[0] :] == packets
    assert las.open_source(target).points == 9


def test_user_dimensions_are_kept_and_ours_are_replaced(save):
    records = make_records(20, extra=3)
    first, second = descriptor(b"Deviation", 3), descriptor(b"Instance", 1)
    url = save(build(records, vlrs=[vlr(b"LASF_Spec", 4, first), vlr(b"LASF_Spec", 4, second)]))
    once = label(url, url + ".1.las", LABELS | {"residual": np.dtype("f4")})
    twice = label(once, url + ".2.las")
    names = list(read_back(twice).point_format.extra_dimension_names)
    assert names == ["Deviation", "Instance_original", "instance", "primitive"]
    assert first + descriptor(b"Instance_original", 1) in Path(twice).read_bytes()
    assert np.array_equal(all_records(twice)[:, :-5], records)


@pytest.mark.parametrize(
    ("point_format", "chunks"), [(1, None), (1, 100), (1, "none"), (7, 100), (7, [1, 200, 149]), (3, [300, 50])]
)
class TestPointCounts:
    def test_ranges_read_on_their_own(self, save, point_format, chunks):
        records = make_records(350, point_format)
        source = pickle.loads(pickle.dumps(las.open_source(save(build(records, point_format, chunks=chunks)))))
        ranges = las.point_ranges(source, 120)
        with ThreadPoolExecutor(4) as pool:
            parts = list(pool.map(lambda span: las.read_records(source, *span), ranges))
        assert np.array_equal(np.concatenate(parts), records)
        raw, usable = las.read_coordinates(source, 99, 305)
        points = laspy.PackedPointRecord.from_buffer(records[99:305].tobytes(), laspy.PointFormat(point_format))
        assert np.array_equal(raw, np.column_stack([points.X, points.Y, points.Z]))
        assert np.array_equal(usable, ~np.isin(points.classification, (7, 18)) & (points.withheld == 0))

    @pytest.mark.parametrize("count", [0, 20, 349])
    def test_a_low_count_loses_no_points(self, save, point_format, chunks, count):
        records = make_records(350, point_format)
        assert np.array_equal(all_records(save(build(records, point_format, chunks=chunks, count=count))), records)

    @pytest.mark.parametrize("count", [351, 999])
    def test_a_high_count_is_refused(self, save, point_format, chunks, count):
        tail = [evlr(b"someone", 1, bytes(999))]
        data = build(make_records(350, point_format), point_format, chunks=chunks, count=count, evlrs=tail)
        assert f"scan.las ends after 350 of the {count} points" in refusal(las.open_source, save(data))

    def test_a_truncated_file_is_refused(self, save, point_format, chunks):
        data = build(make_records(350, point_format), point_format, chunks=chunks)
        assert "scan.las ends after" in refusal(las.open_source, save(data[:-500]))


def test_chunks_that_laszip_wrote_are_counted(save):
    records, file = make_records(700, 3), io.BytesIO()
    zipper = laszip.LasZipper(file, build(records[:0], 3, minor=2))
    zipper.compress(records.reshape(-1))
    zipper.done()
    assert np.array_equal(all_records(save(file.getvalue()[:107] + bytes(4) + file.getvalue()[111:])), records)


@pytest.mark.parametrize("trailer", [bytes(56), b"written by some program, with thanks"])
def test_a_trailer_is_not_points(save, trailer):
    assert las.open_source(save(build(make_records(5)) + trailer)).points == 5


@pytest.mark.parametrize(
    ("place", "form", "value", "cause"),
    [
        (0, "4s", b"ply\n", "not a LAS"),
        (25, "B", 9, "LAS 1.9"),
        (96, "<I", 4 * 10**9, "limit"),
        (104, "B", 11, "format 11"),
        (105, "<H", 3, "3 bytes"),
        (131, "<d", float("nan"), "scale"),
        (247, "<Q", 10**15, "limit"),
        (375 + 280 + 20, "<Q", 4 << 30, "0 of the 1 EVLRs"),
    ],
)
def test_absurd_headers_are_refused(save, place, form, value, cause):
    data = bytearray(build(make_records(10), evlrs=[evlr(b"someone", 1, b"abc")]))
    struct.pack_into(form, data, place, value)
    assert cause in refusal(las.open_source, save(data))


@pytest.mark.parametrize(
    ("vlrs", "encoding", "metres", "note"),
    [
        ([], 0, (1, 1, 1), "metres (assumed: the file has no CRS)"),
        ([vlr(b"LASF_Projection", 2112, b"''\0")], 16, (1, 1, 1), "metres (assumed: the file has no CRS)"),
        ([geokeys({3072: 2994})], 0, (FOOT,) * 3, "feet"),
        ([geokeys({3072: 26995, 3076: 9003})], 0, (US_FOOT,) * 3, "US survey feet"),
        ([geokeys({3072: 32767, 3076: 9002, 4099: 9001})], 0, (FOOT, FOOT, 1), "feet, heights in metres"),
        ([geokeys({3072: 26910, 4096: 6360})], 0, (1, 1, US_FOOT), "metres, heights in US survey feet"),
        ([wkt("EPSG:2991+6360")], 0, (1, 1, US_FOOT), "metres, heights in US survey feet"),
        ([geokeys({3072: 26910}), wkt(2994)], 16, (FOOT,) * 3, "feet"),
        ([geokeys({3072: 26910}), wkt(2994)], 0, (1, 1, 1), "metres"),
        ([geokeys({1024: 2, 2048: 4326})], 0, (55_800.0, 111_412.3, 1), "degrees, heights in metres (assumed)"),
    ],
)
def test_units(save, vlrs, encoding, metres, note):
    url = save(build(make_records(5), vlrs=vlrs, encoding=encoding))
    source = las.open_source(url)
    assert source.units_note == note
    assert np.allclose(source.metres_per_unit(60), metres, rtol=5e-7)
    if source.crs and not source.geographic:
        assert pyproj.CRS(source.crs).axis_info[0].unit_conversion_factor == pytest.approx(metres[0])
    assert np.array_equal(las.open_source(url, "ft").metres_per_unit(60), [FOOT] * 3)


def test_impossible_degrees_point_to_the_units_option(save):
    records = make_records(5)
    records[:, 6] = 9
    url = save(build(records, vlrs=[wkt(4326)]))
    assert "--units" in refusal(las.open_source, url)
    assert not las.open_source(url, "m").geographic


@pytest.mark.parametrize("name", ["a [1] é*.LAS", "a::b%20#?.las"])
def test_local_names_are_literal(save, name):
    url = save(build(make_records(5)), name)
    assert las.open_source(label(url, url + ".Laz")).name == name + ".Laz"


def test_remote_files(save):
    url = save(build(make_records(5)))
    target = label(label(url, "memory://las/a.laz"), "memory://las/b.las")
    assert np.array_equal(all_records(target)[:, :-5], make_records(5))
    fsspec.filesystem("memory").rm("las", recursive=True)


def test_unusable_paths_are_refused(save, tmp_path):
    source = las.open_source(save(build(make_records(5))))
    os.link(source.url, tmp_path / "link.las")
    assert "does not exist" in refusal(las.open_source, str(tmp_path / "none.las"))
    assert "cannot be read" in refusal(las.open_source, str(tmp_path))
    assert "is the input" in refusal(las.check_writable, source, str(tmp_path / "link.las"), LABELS)
    assert ".las or .laz" in refusal(las.check_writable, source, "out.txt", LABELS)
    assert "cannot be written" in refusal(label, source.url, str(tmp_path / "none" / "out.las"))
    crowded = las.open_source(save(build(make_records(1, extra=5000)), "crowded.las"))
    assert "no room" in refusal(las.check_writable, crowded, "out.las", LABELS)


def test_an_interrupted_output_is_no_las_file(save):
    source = las.open_source(save(build(make_records(5))))

    def batches():
        yield make_records(5), dict.fromkeys(LABELS, np.ones(5))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        las.write_labelled(source, source.url + ".las", LABELS, batches())
    assert "not a LAS" in refusal(las.open_source, source.url + ".las")


def test_identity_follows_the_file(save):
    before = las.open_source(save(build(make_records(5))))
    assert las.open_source(before.url) == before
    os.utime(before.url, (1, 1))
    assert las.open_source(before.url).identity != before.identity


@pytest.mark.parametrize(("extent", "error"), [(0.1, 1e-7), (2, 1e-6), (10_000, 1e-4), (2e6, 1e-3)])
def test_arrays_round_trip(tmp_path, extent, error):
    xyz = np.random.default_rng(0).random((50, 3)) * extent + [500_000, 5_000_000, 0]
    url, ids = str(tmp_path / "scene.laz"), np.arange(50, dtype=np.uint32)
    las.write_points(url, xyz, {"instance": ids})
    read, values = las.read_dimensions(url, ["instance"])
    assert np.abs(read - xyz).max() < error
    assert np.array_equal(values["instance"], ids) and np.array_equal(read_back(url)["instance"], ids)
    assert "no extra dimension 'primitive'" in refusal(las.read_dimensions, url, ["primitive"])


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        place = rng.choice([rng.randrange(94, 255), rng.randrange(len(data)), len(data) - rng.randrange(1, 130)])
        size = rng.choice([1, 1, 2, 4, 8])
        data[place : place + size] = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size])
    return data[: rng.randrange(len(data))] if rng.random() < 0.05 else data


@pytest.mark.filterwarnings("error")
def test_mutated_files_give_a_result_or_one_line(tmp_path):
    """LAS_MUTATIONS sets how many."""
    extra, tail = vlr(b"LASF_Spec", 4, descriptor(b"instance", 3)), [evlr(b"LASF_Spec", 65535, b"abc")]
    keys = geokeys({1024: 1, 3072: 26995, 3076: 9003, 4096: 6360})
    files = [
        build(make_records(30, 1, 2), 1, 2, [keys, extra]),
        build(make_records(30, 3, 2), 3, 2, [keys, extra], chunks=12),
        build(make_records(30, 1), 1, 0, chunks="none"),
        build(make_records(30, 4), 4, 3, [], tail),
        build(make_records(30, 6), 6, 4, [wkt(4326)], tail, chunks=12, encoding=16),
        build(make_records(30, 8, 2), 8, 4, [extra], tail, chunks=[10, 20]),
    ]
    for seed in range(int(os.environ.get("LAS_MUTATIONS", 300))):
        rng, path = random.Random(seed), tmp_path / f"{seed}.las"
        path.write_bytes(mutate(rng.choice(files), rng))
        try:
            source = las.open_source(str(path))
            las.read_coordinates(source, 0, source.points)
            target = label(str(path), str(tmp_path / rng.choice(["out.las", "out.laz"])))
        except TileSegmentError as error:
            assert path.name in str(error) and "\n" not in str(error)
        else:
            assert np.array_equal(all_records(target)[:, :20], all_records(str(path))[:, :20]), seed
        path.unlink()
