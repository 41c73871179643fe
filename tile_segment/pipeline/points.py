"""A run on an array of points: the same stages, with the work directory in memory."""

import uuid
from typing import cast

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.merge.scene.tallies import Tally
from tile_segment.pipeline.execution.progress import Reporter, Tracker
from tile_segment.pipeline.execution.resources import choose_resources
from tile_segment.pipeline.execution.runner import Runner
from tile_segment.pipeline.results import Labels
from tile_segment.pipeline.run import check_model, label_scene
from tile_segment.pipeline.stages.findings import Findings
from tile_segment.pipeline.stages.labels import NORMALS, dimensions
from tile_segment.pipeline.stages.write import read_ahead
from tile_segment.storage.scans.arrays import ArraySource
from tile_segment.storage.scans.scene import array_scene
from tile_segment.storage.work.directory import open_work


def run_points(xyz: np.ndarray, settings: Settings, reporter: Reporter) -> Labels:
    found, values, tallies = label_array(xyz, settings.model_copy(update={"geometry": True}), reporter)
    normals = np.column_stack([values[name] for name in NORMALS])
    denoised = xyz - np.nan_to_num(values["residual"][:, None] * normals)
    objects = values.get("object"), values.get("object_class"), found.object_table
    return Labels(values["instance"], values["primitive"], found.table(tallies), normals, denoised, *objects)


def label_array(
    xyz: np.ndarray, settings: Settings, reporter: Reporter
) -> tuple[Findings, dict[str, np.ndarray], list[Tally]]:
    """Also gives each point's added dimensions and its `surface`, and the tallies of the ranges."""
    resources, digest, scene = choose_resources(settings), check_model(settings), array_scene(xyz)
    kinds, tallies = dimensions(settings) | {"surface": np.dtype(np.uint32)}, []
    values = {name: np.full(len(xyz), np.nan if dtype.kind == "f" else 0, dtype) for name, dtype in kinds.items()}
    with open_work(f"memory://tile-segment-{uuid.uuid4().hex}") as work:
        try:
            found = label_scene(scene, digest, settings, Runner(work, resources, Tracker(reporter), None))
            parts = read_ahead(found.labeller.label, range(len(scene.ranges)), resources.cores)
            for part, labelled in zip(scene.ranges, parts, strict=True):
                rows = cast(ArraySource, scene.sources[part.source]).rows[part.start : part.stop]
                for name, column in (labelled.values | {"surface": labelled.surface}).items():
                    values[name][rows] = column
                tallies.append(labelled.tally)
        finally:
            work.discard()
    return found, values, tallies
