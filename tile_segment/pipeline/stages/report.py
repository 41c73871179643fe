"""The report stage: one task joins the ranges' samples and writes the page."""

from functools import partial

import numpy as np

import tile_segment
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.labels import Labeller
from tile_segment.pipeline.stages.sampling import Sampler
from tile_segment.pipeline.stages.write import read_ahead, table_of
from tile_segment.report.content import Facts
from tile_segment.report.document import build_report
from tile_segment.report.sample import Sample
from tile_segment.storage.exports.outputs import Outputs
from tile_segment.storage.exports.reports import public_name, save_report
from tile_segment.storage.scans import las

NAMED_INPUTS = 20
_READERS = 8  # the samples are small, so object storage spends its time waiting


def write_report(sampler: Sampler, source: las.Source, outputs: Outputs, target: str, runner: Runner) -> None:
    """`source` is any of the scene's, as all have one coordinate system."""
    task = partial(_write, sampler, _facts(sampler.labeller, source, outputs, runner), target)
    runner.run(Stage("report", task, [[target]], [sampler.labeller.scene.points]), task_bytes=0)


def _write(sampler: Sampler, facts: Facts, target: str, _: int) -> None:
    sample = Sample.join([*read_ahead(sampler.load, range(len(sampler.labeller.scene.ranges)), _READERS)])
    save_report(target, build_report(sample, table_of(sampler.labeller), facts))


def _facts(labeller: Labeller, source: las.Source, outputs: Outputs, runner: Runner) -> Facts:
    jobs, settings, tracker = labeller.tasks.jobs, labeller.tasks.settings, runner.tracker
    frame, names = jobs.tiles.frame, labeller.found.classes if labeller.found else {}
    return Facts(
        inputs=[public_name(url) for url in outputs.inputs[:NAMED_INPUTS]],
        files=len(outputs.inputs),
        crs=source.crs_name if source.crs else "",
        units=source.units_note,
        geographic=source.geographic,
        corner=frame.in_file_coordinates(np.zeros(3)).tolist(),
        metres_per_unit=(frame.gain / frame.step).tolist(),
        points=labeller.scene.points,
        considered=jobs.tiles.stored.points,
        cells=int(labeller.stitched.cells.sum()),
        jobs=len(jobs.plan),
        spacing=labeller.stitched.scale.spacing,
        noise=labeller.stitched.scale.noise,
        voxel=labeller.stitched.scale.voxel,
        machine=runner.work.manifest["machine"],
        seconds=dict(tracker.seconds),
        kept={name: stage.kept / max(stage.total, 1) for name, stage in tracker.stages.items()},
        settings=settings.model_dump() | {"model": settings.model and public_name(settings.model)},
        class_names=[names.get(value, "none") for value in range(max(names, default=0) + 1)],
        version=tile_segment.__version__,
    )
