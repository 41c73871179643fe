"""What `segment`, `segment_points` and `mesh` return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa


@dataclass(frozen=True)
class Result:
    """Where a run's results are, and a summary of them."""

    outputs: list[str]  # the labelled scans, in the order of the inputs
    table: str  # the Parquet table of instances
    report: str  # the HTML page
    points: int
    labelled: int  # points on an instance
    cells: int  # that the network saw, halos included
    jobs: int
    instances: dict[str, int]  # how many of each primitive
    voxel_size: float  # metres
    noise: float  # metres
    seconds: dict[str, float]  # by stage
    objects: dict[str, int] | None = None  # how many of each class, if they were asked for
    object_table: str | None = None  # likewise
    work: str | None = None  # the work directory, if it was kept
    edges: str | None = None  # the folder of the edge tables, with keep_edges


@dataclass(frozen=True)
class Labels:
    """A row per input point, and the table of instances. Lengths are in metres."""

    instance: "np.ndarray"  # (n,) uint32 from 1; 0 is none
    primitive: "np.ndarray"  # (n,) uint8, an index into tile_segment.primitives.NAMES
    table: "pa.Table"  # a row per instance
    normals: "np.ndarray"  # (n, 3) float32; NaN where the point is not finite
    denoised: "np.ndarray"  # (n, 3) float64: each point moved onto its surface
    object: "np.ndarray | None" = None  # (n,) uint32 from 1; 0 is none. These three need objects=True
    object_class: "np.ndarray | None" = None  # (n,) uint8
    object_table: "pa.Table | None" = None  # a row per object


@dataclass(frozen=True)
class Mesh:
    """The light model's triangles. Instances that meet share their vertices."""

    vertices: "np.ndarray"  # (v, 3) float64, in the scan's coordinates and units
    triangles: "np.ndarray"  # (t, 3) int32
    instance: "np.ndarray"  # (t,) uint32: the id of each triangle's instance
    tolerance: float  # metres
