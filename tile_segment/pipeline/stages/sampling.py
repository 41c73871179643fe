"""Labels each range, and stores its share of the report's sample while its points are at hand."""

from dataclasses import dataclass, fields

import numpy as np

from tile_segment.pipeline.stages.labels import Labeller
from tile_segment.report import sample
from tile_segment.report.sample import DrawnPoints
from tile_segment.shapes.surface import project
from tile_segment.storage import files
from tile_segment.storage.work import tables


@dataclass(frozen=True)
class Sampler:
    """Safe to call from many threads."""

    labeller: Labeller
    folder: str  # in the work directory

    def label(self, number: int) -> dict[str, np.ndarray]:
        """What `Labeller.label` gives."""
        stored = self.labeller.tiles.files.read_all(number)
        values = self.labeller.label(number, stored)
        tables.save(self._url(number), self._draw(number, stored, values))
        return values

    def load(self, number: int) -> DrawnPoints:
        if not files.exists(self._url(number)):  # it was damaged, and its range is written already
            self.label(number)
        return tables.load(self._url(number), DrawnPoints)

    def _url(self, number: int) -> str:
        return f"{self.folder}/sample-{number:05}.parquet"

    def _draw(self, number: int, stored: np.ndarray, values: dict[str, np.ndarray]) -> DrawnPoints:
        tiles, source = self.labeller.tiles, self.labeller.scene.ranges[number].source
        rate = sample.MOST_POINTS / max(tiles.stored.points, 1)
        drawn = stored[:, sample.draw_rows(stored.shape[1], rate, seed=number)]
        labels = {field.name: values[field.name][drawn[3]] for field in fields(DrawnPoints) if field.name in values}
        xyz = tiles.frame.place(source, np.ascontiguousarray(drawn[:3].T))
        residual, normal = project(self.labeller.shapes, labels["instance"], xyz)
        coarse = (np.nan_to_num(normal) * 15).round().astype(np.int8)  # enough for shading, and it packs well
        return DrawnPoints(xyz, coarse, np.abs(residual), **labels)
