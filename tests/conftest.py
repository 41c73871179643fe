"""Small scenes as real files, and the real command."""

import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np
import pytest

# For their fixtures, and so that their assertions explain themselves.
pytest_plugins = ["support.cells", "support.cluster", "support.labels", "support.las"]


@dataclass(frozen=True)
class Yard:
    """Ground 12 m by 4 m, a wall along its whole length, and a free-standing table top."""

    xyz: np.ndarray  # on a millimetre grid
    surface: np.ndarray  # 0 ground, 1 wall, 2 table


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def yard():
    rng = np.random.default_rng(0)

    def sheet(corner, along, across, spacing=0.05):
        u, v = np.meshgrid(*(np.arange(0, 1, spacing / np.linalg.norm(side)) for side in (along, across)))
        points = corner + u.reshape(-1, 1) * along + v.reshape(-1, 1) * across
        slide = rng.uniform(-0.3, 0.3, points.shape) * spacing * (np.add(along, across) != 0)
        return points + slide + rng.normal(0, 0.002, points.shape)

    sheets = [
        sheet([0, 0, 0], [12, 0, 0], [0, 4, 0]),
        sheet([0, 4, 0], [12, 0, 0], [0, 0, 2.5]),
        sheet([3, 1, 1], [2, 0, 0], [0, 1.5, 0]),
    ]
    return Yard(np.vstack(sheets).round(3), np.repeat(range(len(sheets)), [len(each) for each in sheets]))


@pytest.fixture(scope="session")
def write_scan():
    """Writes points in file units, with attributes that differ from point to point."""

    def write(path, xyz, offset=(0, 0, 0), scale=0.001, crs=None, point_format=7):
        header = laspy.LasHeader(point_format=point_format, version="1.4")
        header.scales, header.offsets = np.full(3, scale), np.array(offset, float)
        if crs:
            import pyproj

            header.add_crs(pyproj.CRS(crs))
        scan = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(xyz), header=header))
        if len(xyz):
            scan.xyz = xyz
        scan.gps_time = np.arange(len(xyz)) * 0.5
        scan.intensity = np.arange(len(xyz)) * 7 % 65536
        Path(path).parent.mkdir(exist_ok=True)
        scan.write(path)
        return Path(path)

    return write


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `tile-segment` in this process, in `tmp_path`."""
    from tile_segment.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tile-segment", *map(str, arguments)])
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        with pytest.raises(SystemExit) as exit_:
            main()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        return Outcome(exit_.value.code, *capsys.readouterr())

    return run
