"""What a set of points covers: the Delaunay triangles that are small beside the local spacing, and their rings."""

from dataclasses import dataclass, replace

import numpy as np

from tile_segment.kernels import inline, kernel
from tile_segment.meshing.delaunay import Triangulation, following, triangulate
from tile_segment.meshing.rings import Rings

NEIGHBOURS = 19  # that measure the spacing
LONGEST_SIDE = 3.5  # spacings
AT_BORDER = 0.75  # half the neighbours are missing there, so the spacing reads too wide
NARROWEST_HOLE = 2.5  # spacings: the radius of a round hole, or the width of a slit
SMALLEST_ISLAND = 6.0  # square spacings


@dataclass(frozen=True)
class Cover:
    uv: np.ndarray  # (n, 2)
    spacing: np.ndarray  # (n,) the side of the square that each point covers; at least the tolerance
    mesh: Triangulation
    covered: np.ndarray  # (t,) bool

    @classmethod
    def of(cls, uv: np.ndarray, tolerance: float) -> "Cover":
        mesh = triangulate(uv)
        spacing = np.maximum(_spacings(mesh.xy, mesh.corner, mesh.twin), tolerance / mesh.step)
        return cls(uv, spacing * mesh.step, mesh, _small_triangles(mesh.xy, mesh.corner, spacing))

    def touching(self, points: np.ndarray) -> "Cover":
        """Only the triangles with a corner among these (n,) points."""
        a, b, c = np.append(points, [False] * 3).take(self.mesh.triangles).T
        return replace(self, covered=self.covered & (a | b | c))

    def rings(self) -> Rings:
        points, starts, part = _trace(self.mesh.corner, self.mesh.twin, self.covered, len(self.uv))
        spacing = self.spacing[points] * AT_BORDER
        rings = Rings(np.column_stack([self.uv[points], spacing]), starts, np.zeros(len(part), bool))
        if len(part) < 2:
            return rings
        order = np.lexsort((-rings.measures()[0], part))  # a part's outer ring has the greatest area
        sizes = rings.sizes[order]
        ordered = np.append(0, np.cumsum(sizes))
        rows = rings.rows[np.arange(len(points)) + np.repeat(starts[order] - ordered[:-1], sizes)]
        return without_specks(Rings(rows, ordered, np.diff(part[order], prepend=-1) == 0))


def without_specks(rings: Rings) -> Rings:
    """Fill the holes that chance may leave between points, and drop the islands of a few points."""
    if not len(rings.rows):
        return rings
    area, perimeter, spacing = rings.measures()
    is_wide = -2 * area > NARROWEST_HOLE * spacing * perimeter
    return rings.only(np.where(rings.is_hole, is_wide, area >= np.minimum(SMALLEST_ISLAND * spacing**2, area.max())))


@kernel
def _spacings(xy: np.ndarray, corner: np.ndarray, twin: np.ndarray) -> np.ndarray:
    """From the distance to the last of the neighbours. The next nearest is always joined to one that is nearer."""
    count = len(xy) - 3
    leaving, seen_from, spacing = np.full(count + 3, -1), np.full(count + 3, -1), np.zeros(count)
    for side in range(len(corner)):
        leaving[corner[side]] = side
    met, squares, nearest = np.empty(count, np.int64), np.empty(count), np.empty(NEIGHBOURS + 1, np.int64)
    for p in range(count):
        if spacing[p] or leaving[p] < 0:
            continue
        seen_from[p], nearest[0], found, waiting, square = p, p, 0, 0, 0.0
        while found < NEIGHBOURS:
            side = first = leaving[nearest[found]]
            while True:
                q = corner[following(side)]
                if q < count and seen_from[q] != p:
                    met[waiting], squares[waiting] = q, (xy[q, 0] - xy[p, 0]) ** 2 + (xy[q, 1] - xy[p, 1]) ** 2
                    seen_from[q], waiting = p, waiting + 1
                side = following(twin[side])
                if side == first:
                    break
            if not waiting:
                break
            best, found, waiting = 0, found + 1, waiting - 1
            for k in range(1, waiting + 1):
                best = k if squares[k] < squares[best] else best
            nearest[found], square = met[best], squares[best]
            met[best], squares[best] = met[waiting], squares[waiting]
        for q in nearest[: found + 1]:  # the nearer ones share the result, which saves most of the searches
            if not spacing[q] and (xy[q, 0] - xy[p, 0]) ** 2 + (xy[q, 1] - xy[p, 1]) ** 2 <= square / 2:
                spacing[q] = np.sqrt(np.pi * square / max(found, 1))
    return spacing


