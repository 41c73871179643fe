"""Simulated scans, merged as a run merges them. They are new to the network, so it errs in them as it does in use."""

from collections.abc import Iterator, Mapping

import numpy as np

from tile_segment.configs.recipe import Recipe
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.job import score_edges
from tile_segment.merge.job.decisions import decide
from tile_segment.merge.job.merging import Ground, merge_job
from tile_segment.merge.pieces import Pieces
from tile_segment.storage.weights import load_scale_weights
from tile_segment.tiling.job import whole_job
from tile_segment.training.scenes import FIRST_SEED, simulated_scans
from tile_segment.training.simulator import Scan


def new_scans(recipe: Recipe, points: Mapping[str, int]) -> Iterator[tuple[str, Scan, np.random.Generator]]:
    """Each scan, with its kind and a generator of its own. `points` replaces the recipe's for some kinds."""
    for kind, count in recipe.scenes.items():
        part = recipe.model_copy(
            update={"scenes": {kind: count}, "scene_points": points.get(kind, recipe.scene_points)}
        )
        yield from ((kind, *each) for each in simulated_scans(part, FIRST_SEED // 2))


def merged(xyz: np.ndarray, engine: CpuEngine) -> tuple[np.ndarray, Pieces]:
    """The piece of each point, and the pieces."""
    scored = score_edges(xyz, engine, load_scale_weights(), None)
    ground = Ground(scored.cloud, scored.cells, scored.neighbours)
    labels, pieces = merge_job(whole_job(xyz), ground, decide(scored), "mean-linkage")
    return labels.piece, pieces
