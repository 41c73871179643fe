"""From a finished result to its light model, out of core and on all cores."""

from collections.abc import Iterator
from functools import partial
from typing import TypeVar

from tile_segment.configs.settings import load_settings
from tile_segment.errors import TileSegmentError
from tile_segment.meshing.assembly import Model, weld
from tile_segment.meshing.charts import Charts
from tile_segment.meshing.corners import close_corners
from tile_segment.meshing.creases import Neighbours
from tile_segment.meshing.joints import share_corners
from tile_segment.meshing.outlines import Outline
from tile_segment.meshing.patches import Batches
from tile_segment.pipeline.execution.pools import Mapper, on_processes, on_threads
from tile_segment.pipeline.execution.progress import Reporter, Tracker
from tile_segment.pipeline.execution.resources import choose_resources
from tile_segment.pipeline.stages.mesh_tasks import Mesher, Parts
from tile_segment.storage.exports.models.shapes import shapes_of
from tile_segment.storage.exports.results import StoredResult
from tile_segment.storage.work.spill import spilling
from tile_segment.tiling.frame import FARTHEST

T = TypeVar("T")
OUTLINES_AT_ONCE = 128
PROCESS_POINTS = 3_000_000  # on instances; with fewer, starting processes takes longer than they save
TASK_BYTES = 700_000_000


def build_model(
    result: StoredResult,
    tolerance: float | None = None,
    workers: int | None = None,
    reporter: Reporter | None = None,
    beside: str | None = None,
) -> Model:
    """The model in memory, in the result's local coordinates. Points wait on disk, `beside` a local file."""
    if tolerance is not None and not 1e-9 <= tolerance < FARTHEST:
        raise TileSegmentError(f"A tolerance of {tolerance} m cannot be met. Give a positive length, or leave it out.")
    cores = choose_resources(load_settings(None, {"workers": workers})).tasks_at_once(TASK_BYTES)
    spacing, points = result.metadata("spacing_metres"), result.column("points")
    tolerance = tolerance or max(3 * result.metadata("noise_metres"), spacing / 4)
    charts = Charts.of(*shapes_of(result), tolerance, spacing)
    batches = Batches.plan(points, result.boxes, spacing, tolerance)
    tracker, total = Tracker(reporter or Reporter()), int(points.sum())
    with spilling(beside, len(batches)) as spill:
        mesher, ranges = Mesher(charts, batches, spill, tolerance, spacing), range(len(result.ranges))
        with on_threads(mesher, cores) as run:
            list(_counted(tracker, total, "read", run(partial(_spill_range, result), ranges), len(ranges)))
        with (on_processes if cores > 1 and total > PROCESS_POINTS else on_threads)(mesher, cores) as run:
            parts = _make_parts(mesher, result, run, tracker, total)
    return Model(*weld(parts.faces, tolerance), tolerance, charts, parts.regions, parts.bends)


def _spill_range(result: StoredResult, mesher: Mesher, number: int) -> None:
    mesher.spill.write(number, mesher.batches.share_out(*result.read(result.ranges[number])))


def _make_parts(mesher: Mesher, result: StoredResult, run: Mapper, tracker: Tracker, total: int) -> Parts:
    parts, batches = Parts(), mesher.spill.batches()
    for found in _counted(tracker, total, "outline", run(Mesher.trace, batches), len(batches)):
        parts.add(found)
    for found in run(Mesher.join, [parts.patches.popitem() for _ in range(len(parts.patches))]):
        parts.add(found)
    groups = _fit_together(mesher, result, parts.outlines)
    parts.outlines.clear()
    for found in _counted(tracker, total, "faces", run(Mesher.fill, groups), len(groups)):
        parts.add(found)
    return parts


def _fit_together(mesher: Mesher, result: StoredResult, outlines: dict[int, Outline]) -> list[list[tuple]]:
    """The arguments of each `Mesher.fill`."""
    neighbours, rows = Neighbours(mesher.charts, result.boxes, outlines), sorted(outlines)
    groups = [rows[start : start + OUTLINES_AT_ONCE] for start in range(0, len(rows), OUTLINES_AT_ONCE)]
    corners = {row: close_corners(edges) for group in groups for row, edges in neighbours.snap(group).items()}
    corners = share_corners(mesher.charts, corners, mesher.tolerance)
    return [[(row, outlines[row], corners[row]) for row in group] for group in groups]


def _counted(tracker: Tracker, points: int, stage: str, results: Iterator[T], count: int) -> Iterator[T]:
    tracker.begin(stage, points, [0])
    for done, found in enumerate(results, 1):
        tracker.reach(stage, 0, points * done // count)
        yield found
    tracker.finish(stage, 0)
