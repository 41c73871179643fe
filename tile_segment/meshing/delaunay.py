"""Delaunay triangulation in the plane. Qhull takes longer over a scan's points than the whole segmentation."""

from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import inline, kernel

_GRID = 2.0**22  # points are rounded to this many steps, so that `_turn` is exact in float64
_FRAME = _GRID * np.array([[-6.0, -4.0], [7.0, -4.0], [0.5, 7.0]])


@dataclass(frozen=True)
class Triangulation:
    """Side 3t + k of triangle t runs anticlockwise from its corner k. Of equal points, only one is a corner."""

    xy: np.ndarray  # (n + 3, 2) on the grid; the last three are a frame around all others
    corner: np.ndarray  # (3t,) int32: where each side starts
    twin: np.ndarray  # (3t,) int32: the same side in the next triangle; -1 on the frame
    low: np.ndarray
    step: float

    @property
    def triangles(self) -> np.ndarray:
        return self.corner.reshape(-1, 3)

    def interpolate(self, heights: np.ndarray, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The triangle and the height at each place within the points' bounds. Quick for places in `z_order`."""
        places = np.rint((uv - self.low) / self.step)
        return _interpolate(self.xy, self.corner, self.twin, np.append(heights, [np.nan] * 3), places)


def triangulate(uv: np.ndarray) -> Triangulation:
    xy, low, step = _on_grid(uv)
    order = np.argsort(_z_codes(xy))
    # A coarse sample first, so that each later point falls into a small triangle.
    order = np.concatenate([order[::256], order[::16], order])
    xy = np.concatenate([xy, _FRAME])
    corner, twin = _insert(xy, order)
    return Triangulation(xy, corner, twin, low, step)


def z_order(uv: np.ndarray) -> np.ndarray:
    """An order in which each place is near the one before."""
    return np.argsort(_z_codes(_on_grid(uv)[0]))


def _on_grid(uv: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    low = np.array([uv[:, 0].min(), uv[:, 1].min()])
    shifted = np.subtract(uv, low, order="C")
    step = float(shifted.max()) / _GRID or 1.0
    return np.rint(shifted / step), low, step


@kernel
def _z_codes(xy: np.ndarray) -> np.ndarray:
    codes = np.zeros(len(xy), np.int64)
    for i in range(len(xy)):
        x, y, code = int(xy[i, 0]), int(xy[i, 1]), 0
        for bit in range(23):
            code |= ((x >> bit & 1) | (y >> bit & 1) << 1) << 2 * bit
        codes[i] = code
    return codes


@inline
def following(side: int) -> int:
    return side - 2 if side % 3 == 2 else side + 1


@inline
def _turn(xy: np.ndarray, a: int, b: int, x: float, y: float) -> float:
    """Positive if the place lies to the left of a-b."""
    return (xy[b, 0] - xy[a, 0]) * (y - xy[a, 1]) - (xy[b, 1] - xy[a, 1]) * (x - xy[a, 0])


@inline
def _in_circle(xy: np.ndarray, a: int, b: int, c: int, p: int) -> bool:
    """Whether p lies in the circle through a, b and c, beyond any rounding error."""
    ax, ay, bx, by = xy[a, 0] - xy[p, 0], xy[a, 1] - xy[p, 1], xy[b, 0] - xy[p, 0], xy[b, 1] - xy[p, 1]
    cx, cy = xy[c, 0] - xy[p, 0], xy[c, 1] - xy[p, 1]
    first = (ax * ax + ay * ay) * (bx * cy - by * cx)
    second = (bx * bx + by * by) * (cx * ay - cy * ax)
    third = (cx * cx + cy * cy) * (ax * by - ay * bx)
    return first + second + third > 1e-15 * (abs(first) + abs(second) + abs(third))


@inline
def _walk(xy: np.ndarray, corner: np.ndarray, twin: np.ndarray, side: int, x: float, y: float) -> int:
    """From any side to the first side of the triangle that holds the place."""
    passed = 0
    while passed < 3:
        if _turn(xy, corner[side], corner[following(side)], x, y) < 0:
            side, passed = int(twin[side]), 0
        side, passed = following(side), passed + 1
    return side - side % 3


@inline
def _set(corner: np.ndarray, twin: np.ndarray, side: int, start: int, other: int) -> None:
    corner[side], twin[side] = start, other
    if other >= 0:
        twin[other] = side


@kernel
def _insert(xy: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point splits its triangle in three, and then the sides that face it are flipped where they must be."""
    count = len(xy) - 3
    corner, twin = np.empty(6 * count + 3, np.int32), np.empty(6 * count + 3, np.int32)
    for k in range(3):
        corner[k], twin[k] = count + k, -1
    facing, used, t = np.empty(count + 3, np.int32), 3, 0
    for p in order:
        x, y = xy[p, 0], xy[p, 1]
        t = _walk(xy, corner, twin, t, x, y)
        a, b, c = corner[t], corner[t + 1], corner[t + 2]
        if (xy[a, 0] == x and xy[a, 1] == y) or (xy[b, 0] == x and xy[b, 1] == y) or (xy[c, 0] == x and xy[c, 1] == y):
            continue
        # Every new triangle has p as its last corner, so that its first side faces p.
        u, v, used = used, used + 3, used + 6
        _set(corner, twin, u, b, twin[t + 1])
        _set(corner, twin, v, c, twin[t + 2])
        for this, after in ((t, u), (u, v), (v, t)):
            corner[after + 2] = p
            _set(corner, twin, this + 1, corner[after], after + 2)
        facing[0], facing[1], facing[2], waiting = t, u, v, 3
        while waiting:
            waiting -= 1
            near = facing[waiting]
            far = twin[near]
            if far < 0:
                continue
            left = following(far)
            right = following(left)
            a, b, d = corner[near], corner[near + 1], corner[right]
            if _turn(xy, a, b, x, y) == 0 or _in_circle(xy, b, a, d, p):
                beyond_left, beyond_right, beside, far = twin[left], twin[right], twin[near + 1], far - far % 3
                _set(corner, twin, near, a, beyond_left)
                _set(corner, twin, far, d, beyond_right)
                _set(corner, twin, far + 1, b, beside)
                corner[far + 2] = p
                _set(corner, twin, near + 1, d, far + 2)
                facing[waiting], facing[waiting + 1], waiting = near, far, waiting + 2
    return corner[:used], twin[:used]


@kernel
def _interpolate(
    xy: np.ndarray, corner: np.ndarray, twin: np.ndarray, heights: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    triangle, height, t = np.empty(len(places), np.int64), np.empty(len(places)), 0
    for i in range(len(places)):
        x, y = places[i, 0], places[i, 1]
        t = _walk(xy, corner, twin, t, x, y)
        a, b, c = corner[t], corner[t + 1], corner[t + 2]
        of_a, of_b, of_c = _turn(xy, b, c, x, y), _turn(xy, c, a, x, y), _turn(xy, a, b, x, y)
        triangle[i] = t // 3
        height[i] = (of_a * heights[a] + of_b * heights[b] + of_c * heights[c]) / (of_a + of_b + of_c)
    return triangle, height
