"""The table of objects that users get, in the file's coordinates and units."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tile_segment.storage.exports.instances import length_unit
from tile_segment.storage.scans.scene import Scene
from tile_segment.tiling.frame import Frame

if TYPE_CHECKING:
    from tile_segment.objects.stitch import ObjectTable

FORMAT_KEY, FORMAT_VERSION = b"tile_segment_objects_format", 1


def object_table(
    found: "ObjectTable", classes: Mapping[int, str], scene: Scene, frame: Frame, patch: float
) -> pa.Table:
    """`patch` is the size of a patch in metres."""
    unit, count = length_unit(scene), len(found.points)
    starts = np.searchsorted(found.members.owner, np.arange(count + 1)).astype(np.int32)
    columns = {
        "object": np.arange(1, count + 1, dtype=np.uint32),
        "object_class": found.object_class,
        "class_name": pa.array([classes.get(value) for value in range(256)], pa.string()).take(found.object_class),
        "points": found.points,
        **dict(zip("xyz", frame.in_file_coordinates(found.boxes.centre * patch).T, strict=True)),
        **dict(zip(("length", "width", "height"), found.boxes.size.T * (patch / unit), strict=True)),
        "heading": found.boxes.heading,
        "instances": pa.ListArray.from_arrays(starts, found.members.instance.astype(np.uint32)),
    }
    metadata = {
        FORMAT_KEY: str(FORMAT_VERSION),
        "crs": scene.sources[0].crs or "",
        "metres_per_length_unit": repr(unit),
        "patch_metres": repr(float(patch)),
    }
    return pa.table(columns, metadata=metadata)