@kernel
def _small_triangles(xy: np.ndarray, corner: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Small for all three corners, or for a corner of such a triangle: that bridges a step in density, but no stray."""
    longest, vouched = np.full(len(corner) // 3, np.inf), np.zeros(len(xy))
    for t in range(len(longest)):
        a, b, c = corner[3 * t], corner[3 * t + 1], corner[3 * t + 2]
        if max(a, b, c) < len(spacing):
            longest[t] = 0.0
            for p, q in ((a, b), (b, c), (c, a)):
                longest[t] = max(longest[t], np.sqrt((xy[p, 0] - xy[q, 0]) ** 2 + (xy[p, 1] - xy[q, 1]) ** 2))
            finest = min(spacing[a], spacing[b], spacing[c])
            for p in (a, b, c):
                vouched[p] = max(vouched[p], finest if longest[t] <= LONGEST_SIDE * finest else 0.0)
    small = np.empty(len(longest), np.bool_)
    for t in range(len(small)):
        widest = max(vouched[corner[3 * t]], vouched[corner[3 * t + 1]], vouched[corner[3 * t + 2]])
        small[t] = longest[t] <= LONGEST_SIDE * widest
    return small


@kernel
def _trace(
    corner: np.ndarray, twin: np.ndarray, covered: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points of each ring, where each ring starts among them, and which connected part it bounds."""
    reached, traced = np.zeros(len(covered), np.bool_), np.zeros(len(corner), np.bool_)
    stack, points = np.empty(len(covered), np.int32), np.empty(len(corner), np.int32)
    starts, part, rings = np.zeros(len(covered) + 1, np.int64), np.empty(len(covered), np.int64), 0
    path = np.zeros((2, count), np.int32)
    for seed in range(len(covered)):
        if reached[seed] or not covered[seed]:
            continue
        stack[0], reached[seed], waiting = seed, True, 1
        while waiting:
            waiting -= 1
            for side in range(3 * stack[waiting], 3 * stack[waiting] + 3):
                beyond = twin[side] // 3
                if covered[beyond] and not reached[beyond]:
                    stack[waiting], reached[beyond], waiting = beyond, True, waiting + 1
                elif not covered[beyond] and not traced[side]:
                    before, rings = rings, _follow(corner, twin, covered, traced, side, path, points, starts, rings)
                    for ring in range(before, rings):
                        part[ring] = seed
    return points[: starts[rings]], starts[: rings + 1].copy(), part[:rings]


@inline
def _follow(
    corner: np.ndarray,
    twin: np.ndarray,
    covered: np.ndarray,
    traced: np.ndarray,
    side: int,
    path: np.ndarray,
    points: np.ndarray,
    starts: np.ndarray,
    rings: int,
) -> int:
    """Go round a border, and add a ring whenever it comes back to a point. Returns the new number of rings.

    `path` has a row of the points passed, and a row of each point's last place among them.
    """
    length = 0
    while True:
        point = corner[side]
        place = path[1, point]
        if place < length and path[0, place] == point:
            for k in range(place, length):
                points[starts[rings] + k - place] = path[0, k]
            starts[rings + 1], rings, length = starts[rings] + length - place, rings + 1, int(place)
        if traced[side]:
            return rings
        path[0, length], path[1, point], traced[side], length = point, length, True, length + 1
        side = following(side)
        while covered[twin[side] // 3]:
            side = following(twin[side])
