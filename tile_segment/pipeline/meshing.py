"""From a finished result to its light model, out of core and on all cores."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np
import shapely
from dask.system import CPU_COUNT

from tile_segment.errors import TileSegmentError
from tile_segment.pipeline.progress import Reporter, Tracker
from tile_segment.primitives import FREE_FORM, PLANE, TORUS
from tile_segment.shapes.model.assembly import Model, weld
from tile_segment.shapes.model.charts import Charts
from tile_segment.shapes.model.corners import close_corners
from tile_segment.shapes.model.creases import Neighbours
from tile_segment.shapes.model.faces import Faces, tessellate, within_seams
from tile_segment.shapes.model.outlines import Outline, join_patches, trace_outline, trace_patch
from tile_segment.shapes.model.patches import Batches
from tile_segment.shapes.model.reliefs import mesh_free_form
from tile_segment.shapes.surface import RADIUS
from tile_segment.storage.models.shapes import shapes_of
from tile_segment.storage.models.spill import Spill, spilling
from tile_segment.storage.results import StoredResult

T = TypeVar("T")
OUTLINES_AT_ONCE = 128


@dataclass
class _Parts:
    """What the tasks have made so far. The keys are the instances' rows."""

    outlines: dict[int, Outline] = field(default_factory=dict)
    patches: list[tuple[int, shapely.Geometry]] = field(default_factory=list)
    faces: list[Faces] = field(default_factory=list)
    regions: dict[int, shapely.Geometry] = field(default_factory=dict)
    bends: dict[int, np.ndarray] = field(default_factory=dict)

    def add(self, other: "_Parts") -> None:
        self.outlines |= other.outlines
        self.patches += other.patches
        self.faces += other.faces
        self.regions |= other.regions
        self.bends |= other.bends


def build_model(
    result: StoredResult,
    tolerance: float | None = None,
    workers: int | None = None,
    reporter: Reporter | None = None,
    beside: str | None = None,
) -> Model:
    """The model in memory, in the result's local coordinates. Points wait on disk, `beside` a local file."""
    _check(tolerance, workers)
    spacing, points = result.metadata("spacing_metres"), result.column("points")
    tolerance = tolerance or max(3 * result.metadata("noise_metres"), spacing / 4)
    charts = Charts.of(*shapes_of(result), tolerance)
    batches, parts = Batches.plan(points, result.boxes, spacing, tolerance), _Parts()
    run = partial(_run, Tracker(reporter or Reporter()), workers or CPU_COUNT, int(points.sum()))
    with spilling(beside, len(batches)) as spill:
        list(run("read", partial(_spill_range, result, batches, spill), range(len(result.ranges))))
        for found in run("outline", partial(_trace_batch, charts, batches, spill, tolerance, spacing), spill.batches()):
            parts.add(found)
    _join_patches(charts, parts, tolerance)
    neighbours, rows = Neighbours(charts, result.boxes, parts.outlines), sorted(parts.outlines)
    groups = [rows[start : start + OUTLINES_AT_ONCE] for start in range(0, len(rows), OUTLINES_AT_ONCE)]
    for found in run("faces", partial(_fill_outlines, neighbours), groups):
        parts.add(found)
    return Model(*weld(parts.faces, tolerance), tolerance, charts, parts.regions, parts.bends)


def _check(tolerance: float | None, workers: int | None) -> None:
    if tolerance is not None and not (math.isfinite(tolerance) and tolerance >= 1e-9):
        raise TileSegmentError(
            f"A tolerance of {tolerance} m is not possible. Give a positive length, or leave it out."
        )
    if workers is not None and workers < 1:
        raise TileSegmentError(f"{workers} workers are too few. Give 1 or more, or leave it out.")


def _run(tracker: Tracker, threads: int, points: int, name: str, task: Callable[..., T], each: Sequence) -> Iterator[T]:
    """The results of `task` for each item, in order."""
    tracker.begin(name, points, [0])
    pool = ThreadPoolExecutor(threads)
    try:
        for done, found in enumerate(pool.map(task, each), 1):
            tracker.reach(name, 0, points * done // len(each))
            yield found
    finally:
        pool.shutdown(cancel_futures=True)  # no task may outlive the spilled points
    tracker.finish(name, 0)


def _spill_range(result: StoredResult, batches: Batches, spill: Spill, number: int) -> None:
    spill.write(number, batches.share_out(*result.read(result.ranges[number])))


def _trace_batch(
    charts: Charts, batches: Batches, spill: Spill, tolerance: float, spacing: float, number: int
) -> _Parts:
    parts = _Parts()
    for patch in batches.patches(spill.read(number)):
        if charts.kind[patch.row] == FREE_FORM:
            parts.faces += mesh_free_form(patch.row, patch.xyz, patch.core, tolerance, spacing)
        elif patch.is_whole:
            parts.outlines[patch.row] = trace_outline(charts, patch.row, patch.xyz, tolerance)
        elif patch.core.any():
            parts.patches.append((patch.row, trace_patch(charts, patch.row, patch.xyz, tolerance)))
    return parts


def _join_patches(charts: Charts, parts: _Parts, tolerance: float) -> None:
    of_row = defaultdict(list)
    while parts.patches:
        row, region = parts.patches.pop()
        of_row[row].append(region)
    parts.outlines |= {row: join_patches(charts, row, of_row.pop(row), tolerance) for row in list(of_row)}


def _fill_outlines(neighbours: Neighbours, rows: list[int]) -> _Parts:
    parts, charts = _Parts(), neighbours.charts
    for row, edges in zip(rows, neighbours.snap(rows), strict=True):
        region, seam = close_corners(edges).region(), neighbours.outlines[row].seam
        if region.area < neighbours.regions[row].area / 2:  # a sliver that lay across a crease
            region = neighbours.regions[row]
        if region.is_empty:
            continue
        parts.faces.append(tessellate(charts, row, region, seam))
        if charts.kind[row] == PLANE:
            parts.regions[row] = region
        elif charts.kind[row] == TORUS:
            parts.bends[row] = within_seams(charts, row, region, seam)[:, 0] / charts.shapes[row, RADIUS]
    return parts
