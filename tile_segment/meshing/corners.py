"""From straightened rings to polygons: neighbouring edges meet where their lines cross."""

from typing import Any

import numpy as np

from tile_segment.kernels import inline, kernel
from tile_segment.meshing.rings import SPACING, Rings

# In spacings. No point lies in the very corner, so a ring cuts it off with a short edge.
LONGEST_BEVEL, DEEPEST_BEVEL = 7.0, 1.5
FARTHEST_CORNER = 3.0  # from where the runs meet
VOUCHED = 2.2  # times all these, for a corner between two creases, or an inner one that takes away only a bridge


def close_corners(edges: Rings) -> Rings:
    """The rows of the result are each corner's place and spacing."""
    corners, starts = _close(edges.rows.copy(), edges.starts)
    return Rings(corners, starts, edges.is_hole)


@kernel
def _close(edges: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    corners, first_corner, used = np.empty((2 * len(edges), 3)), np.zeros(len(starts), np.int64), 0
    after, before = np.empty(len(edges), np.int64), np.empty(len(edges), np.int64)
    for number in range(len(starts) - 1):
        k, count = starts[number], starts[number + 1] - starts[number]
        for i in range(count):
            after[k + i], before[k + i] = k + (i + 1) % count, k + (i - 1) % count
        for share in (0.0, 0.3, 0.6, 1.0, 1.0):  # the shallowest bevels go first
            for _ in range(count):
                a, b = before[k], after[k]
                is_repeat = count > 2 and _repeats(edges[a], edges[k], edges[b])
                if is_repeat or (count > 3 and _bevel_closed(edges[a], edges[k], edges[b], edges[after[b]], share)):
                    after[a], before[b], count = b, a, count - 1
                k = b
        for _ in range(count):
            used += _meet(edges[before[k]], edges[k], corners[used:])
            k = after[k]
        first_corner[number + 1] = used
    return corners[:used].copy(), first_corner


@inline
def _beyond(edge: Any, u: float, v: float) -> float:
    return edge.normal[0] * u + edge.normal[1] * v - edge.offset


@inline
def _along(edge: Any, u: float, v: float) -> float:
    """From the edge's start."""
    return edge.normal[0] * (v - edge.start[1]) - edge.normal[1] * (u - edge.start[0])


@inline
def _cosine(a: Any, b: Any) -> float:
    return a.normal[0] * b.normal[0] + a.normal[1] * b.normal[1]


@inline
def _crossing(a: Any, b: Any) -> tuple[float, float]:
    """Not finite for parallel lines."""
    sine = a.normal[0] * b.normal[1] - a.normal[1] * b.normal[0]
    u, v = a.offset * b.normal[1] - b.offset * a.normal[1], b.offset * a.normal[0] - a.offset * b.normal[0]
    return u / sine, v / sine


@inline
def _repeats(a: Any, edge: Any, b: Any) -> bool:
    """Whether the edge only carries on along the crease of the one before."""
    if not (a.on_crease and edge.on_crease and _cosine(a, edge) > 0.999):
        return False
    at_start = _beyond(a, edge.start[0], edge.start[1]) - _beyond(edge, edge.start[0], edge.start[1])
    return (
        max(abs(at_start), abs(_beyond(a, b.start[0], b.start[1]) - _beyond(edge, b.start[0], b.start[1])))
        < 0.05 * edge.spacing
    )


@inline
def _bevel_closed(a: Any, edge: Any, b: Any, last: Any, share: float) -> bool:
    """If a and b can do without the edge between them, start b where they cross."""
    u, v = _crossing(a, b)
    is_vouched = (a.on_crease > 0 and b.on_crease > 0) or (edge.is_bridge > 0 and _beyond(edge, u, v) < 0)
    scale = (edge.spacing + b.spacing) / 2 * (VOUCHED if is_vouched else 1.0)
    length, along = _along(edge, b.start[0], b.start[1]), _along(edge, u, v)
    if edge.on_crease:  # it stays unless its neighbours cross before they reach it
        start_u, start_v = _crossing(a, edge)
        end_u, end_v = _crossing(edge, b)
        if not _along(edge, end_u, end_v) < _along(edge, start_u, start_v):
            return False
    depth = np.hypot(_beyond(edge, u, v), max(-along, along - length, 0.0))
    is_between = _along(a, u, v) > 0 and _along(b, u, v) < _along(b, last.start[0], last.start[1])
    if not (length < LONGEST_BEVEL * scale and depth < share * DEEPEST_BEVEL * scale and is_between):
        return False
    b.start[0], b.start[1] = u, v
    return True


@inline
def _meet(a: Any, b: Any, corners: np.ndarray) -> int:
    """Write the corner between two edges, or two corners if their lines cross too far away. Returns how many."""
    u, v = _crossing(a, b)
    corners[0, SPACING] = corners[1, SPACING] = b.spacing
    is_inner = a.normal[0] * b.normal[1] - a.normal[1] * b.normal[0] < -0.5
    reach = FARTHEST_CORNER * b.spacing * (VOUCHED if is_inner or (a.on_crease > 0 and b.on_crease > 0) else 1.0)
    if np.hypot(u - b.start[0], v - b.start[1]) < reach:
        corners[0, 0], corners[0, 1] = u, v
        return 1
    of_a, of_b = _beyond(a, b.start[0], b.start[1]), _beyond(b, b.start[0], b.start[1])
    corners[0, 0], corners[0, 1] = b.start[0] - of_a * a.normal[0], b.start[1] - of_a * a.normal[1]
    corners[1, 0], corners[1, 1] = b.start[0] - of_b * b.normal[0], b.start[1] - of_b * b.normal[1]
    if _cosine(a, b) < 0.7 or (a.on_crease and b.on_crease) or abs(of_a - of_b) > 2 * b.spacing:
        return 2
    if b.on_crease or (not a.on_crease and of_b < of_a):  # one serves both: that on the crease, or the outer
        corners[0, 0], corners[0, 1] = corners[1, 0], corners[1, 1]
    return 1
