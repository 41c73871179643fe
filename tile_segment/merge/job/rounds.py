"""Round surfaces that the network misreads: rows of cylinders that it joins, and facets that it parts."""

import numpy as np

from tile_segment.geometry.algebra import vector
from tile_segment.kernels import kernel
from tile_segment.merge.job.fragments import Decisions
from tile_segment.primitives import CYLINDER, FREE_FORM, PLANE
from tile_segment.shapes.choice import LOOSE
from tile_segment.shapes.rows import LEAST_ON_ONE, MOST_IN_ROW, ROW_SAMPLE, find_row
from tile_segment.shapes.samples import Groups, draw, means_of, members
from tile_segment.shapes.surface import SHAPE, distance

ROW_VOTES = 0.25  # the share that the network must call cylinder, for a row to be sought in a plane
CLOSER = 0.7  # times that plane's sigma: the most that its cylinders may have
FACET = np.cos(np.radians(12))  # 32 facets to a turn are a cylinder, and 24 a prism
ALIKE = 2.5  # facets differ in size by this factor at most. A flat face beside a fillet is far larger


@kernel
def split_rows(groups: Groups, shapes: np.ndarray, which: np.ndarray, cells: np.ndarray, labels: np.ndarray, count: int) -> int:
    """Give new `labels`, from `count` on, to the cylinders of regions that are rows. Returns the new count."""
    found, first = np.empty((len(groups.rows) // LEAST_ON_ONE + MOST_IN_ROW), SHAPE), np.zeros(len(shapes) + 1, np.int64)
    for g in range(len(shapes)):
        first[g + 1], rows, kind = first[g], members(groups, g), shapes[g].kind
        if which[g] and len(rows) >= 6 * LEAST_ON_ONE and kind in (PLANE, FREE_FORM):
            votes = 0
            for row in rows[:: 1 + len(rows) // 64]:
                votes += (groups.pool[row].vote == CYLINDER) * (1 + len(rows) // 64)
            if kind == FREE_FORM or votes > ROW_VOTES * len(rows):
                sample = draw(groups.pool, rows, ROW_SAMPLE)
                limit = CLOSER * shapes[g].sigma if kind == PLANE else LOOSE * means_of(sample).unevenness
                first[g + 1] += find_row(sample, limit, found[first[g] :])
    for c in range(len(labels) if first[-1] else 0):
        g, least = labels[c] if labels[c] < len(shapes) else -1, np.inf
        for k in range(first[max(g, 0)], first[g + 1]):
            miss = abs(distance(found[k], vector(cells[c].xyz))[0])
            if miss < least:
                labels[c], least = count + k, miss
    return count + first[-1]


def facet_pairs(shapes: np.ndarray, sizes: np.ndarray, contacts: Decisions) -> tuple[np.ndarray, np.ndarray]:
    """Which touching planes of an exact model are facets of one round surface. `sizes` are their points."""
    a, b, is_face = contacts.first, contacts.second, (shapes["kind"] == PLANE) & (shapes["exact"] > 0)
    is_shallow = np.abs((shapes["axis"][a] * shapes["axis"][b]).sum(axis=1)) > FACET
    is_pair = is_face[a] & is_face[b] & is_shallow & (np.maximum(sizes[a], sizes[b]) < ALIKE * np.minimum(sizes[a], sizes[b]))
    return a[is_pair], b[is_pair]
