"""Where along a cylinder or a torus it was seen, and whether that much makes it a pipe."""

from dataclasses import dataclass

import numpy as np
import shapely

from tile_segment.meshing.charts import Charts
from tile_segment.meshing.faces import within_seams
from tile_segment.primitives import TORUS

BRIDGED_METRES = 0.25  # a gap is left open if it is longer than this, or than the tube is thick
LEAST_ARC = np.radians(70)  # round the tube, on average. One station sees twice that
FARTHEST_UNSEEN = 0.35  # metres, from the back of a pipe to the part that was seen
SHORTEST, SHORTEST_BEND = 2.0, 0.5  # diameters: anything shorter is a flange, a motor or a tank
WIDEST_BEND, LONGEST_BEND = 6.0, np.radians(200)  # diameters, and its turn: beyond these it is an arch or a wheel
DENTED = 0.2  # of the radius: the most rms that a pipe has


@dataclass(frozen=True)
class Tube:
    stretches: np.ndarray  # (k, 2), rising: metres along a cylinder's axis from its centre, or radians round a torus's
    arc: float  # radians round the tube that were seen, on average

    @classmethod
    def of(cls, charts: Charts, row: int, region: shapely.Geometry, seam: np.ndarray) -> "Tube":
        shape, box = charts.shapes[row], shapely.box(*within_seams(charts, row, region, seam).ravel())
        along, radius, unit = (
            (0, shape["second"], shape["radius"]) if shape["kind"] == TORUS else (1, shape["radius"], 1)
        )
        parts = shapely.get_parts(shapely.intersection(shapely.force_2d(region), box))
        starts, ends = np.sort(shapely.bounds(parts)[:, along::2], axis=0).T
        is_gap = starts[1:] - ends[:-1] > min(2 * radius, BRIDGED_METRES)
        stretches = np.column_stack([starts[np.append(True, is_gap)], ends[np.append(is_gap, True)]])
        return cls(stretches / unit, shapely.area(parts).sum() / radius / np.diff(stretches).sum())

    def is_pipe(self, shape: np.void, rms: float) -> bool:
        """Or a pipe's bend. As a solid it then adds little to what was seen."""
        radius, extent = shape["second" if shape["kind"] == TORUS else "radius"], np.diff(self.stretches).sum()
        unseen = 2 * radius * np.sin(max(2 * np.pi - self.arc, 0) / 4)
        if self.arc < LEAST_ARC or unseen > FARTHEST_UNSEEN or rms > DENTED * radius:
            return False
        if shape["kind"] != TORUS:
            return extent >= SHORTEST * 2 * radius
        is_bend = radius < shape["radius"] <= WIDEST_BEND * 2 * radius  # a fatter one would pass through itself
        return is_bend and SHORTEST_BEND * 2 * radius / shape["radius"] <= extent <= LONGEST_BEND
