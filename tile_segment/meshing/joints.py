"""Two planes that share a crease each end it where their own points end. Here they agree on one corner."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from tile_segment.meshing.assembly import WELD, groups_of
from tile_segment.meshing.charts import Charts
from tile_segment.meshing.rings import SPACING, Rings
from tile_segment.primitives import PLANE
from tile_segment.shapes.surface import project

JOINT_REACH = 2.5  # spacings between corners that may become one
_NEAREST = 4  # corners that each is compared with
_SHARED_WEIGHT = 1e9  # a corner that is shared already stays where it is


def share_corners(charts: Charts, corners: Mapping[int, Rings], tolerance: float) -> dict[int, Rings]:
    planes = {row: rings for row, rings in corners.items() if charts.kind[row] == PLANE and len(rings.rows)}
    if len(planes) < 2:
        return dict(corners)
    sizes = [len(rings.rows) for rings in planes.values()]
    own, rows = np.repeat([*planes], sizes), np.concatenate([rings.rows for rings in planes.values()])
    xyz = charts.lift(own, rows)
    distance, other = (each.ravel() for each in cKDTree(xyz).query(xyz, min(_NEAREST + 1, len(xyz))))
    one = np.repeat(np.arange(len(xyz)), len(other) // len(xyz))
    is_pair = (own[one] != own[other]) & (distance < JOINT_REACH * np.minimum(rows[one, SPACING], rows[other, SPACING]))
    for a, b in ((one, other), (other, one)):
        is_pair &= np.abs(project(charts.shapes, own[a] + 1, xyz[b])[0]) < WELD * tolerance / 2
    is_shared = np.zeros(len(xyz), bool)
    is_shared[one[is_pair & (distance < WELD * tolerance)]] = True
    # Each free corner goes to its nearest partner only, so that no chain draws shared corners together.
    one, other = (each[is_pair & ~is_shared[one]] for each in (one, other))
    nearest = np.unique(one, return_index=True)[1]
    group, weight = groups_of(len(xyz), one[nearest], other[nearest]), np.where(is_shared, _SHARED_WEIGHT, 1)
    means = np.column_stack([np.bincount(group, axis * weight) for axis in xyz.T]) / np.bincount(group, weight)[:, None]
    rows[:, :2] = charts.flatten(own, means[group])
    moved = zip(planes.items(), np.split(rows, np.cumsum(sizes)[:-1]), strict=True)
    return {**corners, **{row: replace(rings, rows=each) for (row, rings), each in moved}}
