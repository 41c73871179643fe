"""The command as a user meets it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import laspy
import pytest

from tile_segment.configs.settings import Settings, load_settings


@pytest.fixture
def scan(tmp_path, yard, write_scan):
    return write_scan(tmp_path / "scan.las", yard.xyz[yard.surface == 2], crs=32633)


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def imported_by(code, *arguments):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    run = subprocess.run([sys.executable, "-c", f"{report}; {code}", *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return set(run.stdout.splitlines()[-1].split())


def test_help_loads_no_heavy_library():
    assert not imported_by("import tile_segment.cli as c; c.main()", "--help") & {"numpy", "numba", "dask", "pydantic"}


def test_a_plain_run_loads_no_training_code(scan):
    modules = imported_by("import tile_segment.cli as c; c.main()", str(scan), "--device", "cpu")
    assert not modules & {"tile_segment.training", "torch", "distributed"}


@pytest.mark.parametrize("name", [[], ["demo"], ["status"], ["evaluate"], ["simulate"], ["train"]])
def test_each_command_has_help(command, name):
    outcome = command(*name, "--help")
    assert outcome.status == 0 and outcome.out.startswith(" ".join(["Usage: tile-segment", *name]))


def test_a_run_names_its_device_units_stages_and_results(command, scan):
    outcome = command("scan.las")
    assert outcome.status == 0
    device, units, *progress = outcome.err.splitlines()
    assert device.startswith("Device: ") and "metre" in units
    assert {"tile", "infer", "write"} <= {line.split()[0] for line in progress if "points/s" in line}
    assert "\x1b" not in outcome.err
    assert all(word in outcome.out for word in ("Cells", "scan.segmented.las", "segmented.parquet", "segmented.html"))


@pytest.mark.parametrize("taken", ["out.laz", "out.parquet", "out.html"])
def test_other_files_are_replaced_only_with_overwrite(command, scan, taken):
    Path(taken).write_text("mine")
    before = snapshot()
    outcome = command(scan, "-o", "out.laz")
    assert outcome.status == 1 and "--overwrite" in outcome.err and snapshot() == before
    assert command(scan, "-o", "out.laz", "--overwrite").status == 0
    assert laspy.read("out.laz").header.are_points_compressed


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("missing.las", "does not exist"),
        ("text.las", "text.las"),
        ("short.las", "short.las ends after"),
        ("empty/", "no LAS or LAZ file"),
        ("scan.las -o scan.las --overwrite", "never replaced"),
        ("scan.las -o link.las --overwrite", "never replaced"),
        ("scan.las -o . --overwrite", "never replaced"),
        ("scan.las -o out.ply", ".las or .laz"),
        ("scan.las -o text.las/out.las", "Cannot make the folder"),
        ("scan.las --work text.las", "Cannot make the folder"),
        ("scan.las copy/scan.las", "-o FOLDER"),
        ("scan.las copy/scan.las -o out.las", "Name a folder"),
        ("scan.las copy/scan.las -o out/", "2 inputs are named scan.las"),
        ("scan.las other.las -o out/", "zone 33N (metres"),
        ("scan.las other.las -o out/", "zone 32N (metres"),
        ("scan.las --tile-size -1", "tile_size cannot be -1"),
        ("scan.las --tile-size wide", "--tile-size"),
        ("scan.las --voxel-size nan", "voxel_size cannot be nan"),
        ("scan.las --workers 0", "workers cannot be 0"),
        ("scan.las --memory-limit lots", "such as 8GB"),
        ("scan.las --memory-limit 8", "too little"),
        ("scan.las --units yards", "'us-ft'"),
        ("scan.las --device CUDA", "Did you mean 'cuda'?"),
        ("scan.las --classes 6,300", "classes cannot be '300'"),
        ("scan.las --bounds 5,0,1,1", "xmin,ymin,xmax,ymax"),
        ("scan.las --bounds 1,2,3", "xmin,ymin,xmax,ymax"),
        ("missing.ply", "does not exist"),
        ("scan.las --model text.las", "text.las"),
        ("scan.las --scheduler missing.json", "does not exist"),
        ("scan.las --wokers 2", "--workers"),
        ("scan.las --config missing.toml", "missing.toml"),
        ("scan.las --config text.las", "not valid TOML"),
        ("scan.las --config typo.toml", "Did you mean 'tile_size'?"),
        ("status", "no work directory"),
        ("simulate --kind moon", "Choose from room"),
        ("simulate -o scan.las", "--overwrite"),
        ("train -o text.las", "--overwrite"),
        ("evaluate scan.las scan.las", "truth_instance"),
    ],
)
def test_a_fault_gets_one_line_and_changes_nothing(command, scan, yard, write_scan, arguments, says):
    Path("text.las").write_text("not a scan\n" * 50)
    Path("short.las").write_bytes(scan.read_bytes()[:-100])
    Path("typo.toml").write_text("tilesize = 3")
    Path("empty").mkdir()
    os.link(scan, "link.las")
    write_scan("copy/scan.las", yard.xyz[:5], crs=32633)
    write_scan("other.las", yard.xyz[:5], crs=32632)
    before = snapshot()
    outcome = command(*arguments.split())
    assert outcome.status != 0
    [line] = outcome.err.splitlines()
    assert says in line
    assert snapshot() == before


def test_options_override_the_config_file(tmp_path):
    (tmp_path / "settings.toml").write_text('tile_size = 10\nworkers = 3\nmemory_limit = "1.5GiB"')
    settings = load_settings(str(tmp_path / "settings.toml"), {"workers": 5, "tile_size": None})
    assert (settings.tile_size, settings.workers, settings.memory_limit) == (10, 5, 3 << 29)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-8-sig", "\r\n")])
def test_settings_read_the_same_as_windows_saves_them(tmp_path, encoding, newline):
    (tmp_path / "settings.toml").write_text("classes = [2, 6]\nmodel = 'modèle'\n", encoding, newline=newline)
    assert load_settings(str(tmp_path / "settings.toml"), {}) == Settings(classes=(2, 6), model="modèle")


def test_simulate_segment_and_evaluate(command):
    assert command("simulate", "-o", "part.laz", "--kind", "part", "--points", 8000).status == 0
    assert command("part.laz").status == 0
    assert 0 < json.loads(command("evaluate", "part.laz", "part.segmented.laz", "--json").out)["pq"] <= 1
