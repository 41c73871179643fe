"""The outline of a fitted instance on its chart, from all its points or from patches of them."""

from dataclasses import dataclass

import numpy as np
import shapely

from tile_segment.meshing.charts import Charts
from tile_segment.meshing.corners import close_corners
from tile_segment.meshing.cover import Cover, without_specks
from tile_segment.meshing.edges import straighten
from tile_segment.meshing.rings import Rings


@dataclass(frozen=True)
class Outline:
    edges: Rings  # straightened
    seam: np.ndarray  # (2,) where the chart's periods start
    region: shapely.Geometry  # as it is without its neighbours

    @classmethod
    def of(cls, rings: Rings, seam: np.ndarray, tolerance: float) -> "Outline":
        edges = straighten(rings, tolerance)
        return cls(edges, seam, close_corners(edges).region())


def trace_outline(charts: Charts, row: int, xyz: np.ndarray, tolerance: float) -> Outline:
    uv = charts.flatten(row, xyz)
    seam = charts.choose_seam(row, uv)
    return Outline.of(Cover.of(charts.continued(row, uv, seam), tolerance).rings(), seam, tolerance)


def trace_patch(charts: Charts, row: int, xyz: np.ndarray, tolerance: float) -> shapely.Geometry:
    """What a part of a large instance covers. Patches overlap, and share one seam."""
    uv = charts.continued(row, charts.flatten(row, xyz), -charts.period[row] / 2)
    return Cover.of(uv, tolerance).rings().region()


def join_patches(charts: Charts, row: int, patches: list[shapely.Geometry], tolerance: float) -> Outline:
    return Outline.of(without_specks(Rings.of(shapely.union_all(patches))), -charts.period[row] / 2, tolerance)
