"""From straightened rings to polygons: neighbouring edges meet where their lines cross."""

import numpy as np

from tile_segment.kernels import inline, kernel
from tile_segment.meshing.rings import IS_BRIDGE, NORMAL, OFFSET, ON_CREASE, SPACING, Rings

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
def _beyond(edge: np.ndarray, u: float, v: float) -> float:
    return edge[NORMAL] * u + edge[NORMAL + 1] * v - edge[OFFSET]


@inline
def _along(edge: np.ndarray, u: float, v: float) -> float:
    """From the edge's start."""
    return edge[NORMAL] * (v - edge[1]) - edge[NORMAL + 1] * (u - edge[0])


@inline
def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return a[NORMAL] * b[NORMAL] + a[NORMAL + 1] * b[NORMAL + 1]


@inline
def _crossing(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Not finite for parallel lines."""
    sine = a[NORMAL] * b[NORMAL + 1] - a[NORMAL + 1] * b[NORMAL]
    u, v = a[OFFSET] * b[NORMAL + 1] - b[OFFSET] * a[NORMAL + 1], b[OFFSET] * a[NORMAL] - a[OFFSET] * b[NORMAL]
    return u / sine, v / sine


@inline
def _repeats(a: np.ndarray, edge: np.ndarray, b: np.ndarray) -> bool:
    """Whether the edge only carries on along the crease of the one before."""
    if not (a[ON_CREASE] and edge[ON_CREASE] and _cosine(a, edge) > 0.999):
        return False
    at_start = _beyond(a, edge[0], edge[1]) - _beyond(edge, edge[0], edge[1])
    return max(abs(at_start), abs(_beyond(a, b[0], b[1]) - _beyond(edge, b[0], b[1]))) < 0.05 * edge[SPACING]


@inline
def _bevel_closed(a: np.ndarray, edge: np.ndarray, b: np.ndarray, last: np.ndarray, share: float) -> bool:
    """If a and b can do without the edge between them, start b where they cross."""
    u, v = _crossing(a, b)
    is_vouched = (a[ON_CREASE] > 0 and b[ON_CREASE] > 0) or (edge[IS_BRIDGE] > 0 and _beyond(edge, u, v) < 0)
    scale = (edge[SPACING] + b[SPACING]) / 2 * (VOUCHED if is_vouched else 1.0)
    length, along = _along(edge, b[0], b[1]), _along(edge, u, v)
    if edge[ON_CREASE]:  # it stays unless its neighbours cross before they reach it
        start_u, start_v = _crossing(a, edge)
        end_u, end_v = _crossing(edge, b)
        if not _along(edge, end_u, end_v) < _along(edge, start_u, start_v):
            return False
    depth = np.hypot(_beyond(edge, u, v), max(-along, along - length, 0.0))
    is_between = _along(a, u, v) > 0 and _along(b, u, v) < _along(b, last[0], last[1])
    if not (length < LONGEST_BEVEL * scale and depth < share * DEEPEST_BEVEL * scale and is_between):
        return False
    b[0], b[1] = u, v
    return True


@inline
def _meet(a: np.ndarray, b: np.ndarray, corners: np.ndarray) -> int:
    """Write the corner between two edges, or two corners if their lines cross too far away. Returns how many."""
    u, v = _crossing(a, b)
    corners[0, SPACING] = corners[1, SPACING] = b[SPACING]
    is_inner = a[NORMAL] * b[NORMAL + 1] - a[NORMAL + 1] * b[NORMAL] < -0.5
    reach = FARTHEST_CORNER * b[SPACING] * (VOUCHED if is_inner or (a[ON_CREASE] > 0 and b[ON_CREASE] > 0) else 1.0)
    if np.hypot(u - b[0], v - b[1]) < reach:
        corners[0, 0], corners[0, 1] = u, v
        return 1
    of_a, of_b = _beyond(a, b[0], b[1]), _beyond(b, b[0], b[1])
    corners[0, 0], corners[0, 1] = b[0] - of_a * a[NORMAL], b[1] - of_a * a[NORMAL + 1]
    corners[1, 0], corners[1, 1] = b[0] - of_b * b[NORMAL], b[1] - of_b * b[NORMAL + 1]
    if _cosine(a, b) < 0.7 or (a[ON_CREASE] and b[ON_CREASE]) or abs(of_a - of_b) > 2 * b[SPACING]:
        return 2
    if b[ON_CREASE] or (not a[ON_CREASE] and of_b < of_a):  # one serves both: that on the crease, or the outer
        corners[0, 0], corners[0, 1] = corners[1, 0], corners[1, 1]
    return 1
