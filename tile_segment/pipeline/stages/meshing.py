"""The stages that turn a finished result into its light model, out of core."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tile_segment.meshing.assembly import Model, weld
from tile_segment.meshing.charts import Charts
from tile_segment.meshing.corners import close_corners
from tile_segment.meshing.creases import Neighbours
from tile_segment.meshing.joints import share_corners
from tile_segment.meshing.outlines import Outline
from tile_segment.meshing.parts import Mesher, Parts
from tile_segment.meshing.patches import Batches
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.storage.exports.models.shapes import shapes_of
from tile_segment.storage.exports.results import StoredResult
from tile_segment.storage.work.parcels import pack, unpack
from tile_segment.storage.work.shards import read_shard, write_shard

OUTLINES_AT_ONCE = 128
PROCESS_POINTS = 3_000_000  # on instances; with fewer, starting processes takes longer than they save
TASK_BYTES = 700_000_000


def build_model(result: StoredResult, tolerance: float | None, runner: Runner) -> Model:
    """The model in memory, in the result's local coordinates. Points wait in the work directory."""
    spacing, points = result.metadata("spacing_metres"), result.column("points")
    tolerance = tolerance or max(3 * result.metadata("noise_metres"), spacing / 4)
    charts = Charts.of(*shapes_of(result), tolerance, spacing)
    mesher = Mesher(charts, Batches.plan(points, result.boxes, spacing, tolerance), tolerance, spacing)
    folder, total, parts = runner.work.folder("mesh"), int(points.sum()), Parts()
    pack(f"{folder}/mesher", mesher)

    def each(name: str, task: Callable[[Mesher, Any], Any], items: Sequence) -> Iterator[Any]:
        """What `task(mesher, item)` gives for each item."""
        urls = [f"{folder}/{name}-{number:05}" for number in range(len(items))]
        for url, item in zip(urls, items, strict=True):
            pack(f"{url}.in", item)
        sizes = np.diff(np.linspace(0, total, len(urls) + 1).astype(int)).tolist()
        if urls:
            stage = Stage(
                name, partial(_serve, task, f"{folder}/mesher", f"{folder}/{name}"), [[url] for url in urls], sizes
            )
            runner.run(stage, task_bytes=TASK_BYTES)
        return map(unpack, urls)

    shards: dict[int, list[str]] = defaultdict(list)
    spilled = [(number, f"{folder}/points-{number:05}") for number in range(len(result.ranges))]
    for (_, url), batches in zip(spilled, each("read", partial(_spill, result), spilled), strict=True):
        for batch in batches:
            shards[batch].append(url)
    # Half of the work on a small instance holds the interpreter lock.
    with runner.on_processes(TASK_BYTES) if total > PROCESS_POINTS else nullcontext():
        parts.add(each("outline", _trace, sorted(shards.items())))
        parts.add(each("unite", Mesher.join, [parts.patches.popitem() for _ in range(len(parts.patches))]))
        groups = _fit_together(mesher, result.boxes, parts.outlines)
        parts.outlines.clear()
        parts.add(each("faces", Mesher.fill, groups))
    _mesher.cache_clear()
    return Model(*weld(parts.faces, tolerance), tolerance, charts, parts.regions, parts.tubes)


_mesher = lru_cache(maxsize=1)(unpack)  # read once by each process


def _serve(task: Callable[[Mesher, Any], Any], mesher_url: str, stem: str, number: int) -> None:
    pack(f"{stem}-{number:05}", task(_mesher(mesher_url), unpack(f"{stem}-{number:05}.in")))


def _spill(result: StoredResult, mesher: Mesher, item: tuple[int, str]) -> list[int]:
    """Store a range's points as a shard with a chunk for each batch. Returns the batches that it has points of."""
    chunks = list(mesher.batches.share_out(*result.read(result.ranges[item[0]])))
    write_shard(item[1], max(len(mesher.batches), 1), chunks)
    return [batch for batch, _ in chunks]


def _trace(mesher: Mesher, item: tuple[int, list[str]]) -> Parts:
    batch, urls = item
    return mesher.trace(chunk for url in urls for _, chunk in read_shard(url, len(mesher.batches), [batch]))


def _fit_together(mesher: Mesher, boxes: np.ndarray, outlines: dict[int, Outline]) -> list[list[tuple]]:
    """The arguments of each `Mesher.fill`."""
    neighbours, rows = Neighbours(mesher.charts, boxes, outlines), sorted(outlines)
    groups = [rows[start : start + OUTLINES_AT_ONCE] for start in range(0, len(rows), OUTLINES_AT_ONCE)]
    corners = {row: close_corners(edges) for group in groups for row, edges in neighbours.snap(group).items()}
    corners = share_corners(mesher.charts, corners, mesher.tolerance)
    return [[(row, outlines[row], corners[row]) for row in group] for group in groups]
