"""The rings of an outline, as arrays and as Shapely polygons."""

from dataclasses import dataclass

import numpy as np
import shapely

# Columns of a row. The first three are a place on the ring and the point spacing there. Once the ring is straightened,
# a row is the edge that starts near that place: its line is NORMAL . uv = OFFSET, and the normal points outwards.
# IS_BRIDGE says that it spans a gap between points, and ON_CREASE that its line is shared with a neighbour.
SPACING, NORMAL, OFFSET, ON_CREASE, IS_BRIDGE = 2, 3, 5, 6, 7
EDGE_WIDTH = 8


@dataclass(frozen=True)
class Rings:
    """The surface lies to the left of each ring. An outer ring is followed by its holes."""

    rows: np.ndarray  # (n, 2 or more), ring after ring
    starts: np.ndarray  # (r + 1,) int64
    is_hole: np.ndarray  # (r,) bool

    @classmethod
    def of(cls, region: shapely.Geometry) -> "Rings":
        """With the region's z as the spacing."""
        rings, part = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(region)), return_index=True)
        ends = np.cumsum(shapely.get_num_coordinates(rings), dtype=np.int64)
        rows = np.delete(shapely.get_coordinates(rings, include_z=True), ends - 1, axis=0)
        return cls(rows, np.append(0, ends - np.arange(1, len(ends) + 1)), np.diff(part, prepend=-1) == 0)

    @property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def following(self) -> np.ndarray:
        """The next row along each row's ring."""
        rows = np.arange(1, len(self.rows) + 1)
        rows[self.starts[1:] - 1] = self.starts[:-1]
        return rows

    def measures(self) -> np.ndarray:
        """Each ring's signed area, its length, and the mean spacing along it."""
        (u, v, spacing), (du, dv, change) = self.rows[:, :3].T, (self.rows[self.following, :3] - self.rows[:, :3]).T
        sides = np.hypot(du, dv)
        sums = np.add.reduceat([(u * dv - v * du) / 2, sides, sides * (spacing + change / 2)], self.starts[:-1], axis=1)
        sums[2] /= sums[1]
        return sums

    def only(self, wanted: np.ndarray) -> "Rings":
        """The holes of an outer ring go with it."""
        wanted = wanted & wanted[~self.is_hole][np.cumsum(~self.is_hole) - 1]
        if wanted.all():
            return self
        starts = np.append(0, np.cumsum(self.sizes[wanted]))
        return Rings(self.rows[np.repeat(wanted, self.sizes)], starts, self.is_hole[wanted])

    def region(self) -> shapely.Geometry:
        """A valid polygon or multipolygon, even where rings cross. It may be empty."""
        kept = self.only(self.sizes >= 3)
        if not len(kept.rows):
            return shapely.Polygon()
        rings = shapely.linearrings(kept.rows[:, :3], indices=np.repeat(np.arange(len(kept.is_hole)), kept.sizes))
        parts = shapely.polygons(rings, indices=np.cumsum(~kept.is_hole) - 1)
        region = parts[0] if len(parts) == 1 else shapely.multipolygons(parts)
        return region if region.is_valid else shapely.make_valid(region, method="structure", keep_collapsed=False)
