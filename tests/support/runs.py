"""Small runs, and what they report."""

from pathlib import Path

import tile_segment

SMALL = {"tile_size": 3, "job_points": 8000}


class Log(tile_segment.Reporter):
    def __init__(self):
        self.notes, self.kept = [], {}

    def note(self, text):
        self.notes.append(text)

    def update(self, stage):
        self.kept.setdefault(stage.name, stage.kept / stage.total)


def contents(output):
    return Path(output).read_bytes(), Path(output).with_suffix(".parquet").read_bytes()


def run(scan, tmp_path, **settings):
    log = Log()
    options = SMALL | settings
    tile_segment.segment(scan, tmp_path / "out.las", work=tmp_path / "work", overwrite=True, reporter=log, **options)
    return log
