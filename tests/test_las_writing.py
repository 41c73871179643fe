"""Outputs, read back with laspy and LASzip."""

import os
import struct
from pathlib import Path

import fsspec
import numpy as np
import pytest
from support.las import (
    LABELS,
    all_records,
    build,
    descriptor,
    evlr,
    geokeys,
    label,
    make_records,
    read_back,
    refusal,
    vlr,
)

from tile_segment.storage.scans import las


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
    assert "is the input" in refusal(las.least_size, source, str(tmp_path / "link.las"), LABELS)
    assert ".las or .laz" in refusal(las.least_size, source, "out.txt", LABELS)
    assert "cannot be written" in refusal(label, source.url, str(tmp_path / "none" / "out.las"))
    crowded = las.open_source(save(build(make_records(1, extra=5000)), "crowded.las"))
    assert "no room" in refusal(las.least_size, crowded, "out.las", LABELS)


def test_an_interrupted_output_is_no_las_file(save):
    source = las.open_source(save(build(make_records(5))))

    def batches(_):
        yield make_records(5), dict.fromkeys(LABELS, np.ones(5))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        las.write_labelled(source, source.url + ".las", LABELS, batches)
    assert "not a LAS" in refusal(las.open_source, source.url + ".las")


@pytest.mark.parametrize(("extent", "error"), [(0.1, 1e-7), (2, 1e-6), (10_000, 1e-4), (2e6, 1e-3)])
def test_arrays_round_trip(tmp_path, extent, error):
    xyz = np.random.default_rng(0).random((50, 3)) * extent + [500_000, 5_000_000, 0]
    url, ids = str(tmp_path / "scene.laz"), np.arange(50, dtype=np.uint32)
    las.write_points(url, xyz, {"instance": ids})
    read, values = las.read_dimensions(url, ["instance"])
    assert np.abs(read - xyz).max() < error
    assert np.array_equal(values["instance"], ids) and np.array_equal(read_back(url)["instance"], ids)
    assert "no extra dimension 'primitive'" in refusal(las.read_dimensions, url, ["primitive"])
