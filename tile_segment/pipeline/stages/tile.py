"""The tile stage: one parallel pass that copies the scene's coordinates into the tile store."""

from functools import partial

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.pipeline.execution.resources import RANGE_BYTES_PER_POINT
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.sort import sort_across_ranges
from tile_segment.storage.scans.scene import Scene, UnusableSceneError
from tile_segment.storage.work.tiles import TileFiles, TileStore
from tile_segment.tiling.tiles import sort_into_tiles

BRIEF_RANGES = 8  # a scene of so few is gone before anyone could open its store, and importing zarr takes 0.15 s


def split_into_tiles(scene: Scene, settings: Settings, runner: Runner) -> TileStore:
    identities, sizes = [source.identity for source in scene.sources], [len(part) for part in scene.ranges]
    folder = runner.work.folder(
        "tile", identities, sizes, settings.units, settings.tile_size, scene.classes, scene.bounds
    )
    tiles = TileFiles.create(folder, scene)
    if runner.work.is_kept or len(sizes) > BRIEF_RANGES:
        tiles.describe(scene)
    results = [(tiles.shard(number), tiles.boxes(number)) for number in range(len(sizes))]
    stage = Stage("tile", partial(_tile_range, scene, tiles, settings.tile_size), results, sizes)
    runner.run(stage, task_bytes=range_bytes(scene))
    store = TileStore.open(tiles, scene)
    if not store.stored.points and (scene.bounds or scene.classes):
        chosen = " and ".join(f"--{name}" for name in ("bounds", "classes") if getattr(scene, name))
        raise UnusableSceneError(f"No point is left by {chosen}. Check that against the file's own values.")
    return sort_across_ranges(store, runner)


def range_bytes(scene: Scene) -> int:
    """The memory that a task on one range takes."""
    return RANGE_BYTES_PER_POINT * max(map(len, scene.ranges), default=0)


def _tile_range(scene: Scene, tiles: TileFiles, tile_size: float, number: int) -> None:
    part = scene.ranges[number]
    source = scene.sources[part.source]
    xyz, usable = scene.read_coordinates(part)
    y = xyz[usable.argmax(), 1] * source.scale[1] + source.offset[1] if len(xyz) else 0.0
    tiles.write(number, sort_into_tiles(xyz, usable, np.abs(source.metres_per_unit(y) * source.scale), tile_size))
