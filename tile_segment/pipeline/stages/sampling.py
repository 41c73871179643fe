"""Labels each range, and stores its tally and its share of the report's sample while its points are at hand."""

from dataclasses import dataclass, fields

import numpy as np

from tile_segment.merge.scene.tallies import Tally
from tile_segment.pipeline.stages.labels import Labelled, Labeller
from tile_segment.report import sample
from tile_segment.report.sample import DrawnPoints
from tile_segment.shapes.surface import project
from tile_segment.storage import files
from tile_segment.storage.work import tables


@dataclass(frozen=True)
class Kept:
    drawn: DrawnPoints
    tally: Tally


@dataclass(frozen=True)
class Sampler:
    """Safe to call from many threads."""

    labeller: Labeller
    folder: str  # in the work directory

    def label(self, number: int) -> dict[str, np.ndarray]:
        """The added dimensions of a range's points."""
        labelled = self.labeller.label(number)
        tables.save(self._url(number), Kept(self._draw(number, labelled), labelled.tally), packed=False)
        return labelled.values

    def load(self, number: int) -> Kept:
        if not files.exists(self._url(number)):  # it was damaged, and its range is written already
            self.label(number)
        return tables.load(self._url(number), Kept)

    def _url(self, number: int) -> str:
        return f"{self.folder}/sample-{number:05}.parquet"

    def _draw(self, number: int, labelled: Labelled) -> DrawnPoints:
        rate, values = sample.MOST_POINTS / max(self.labeller.tiles.stored.points, 1), labelled.values
        drawn = sample.draw_rows(len(labelled.rows), rate, seed=number)
        rows, xyz = labelled.rows.take(drawn), labelled.xyz[drawn]
        labels = {field.name: values[field.name].take(rows) for field in fields(DrawnPoints) if field.name in values}
        residual, normal = project(self.labeller.shapes, labels["instance"], xyz)
        coarse = (np.nan_to_num(normal) * 15).round().astype(np.int8)  # enough for shading, and it packs well
        return DrawnPoints(xyz, coarse, np.abs(residual), **labels)
