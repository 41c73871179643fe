"""The planes as GeoParquet, and the instance table as CSV."""

import json
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pyproj
import shapely

from tile_segment.meshing.assembly import Model
from tile_segment.storage.exports.models.shapes import axis_ends
from tile_segment.storage.exports.results import StoredResult
from tile_segment.storage.scans.las.extra_bytes import OUR_DESCRIPTION

LEVEL = 0.5  # degrees of slope, below which a plane faces no way


def write_parquet(file: IO[bytes], model: Model, result: StoredResult) -> None:
    rows = np.array(sorted(model.regions), np.int64)
    normal = model.charts.axes[rows, 2]
    east, north, up = (normal * np.where(normal[:, 2:] < 0, -1, 1)).T
    slope, aspect = np.degrees([np.arctan2(np.hypot(east, north), up), np.arctan2(east, north) % (2 * np.pi)])
    area = np.array([model.regions[row].area for row in rows], float) / result.metadata("metres_per_length_unit") ** 2
    outlines = [[[*map(result.to_file, rings)] for rings in model.outline(row)] for row in rows]
    polygons = [shapely.MultiPolygon([(rings[0], rings[1:]) for rings in parts]) for parts in outlines]
    columns = {
        **{name: result.table[name].take(rows) for name in ("instance", "points", "rms")},
        "slope": slope,
        "aspect": pa.array(aspect, mask=slope < LEVEL),
        "area": area,
        "geometry": pa.array(shapely.to_wkb(polygons, flavor="iso"), pa.binary()),
    }
    crs = result.sources[0].crs
    geometry = {"encoding": "WKB", "geometry_types": ["MultiPolygon Z"], "crs": crs and pyproj.CRS(crs).to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    metadata = {"geo": json.dumps(geo), "creator": OUR_DESCRIPTION}
    pq.write_table(pa.table(columns, metadata=metadata), file, compression="zstd")


def write_csv(file: IO[bytes], result: StoredResult) -> None:
    table, names = result.table, [f"{end}_{axis}" for end in ("start", "end") for axis in "xyz"]
    for name, values in zip(names, result.to_file(axis_ends(result)).reshape(-1, 6).T, strict=True):
        table = table.append_column(name, pa.array(values, mask=np.isnan(values)))
    pyarrow.csv.write_csv(table, file)
