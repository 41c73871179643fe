"""The rings of an outline, as arrays and as Shapely polygons."""

from dataclasses import dataclass

import numpy as np
import shapely

SPACING = 2  # a place on a ring is a point (u, v, spacing), as Shapely takes it, with the point spacing there for a z
# Once a ring is straightened, it consists of these.
EDGE = np.dtype(
    [
        ("start", "f8", 2),  # near where it starts
        ("spacing", "f8"),
        ("normal", "f8", 2),  # outwards; its line is normal . uv = offset
        ("offset", "f8"),
        ("on_crease", "i4"),  # whether that line is shared with a neighbour
        ("is_bridge", "i4"),  # whether it spans a gap between points
    ]
)


@dataclass(frozen=True)
class Rings:
    """The surface lies to the left of each ring. An outer ring is followed by its holes."""

    rows: np.ndarray  # (n, 3) places or (n,) of EDGE, ring after ring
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
