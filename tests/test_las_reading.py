"""Counts, units and damaged files."""

import io
import os
import pickle
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import laspy
import laszip
import numpy as np
import pyproj
import pytest
from support.las import (
    FOOT,
    US_FOOT,
    all_records,
    build,
    evlr,
    geokeys,
    label,
    make_records,
    refusal,
    vlr,
    wkt,
)
from support.mutations import mutate, sound_files

from tile_segment.errors import TileSegmentError
from tile_segment.storage.scans import las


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


def test_identity_follows_the_file(save):
    before = las.open_source(save(build(make_records(5))))
    assert las.open_source(before.url) == before
    os.utime(before.url, (1, 1))
    assert las.open_source(before.url).identity != before.identity


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
def test_counts_past_32_bits(save):
    records, count = make_records(1, 0), 2**32 + 5
    url = save(build(records, 0, minor=2, count=5))
    with open(url, "r+b") as sparse:
        sparse.seek(227 + 20 * (count - 1))
        sparse.write(records.tobytes())
    source = las.open_source(url)
    assert source.points == las.point_ranges(source, 10**7)[-1][1] == count
    assert np.array_equal(las.read_records(source, count - 1, count), records)
    os.remove(url)


def test_a_layer_of_erased_bytes_does_not_crash_the_decoder(save):
    data = bytearray(build(make_records(30, 6), 6, chunks=100))
    first = struct.unpack_from("<I", data, 96)[0] + 8 + 34
    *others, gps_time = struct.unpack_from("<9I", data, first)
    start = first + 36 + sum(others)
    data[start : start + gps_time] = b"\xff" * gps_time
    assert "cannot be decoded" in refusal(all_records, save(data))


@pytest.mark.filterwarnings("error")
def test_mutated_files_give_a_result_or_one_line(tmp_path):
    files = sound_files()
    for seed in range(300):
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
