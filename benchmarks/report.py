"""The size of a scene's report, and the processor time that it adds to the run.

python benchmarks/report.py SCAN
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from unittest.mock import patch

import tile_segment
from tile_segment.pipeline.stages import report
from tile_segment.pipeline.stages.labels import Labeller
from tile_segment.pipeline.stages.sampling import Sampler
from tile_segment.storage.work.tiles import TileFiles

spent: Counter[str] = Counter()


def timed(owner: object, name: str, key: str, clock=time.thread_time):
    plain = getattr(owner, name)

    def call(*arguments):
        started, value = clock(), plain(*arguments)
        spent[key] += clock() - started
        return value

    return patch.object(owner, name, call)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scan")
    scan = parser.parse_args().scan
    with (
        tempfile.TemporaryDirectory() as folder,
        timed(Sampler, "label", "with sample"),
        timed(TileFiles, "read_all", "without"),
        timed(Labeller, "label", "without"),
        timed(report, "_write", "page", time.process_time),
    ):
        result = tile_segment.segment(scan, f"{folder}/", workers=1)
        size, whole = os.path.getsize(result.report), time.process_time()
    added = spent["with sample"] - spent["without"] + spent["page"]
    print(f"{result.points:,} points: {size / 1e6:.1f} MB; {added:.2f} of {whole:.1f} CPU s ({added / whole:.1%})")
