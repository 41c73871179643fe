"""What a run has found in a scene, for the stages that write it out."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from tile_segment.merge.scene.measures import InstanceTable, measure
from tile_segment.merge.scene.scale import Scale
from tile_segment.merge.scene.stitch import Surfaces
from tile_segment.merge.scene.tallies import Tally
from tile_segment.pipeline.stages.labels import Labeller
from tile_segment.storage.exports.instances import instance_table


@dataclass(frozen=True)
class Findings:
    url: str  # in the work directory; its name stands for everything here
    labeller: Labeller
    instances: InstanceTable
    surfaces: Surfaces
    object_table: pa.Table | None
    classes: dict[int, str]  # of the objects; empty without them
    scale: Scale
    jobs: int
    cells: int  # halos included
    edges: str | None  # the folder of the edges, if they are kept

    def table(self, tallies: Iterable[Tally]) -> pa.Table:
        """Of the instances, as users get it. It needs the tally of every range."""
        sizes = measure(self.instances, Tally.total(tallies, len(self.instances.points)))
        return instance_table(self.instances, sizes, self.labeller.scene, self.labeller.tiles.frame, self.scale)
