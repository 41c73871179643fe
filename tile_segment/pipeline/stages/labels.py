"""Brings the jobs' labels back into the order of the input, one range at a time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tile_segment.configs.settings import Settings
from tile_segment.merge.scene.tallies import Tally
from tile_segment.pipeline.execution.runner import Runner
from tile_segment.pipeline.stages.collect import collect_labels
from tile_segment.pipeline.stages.jobs import Merged
from tile_segment.pipeline.stages.stitch import Stitched
from tile_segment.pipeline.stages.survey import Jobs
from tile_segment.shapes.surface import project
from tile_segment.storage.exports.instances import length_unit
from tile_segment.storage.scans.scene import Scene

if TYPE_CHECKING:
    from tile_segment.pipeline.stages.objects import FoundObjects

LABELS: dict[str, np.dtype] = {"instance": np.dtype(np.uint32), "primitive": np.dtype(np.uint8)}
OBJECTS: dict[str, np.dtype] = {"object": np.dtype(np.uint32), "object_class": np.dtype(np.uint8)}
NORMALS = ("NormalX", "NormalY", "NormalZ")
GEOMETRY: dict[str, np.dtype] = dict.fromkeys((*NORMALS, "residual"), np.dtype(np.float32))


def dimensions(settings: Settings) -> dict[str, np.dtype]:
    """What a run adds to each point."""
    return LABELS | (OBJECTS if settings.objects else {}) | (GEOMETRY if settings.geometry else {})


@dataclass(frozen=True)
class Labelled:
    """One range."""

    values: dict[str, np.ndarray]  # the added dimensions. A point with no position has no instance, and NaN geometry
    surface: np.ndarray  # as the instance, but with the clutter
    rows: np.ndarray  # of the points that have a position, in the order of the tile store
    xyz: np.ndarray  # (len(rows), 3), in the scene's frame
    tally: Tally


class Labeller:
    """Safe to call from many threads."""

    def __init__(
        self, scene: Scene, jobs: Jobs, merged: Merged, stitched: Stitched, found: "FoundObjects | None", runner: Runner
    ) -> None:
        self.scene, self.tiles, self.geometry = scene, jobs.tiles, merged.geometry
        self.shapes, self._found = stitched.instances.table.shapes, found
        self._of_piece = np.append(stitched.instances.of_piece, np.uint32(0))  # piece -1 finds the 0
        self._primitive = np.append(np.uint8(0), stitched.instances.table.primitive)
        firsts = np.cumsum(stitched.pieces) - stitched.pieces
        self._labels = collect_labels(jobs, merged.labels, firsts, merged.geometry, runner)
        if found:
            self._object_labels = collect_labels(jobs, found.labels, found.firsts, False, runner)

    def label(self, number: int) -> Labelled:
        part, geometry = self.scene.ranges[number], self.geometry
        stored = self.tiles.files.read_all(number)
        surface = np.zeros(len(part), np.uint32)
        local = np.full((4, len(part) if geometry else 0), np.nan, np.float32)
        for labels in self._labels.of_range(number):
            rows = stored[3].take(labels.places)
            surface[rows] = self._of_piece.take(labels.piece)
            if labels.normal is not None:
                normal = labels.normal.T.astype(np.float32)
                local[:3, rows] = normal / np.maximum(np.linalg.norm(normal, axis=0), 1)
                local[3, rows] = labels.offset
        instance = surface * (surface <= len(self.shapes))
        values = {"instance": instance, "primitive": self._primitive.take(instance)}
        if self._found:
            values |= self._objects(self._found, number, stored[3])
        xyz, on_instance = self.tiles.frame.place(part.source, stored[:3].T), instance.take(stored[3])
        labelled = Labelled(values, surface, stored[3], xyz, Tally.of(self.shapes, on_instance, xyz))
        if not geometry:
            return labelled
        residual, normal = project(self.shapes, on_instance, xyz)
        fitted = np.flatnonzero(~np.isnan(residual))
        rows = stored[3].take(fitted)
        local[:3, rows], local[3, rows] = normal[fitted].T, residual[fitted]
        local[3] /= length_unit(self.scene)
        values.update(zip(GEOMETRY, local, strict=True))
        return labelled

    def _objects(self, found: "FoundObjects", number: int, rows: np.ndarray) -> dict[str, np.ndarray]:
        ids = np.zeros(len(self.scene.ranges[number]), np.uint32)
        for labels in self._object_labels.of_range(number):
            ids[rows.take(labels.places)] = found.objects.of_piece.take(labels.piece)
        return {"object": ids, "object_class": np.append(np.uint8(0), found.objects.table.object_class).take(ids)}
