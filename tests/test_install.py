"""What a plain install lacks, and how that is said."""

import sys

import pytest

from tile_segment.inference import devices


@pytest.fixture
def scan(tmp_path, yard, write_scan, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    return write_scan(tmp_path / "scan.las", yard.xyz[::8])


def test_a_card_without_the_extra_gets_one_line_and_the_cpu(command, scan, monkeypatch):
    monkeypatch.setattr(devices, "has_driver", lambda: True)
    outcome = command(scan)
    assert outcome.status == 0 and outcome.err.count("pip install 'tile-segment[gpu]'") == 1


@pytest.mark.parametrize(("arguments", "extra"), [("scan.las --device cuda", "gpu"), ("train", "train")])
def test_what_needs_an_extra_names_it(command, scan, arguments, extra):
    outcome = command(*arguments.split())
    assert outcome.status == 1 and outcome.err.count("\n") == 1 and f"tile-segment[{extra}]" in outcome.err
