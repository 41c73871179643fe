"""The table that users get: a row per instance, in the file's coordinates and units."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tile_segment import primitives
from tile_segment.storage import files
from tile_segment.storage.scans.scene import Scene
from tile_segment.tiling.frame import Frame

if TYPE_CHECKING:
    from tile_segment.merge.scene.measures import Dimensions, InstanceTable
    from tile_segment.merge.scene.scale import Scale

FORMAT_VERSION = 2
_ADDED_IN_2 = ("noise", "arc", "radius_error", "direction_error", "confidence")


def length_unit(scene: Scene) -> float:
    """Metres per unit of the outputs' lengths: the file's horizontal unit, or 1 if that is no true length."""
    source = scene.sources[0]
    return 1.0 if source.geographic or source.web_mercator else float(source.metres_per_unit(0.0)[0])


def instance_table(found: "InstanceTable", sizes: "Dimensions", scene: Scene, frame: Frame, scale: "Scale") -> pa.Table:
    unit = length_unit(scene)
    size = 1 / unit

    def axes(pattern: str, values: np.ndarray) -> dict[str, np.ndarray]:
        return {pattern.format(axis): values[:, i] for i, axis in enumerate("xyz")}

    measures = {
        "rms": sizes.rms * size,
        **axes("{}", frame.in_file_coordinates(sizes.centre)),
        **axes("d{}", sizes.direction),
        "radius": sizes.radius * size,
        "minor_radius": sizes.minor_radius * size,
        "length": sizes.length * size,
        "half_angle": sizes.half_angle,
        "area": found.area * size**2,
        **axes("min_{}", frame.in_file_coordinates(found.low)),
        **axes("max_{}", frame.in_file_coordinates(found.high)),
        "noise": found.shapes["noise"] * size,
        "arc": found.arc,
        "radius_error": found.radius_error * size,
        "direction_error": found.direction_error,
        "confidence": found.confidence,
    }
    columns = {
        "instance": pa.array(np.arange(1, len(found.points) + 1, dtype=np.uint32)),
        "primitive": pa.array(primitives.NAMES).take(pa.array(found.primitive)),
        "points": pa.array(found.points, pa.int64()),
        **{name: pa.array(values.astype(float), mask=np.isnan(values)) for name, values in measures.items()},
    }
    metadata = {
        "tile_segment_format": str(FORMAT_VERSION),
        "crs": scene.sources[0].crs or "",
        "metres_per_length_unit": repr(unit),
        "metres_per_height_unit": repr(float(scene.sources[0].metres_per_unit(0.0)[2])),
        "voxel_metres": repr(float(scale.voxel)),
        "noise_metres": repr(float(scale.noise)),
        "spacing_metres": repr(float(scale.spacing)),
    }
    return pa.table(columns, metadata=metadata)


def upgraded(table: pa.Table) -> pa.Table | None:
    """A table of any released format as one of today's, with nulls for what it lacks. None for any other table."""
    version = (table.schema.metadata or {}).get(b"tile_segment_format")
    for name in _ADDED_IN_2 if version == b"1" else ():
        table = table.append_column(name, pa.nulls(len(table), pa.float64()))
    return table if version in (b"1", str(FORMAT_VERSION).encode()) else None


def write_table(url: str, table: pa.Table) -> None:
    with files.replacing(url, durable=True) as temporary, files.open_file(temporary, "wb") as file:
        pq.write_table(table, file, compression="zstd")
