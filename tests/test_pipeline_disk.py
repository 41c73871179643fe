"""Disks that are too small or fill up, and output files that are continued."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.las import LABELS, build, evlr, make_records
from support.runs import SMALL, Log, contents

import tile_segment
from tile_segment.storage.scans import las, scene

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")


@contextmanager
def files_limited_to(size):
    """The system then cuts a write short and fails it, as on a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def scan(tmp_path, monkeypatch, yard, write_scan):
    monkeypatch.setattr(scene, "RANGE_POINTS", 4000)
    return write_scan(tmp_path / "yard.las", yard.xyz)


def test_too_little_room_is_reported_before_the_work(monkeypatch, scan, command):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    outcome = command(scan)
    [line] = outcome.err.splitlines()
    assert outcome.status == 1 and "needs at least 1.5 MB" in line and "1.0 MB are free" in line
    assert os.listdir() == ["yard.las"]
    assert command(scan, "-o", "small.laz").status == 0


@posix
@pytest.mark.parametrize(("limit", "stage"), [(10_000, "tile"), (1_000_000, "write")])
def test_a_full_disk_gets_one_line_and_the_run_continues(tmp_path, monkeypatch, scan, limit, stage):
    undisturbed = contents(tile_segment.segment(scan, **SMALL).outputs[0])
    output, log = tmp_path / "out" / "out.las", Log()
    with files_limited_to(limit), pytest.raises(tile_segment.TileSegmentError, match="the same command continues"):
        tile_segment.segment(scan, output, reporter=log, **SMALL)
    assert list(log.kept)[-1] == stage and not output.exists()
    if stage == "write":  # room for the rest is enough
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=500_000))
    tile_segment.segment(scan, output, reporter=(log := Log()), **SMALL)
    assert (0 < log.kept["write"] < 1) == (stage == "write")
    assert contents(output) == undisturbed
    assert set(os.listdir(output.parent)) == {"out.las", "out.parquet", "out.html"}


@pytest.mark.parametrize("extension", ["las", "laz"])
@pytest.mark.parametrize("mishap", [None, "torn journal", "short file", "no file", "junk at the end"])
def test_an_output_continues_to_the_same_bytes(tmp_path, extension, mishap):
    records = make_records(130_000, 0)
    records[:, 12:] = 0
    (tmp_path / "in.las").write_bytes(build(records, 0, evlrs=[evlr(b"someone", 1, b"abc")]))
    source, target = las.open_source(str(tmp_path / "in.las")), tmp_path / f"out.{extension}"
    parts, journal, skipped = np.split(records, [70_000, 80_000]), las.Journal(f"{target}.journal", str(target)), []

    def write(url, journal, count=3):
        def batches(skip):
            skipped.append(skip)
            yield from ((part, dict.fromkeys(LABELS, part[:, 0])) for part in parts[skip:count])
            if count < 3:
                raise KeyboardInterrupt

        las.write_labelled(source, str(url), LABELS, batches, journal)
        return Path(url).read_bytes()

    with pytest.raises(KeyboardInterrupt):
        write(target, journal, count=1)
    if mishap == "torn journal":
        os.truncate(journal.url, 500)
    elif mishap == "no file":
        target.unlink()
    elif mishap:
        os.truncate(target, 5000 if mishap == "short file" else 10**7)
    assert write(target, journal) == write(tmp_path / f"whole.{extension}", None)
    assert skipped[1] == (mishap in (None, "junk at the end"))
