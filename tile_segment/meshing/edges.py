"""Straightens rings: each run of points becomes a line that has them all on its inner side."""

import numpy as np

from tile_segment.kernels import inline, kernel
from tile_segment.meshing.rings import EDGE, SPACING, Rings

# In spacings: how far the ring may lie inside an edge at one place and on average, and how far outside it.
DEEPEST, MEAN_DEPTH, OUTSIDE = 2.5, 0.9, 0.8
AT_ENDS = 5.0  # times as far outside: the end of a run may lie just round a corner
MARGIN = 0.15  # a surface ends a little beyond its last points
BRIDGE = 0.55  # of an edge: a gap between two points that is longer makes it a bridge
RUN_ENDS = 2.0  # the ends of a run may belong to a corner, and have no say in its line


def straighten(rings: Rings, tolerance: float) -> Rings:
    """The spacing that decides the detail is at most half a ring's width, so that a narrow face keeps its shape."""
    rows, (area, length, _) = rings.rows.copy(), rings.measures()
    rows[:, SPACING] = np.maximum(
        np.minimum(rows[:, SPACING], np.repeat(np.abs(area) / length, rings.sizes)), tolerance
    )
    edges, starts = _straighten(rows, rings.starts)
    return Rings(edges, starts, rings.is_hole)


@kernel
def _straighten(rows: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges, first_edge, used = np.zeros(len(rows), EDGE), np.zeros(len(starts), np.int64), 0
    for number in range(len(starts) - 1):
        size = starts[number + 1] - starts[number]
        ring = np.empty((3 * size, 3))  # three times round, so that any run is a slice
        for i in range(3 * size):
            for k in range(3):
                ring[i, k] = rows[starts[number] + i % size, k]
        breaks = np.empty(size + 2, np.int64)
        count = _merge(ring, size, breaks, _split(ring, size, breaks, np.empty(size + 2, np.int64)))
        for k in range(count):
            edge, i = edges[used + k], breaks[k]
            _, edge.normal[0], edge.normal[1], edge.offset = _fit(ring, i, breaks[k + 1])
            edge.start[0], edge.start[1], edge.spacing = ring[i, 0], ring[i, 1], ring[i, SPACING]
            for j in range(i, breaks[k + 1]):
                edge.is_bridge |= _apart(ring, j, j + 1) > BRIDGE * _apart(ring, i, breaks[k + 1])
        used += count
        first_edge[number + 1] = used
    return edges[:used].copy(), first_edge


@inline
def _split(ring: np.ndarray, size: int, breaks: np.ndarray, ends: np.ndarray) -> int:
    """Douglas-Peucker, from the two ends of the ring. Fills `breaks`, and returns the number of runs."""
    start = _farthest(ring, 0, size) % size
    breaks[0], ends[0], ends[1], count, waiting = start, start + size, _farthest(ring, start, start + size), 0, 2
    while waiting:
        i, j = breaks[count], ends[waiting - 1]
        if j - i > 1 and _fit(ring, i, j)[0] > 1:
            ends[waiting], waiting = _farthest(ring, i, j), waiting + 1
        else:
            breaks[count + 1], count, waiting = j, count + 1, waiting - 1
    return count


@inline
def _merge(ring: np.ndarray, size: int, breaks: np.ndarray, count: int) -> int:
    """Join the runs that one line serves, the straightest first. A split often lands amid a side."""
    for limit in (0.6, 0.8, 1.0, 1.0):
        kept = 1
        for k in range(1, count):
            if kept + count - k <= 4 or _fit(ring, breaks[kept - 1], breaks[k + 1])[0] > limit:
                breaks[kept], kept = breaks[k], kept + 1
        breaks[kept], count = breaks[count], kept
    if count > 4 and _fit(ring, breaks[count - 1], breaks[1] + size)[0] <= 1:
        for k in range(count - 1):
            breaks[k] = breaks[k + 1]
        breaks[count - 1], count = breaks[0] + size, count - 1
    return count


@inline
def _farthest(ring: np.ndarray, i: int, j: int) -> int:
    """The point between i and j that is farthest from the segment that joins them."""
    du, dv = ring[j, 0] - ring[i, 0], ring[j, 1] - ring[i, 1]
    best, most = i + 1, -1.0
    for k in range(i + 1, j):
        u, v = ring[k, 0] - ring[i, 0], ring[k, 1] - ring[i, 1]
        along = min(max((u * du + v * dv) / (du * du + dv * dv + 1e-300), 0.0), 1.0)
        square = (u - along * du) ** 2 + (v - along * dv) ** 2
        if square > most:
            best, most = k, square
    return best


@inline
def _apart(ring: np.ndarray, i: int, j: int) -> float:
    return np.sqrt((ring[j, 0] - ring[i, 0]) ** 2 + (ring[j, 1] - ring[i, 1]) ** 2)


@inline
def _fit(ring: np.ndarray, i: int, j: int) -> tuple[float, float, float, float]:
    """How badly a line serves the run from i to j (1 is the most that is allowed), and its normal and offset."""
    length = _apart(ring, i, j)
    if length == 0:
        return np.inf, 1.0, 0.0, ring[i, 0]
    a, b = _support(ring, i, j, length)
    tu, tv = (ring[b, 0] - ring[a, 0]) / _apart(ring, a, b), (ring[b, 1] - ring[a, 1]) / _apart(ring, a, b)
    offset = tv * ring[a, 0] - tu * ring[a, 1]
    first, last = tu * ring[i, 0] + tv * ring[i, 1], tu * ring[j, 0] + tv * ring[j, 1]
    worst, depths, finest = 0.0, 0.0, np.inf
    for k in range(i, j + 1):
        depth, along = offset - tv * ring[k, 0] + tu * ring[k, 1], tu * ring[k, 0] + tv * ring[k, 1]
        outside = max(-depth / (1.0 if i < k < j else AT_ENDS), first - along, along - last)
        worst = max(worst, max(depth / DEEPEST, outside / OUTSIDE) / ring[k, SPACING])
        depths, finest = depths + max(depth, 0.0) / ring[k, SPACING], min(finest, ring[k, SPACING])
    return max(worst, depths / (j - i + 1) / MEAN_DEPTH), tv, -tu, offset + MARGIN * finest


@inline
def _support(ring: np.ndarray, i: int, j: int, length: float) -> tuple[int, int]:
    """The side of the run's convex hull that passes its middle. Dents have no say in it, unlike in least squares."""
    tu, tv = (ring[j, 0] - ring[i, 0]) / length, (ring[j, 1] - ring[i, 1]) / length
    middle = tu * ring[i, 0] + tv * ring[i, 1] + length / 2
    start, stop = i, j
    while _apart(ring, i, start) < RUN_ENDS * ring[i, SPACING] and _apart(ring, i, start + 1) < length / 3:
        start += 1
    while _apart(ring, j, stop) < RUN_ENDS * ring[j, SPACING] and _apart(ring, j, stop - 1) < length / 3:
        stop -= 1
    a, b = start, stop
    for _ in range(16):
        du, dv, best, most = ring[b, 0] - ring[a, 0], ring[b, 1] - ring[a, 1], -1, 1e-12 * length**2
        for k in range(start, stop + 1):
            outside = dv * (ring[k, 0] - ring[a, 0]) - du * (ring[k, 1] - ring[a, 1])
            if outside > most:
                best, most = k, outside
        if best < 0:
            break
        a, b = (best, b) if tu * ring[best, 0] + tv * ring[best, 1] < middle else (a, best)
    return a, b
