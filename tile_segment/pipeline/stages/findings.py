"""What a run has found in a scene, for the stages that write it out."""

from dataclasses import dataclass

import pyarrow as pa

from tile_segment.merge.scene.scale import Scale
from tile_segment.pipeline.stages.labels import Labeller


@dataclass(frozen=True)
class Findings:
    url: str  # in the work directory; its name stands for everything here
    labeller: Labeller
    table: pa.Table  # of the instances, as users get it
    object_table: pa.Table | None
    classes: dict[int, str]  # of the objects; empty without them
    scale: Scale
    jobs: int
    cells: int  # halos included
    edges: str | None  # the folder of the edges, if they are kept
