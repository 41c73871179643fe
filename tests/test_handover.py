"""What inference leaves in memory for merging."""

import shutil

from support.runs import contents, run

from tile_segment.merge.job import merging as job
from tile_segment.pipeline.execution import handover


def test_merging_searches_for_neighbours_only_if_an_earlier_run_inferred(tmp_path, monkeypatch, yard, write_scan):
    searches, search = [], job.find_neighbours
    monkeypatch.setattr(job, "find_neighbours", lambda *arguments: searches.append(1) or search(*arguments))
    scan = write_scan(tmp_path / "yard.las", yard.xyz)
    run(scan, tmp_path, device="cpu", geometry=True)
    handed_over, [merged] = contents(tmp_path / "out.las"), (tmp_path / "work").glob("merge-*")
    jobs = len(list(merged.glob("*.labels")))
    assert jobs > 1 and not searches

    for folder in (merged, *(tmp_path / "work").glob("stitch-*")):
        shutil.rmtree(folder)
    run(scan, tmp_path, device="cpu", geometry=True)
    assert len(searches) == jobs and contents(tmp_path / "out.las") == handed_over


def test_what_nobody_takes_does_not_pile_up():
    for number in range(10):
        handover.leave(str(number), number)
    assert [handover.take(str(number)) for number in range(10)] == [None] * 8 + [8, 9]
    assert handover.take("9") is None
