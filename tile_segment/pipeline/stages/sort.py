"""The sort stage, which runs only where many ranges cover the same ground, as in a shuffled file.

A read there takes a few points from a chunk of every range, so its cost would grow with the scene. This is an external
merge sort: each pass joins FAN bands of shards into one, and cuts that into shards that lie side by side.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from tile_segment.pipeline.execution.resources import SORT_BYTES_PER_POINT
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.storage.work.sorted_tiles import SortedFiles
from tile_segment.storage.work.tiles import TileStore
from tile_segment.tiling import tiles
from tile_segment.tiling.chunks import deal_into_chunks

MOST_OVERLAP = 64  # overlapping chunks. With fewer, a pass would cost more than it saves
FAN = 16
SHARD_CHUNKS = 256


def sort_across_ranges(store: TileStore, runner: Runner) -> TileStore:
    bands, passes = np.arange(len(store.source) + 1), 0  # each band's first shard, then the end
    while store.index.depth() > MOST_OVERLAP and (len(bands) > 2 or not passes):
        passes += 1
        edges = [*bands[:-1:FAN], bands[-1]]
        cuts = {band: store.index.divide(band, SHARD_CHUNKS) for band in map(range, edges[:-1], edges[1:])}
        parts = [(band, box) for band, boxes in cuts.items() for box in boxes]
        files = SortedFiles(f"{store.files.folder}/sorted-{passes}")
        results = [[files.boxes(number)] for number in range(len(parts))]
        sizes = np.diff(np.linspace(0, store.stored.points, len(parts) + 1).astype(int)).tolist()
        stage = Stage("sort", partial(_sort_part, store, parts, files), results, sizes)
        runner.run(stage, task_bytes=SORT_BYTES_PER_POINT * SHARD_CHUNKS * tiles.CHUNK_POINTS)
        earlier, store = store.sorted, replace(store, sorted=files.open(len(parts)))
        if earlier:
            earlier.remove_points()
        bands = np.cumsum([0, *map(len, cuts.values())])
    return store


def _sort_part(store: TileStore, parts: list[tuple[range, np.ndarray]], files: SortedFiles, number: int) -> None:
    band, box = parts[number]
    xyz, traced = store.read_traced(box, band)
    traced = np.ascontiguousarray(traced)  # or each `take` would copy all of it
    chunks = [traced.take(rows, axis=1) for rows in deal_into_chunks(xyz, tiles.CHUNK_POINTS)]
    boxes = [store.frame.box_in_steps(store.source, chunk) for chunk in chunks]
    files.write(number, chunks, np.reshape(boxes, (-1, 2, 3)))
