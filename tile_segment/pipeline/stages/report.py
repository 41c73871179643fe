"""The report stage: one task joins the ranges' tallies into the table, and their samples into the page."""

from collections.abc import Sequence
from functools import partial

import numpy as np

import tile_segment
from tile_segment.configs.settings import Settings
from tile_segment.pipeline.execution.progress import Tracker
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.findings import Findings
from tile_segment.pipeline.stages.sampling import Sampler
from tile_segment.pipeline.stages.write import read_ahead
from tile_segment.report.content import Facts
from tile_segment.report.document import build_report
from tile_segment.report.sample import DrawnPoints
from tile_segment.storage.exports.instances import write_table
from tile_segment.storage.exports.reports import public_name, save_report
from tile_segment.storage.scans import las

NAMED_INPUTS = 20
_READERS = 8  # the samples are small, so object storage spends its time waiting


def write_report(sampler: Sampler, found: Findings, facts: Facts, targets: list[str], runner: Runner) -> None:
    """`targets` are the hidden names of the table and of the page."""
    stage = Stage("report", partial(_write, sampler, found, facts, targets), [targets], [facts.points])
    runner.run(stage, task_bytes=0)


def _write(sampler: Sampler, found: Findings, facts: Facts, targets: list[str], _: int) -> None:
    kept = [*read_ahead(sampler.load, range(len(sampler.labeller.scene.ranges)), _READERS)]
    table = found.table(each.tally for each in kept)
    write_table(targets[0], table)
    save_report(targets[1], build_report(DrawnPoints.join([each.drawn for each in kept]), table, facts))


def facts_of(
    findings: Findings, source: las.Source, inputs: Sequence[str], settings: Settings, machine: str, tracker: Tracker
) -> Facts:
    """`source` is any of the scene's, as all have one coordinate system."""
    tiles, names = findings.labeller.tiles, findings.classes
    frame = tiles.frame
    return Facts(
        inputs=[public_name(url) for url in inputs[:NAMED_INPUTS]],
        files=len(inputs),
        crs=source.crs_name if source.crs else "",
        units=source.units_note,
        geographic=source.geographic,
        corner=frame.in_file_coordinates(np.zeros(3)).tolist(),
        metres_per_unit=(frame.gain / frame.step).tolist(),
        points=findings.labeller.scene.points,
        considered=tiles.stored.points,
        cells=findings.cells,
        jobs=findings.jobs,
        spacing=findings.scale.spacing,
        noise=findings.scale.noise,
        voxel=findings.scale.voxel,
        machine=machine,
        seconds=dict(tracker.seconds),
        kept={name: stage.kept / max(stage.total, 1) for name, stage in tracker.stages.items()},
        settings=settings.model_dump() | {"model": settings.model and public_name(settings.model)},
        class_names=[names.get(value, "none") for value in range(max(names, default=0) + 1)],
        version=tile_segment.__version__,
    )
