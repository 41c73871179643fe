"""Triangles for a region on a chart. A curved surface is first cut into cells that are flat within the tolerance."""

from dataclasses import dataclass

import manifold3d
import numpy as np
import shapely

from tile_segment.meshing.charts import Charts
from tile_segment.meshing.rings import Rings


@dataclass(frozen=True)
class Faces:
    """The triangles of one instance, or of a part of it."""

    row: int
    vertices: np.ndarray  # (v, 3)
    triangles: np.ndarray  # (t, 3) int32


def within_seams(charts: Charts, row: int, region: shapely.Geometry, seam: np.ndarray) -> np.ndarray:
    """The bounds (2, 2) of the region, less what lies beyond the chart's seams and poles."""
    low, high = np.reshape(region.bounds, (2, 2))
    repeats, (bottom, top) = np.isfinite(seam), charts.poles[row]
    end = np.add(seam, charts.period[row], where=repeats, out=np.full(2, np.inf))
    return np.array([low.clip(seam).clip([-np.inf, bottom]), high.clip(max=end).clip(max=[np.inf, top])])


def tessellate(charts: Charts, row: int, region: shapely.Geometry, seam: np.ndarray) -> Faces:
    if np.isfinite(charts.step[row, 0]):
        low, high = within_seams(charts, row, region, seam)
        u, v = (_cuts(low[axis], high[axis], charts.step[row, axis]) for axis in range(2))
        cells = shapely.box(u[:-1, None], v[:-1], u[1:, None], v[1:]).ravel()
        pieces = shapely.get_parts(shapely.intersection(shapely.force_2d(region), cells))
        region = pieces[shapely.area(pieces) > 0]
    rings = Rings.of(region)
    uv = np.ascontiguousarray(rings.rows[:, :2])
    loops, outer = np.split(uv, rings.starts[1:-1]), np.flatnonzero(~rings.is_hole)
    triangles = [
        manifold3d.triangulate(loops[first:stop], allow_convex=False) + rings.starts[first]
        for first, stop in zip(outer, [*outer[1:], len(loops)], strict=False)
    ]
    return Faces(row, charts.lift(row, uv), np.concatenate([np.empty((0, 3)), *triangles]).astype(np.int32))


def _cuts(low: float, high: float, step: float) -> np.ndarray:
    between = np.arange(np.floor(low / step) + 1, np.ceil(high / step)) * step
    return np.array([low, *between, high])
