"""Join regions of one shape whose gap was hidden from the scanner, and keep apart those whose gap was seen through.

Scanner positions are unknown, so the evidence is the regions' outlines and what the scan holds on either side of the
gap. A judge weighs it.
"""

import numpy as np

from tile_segment.geometry.algebra import times, vector
from tile_segment.geometry.boxes import STACK, BoxTree, box_tree, first_in_cone, nearest_point
from tile_segment.kernels import kernel
from tile_segment.merge.join import join_explained
from tile_segment.merge.scene.gaps import GAP, GAP_SLACK, find_gaps
from tile_segment.merge.scene.judge import Judge, ruling, squashed
from tile_segment.primitives import CYLINDER, PLANE
from tile_segment.shapes.samples import Groups

CLEAR_OF = 4.0  # sigmas: a point that is nearer to a surface is one of its own
PRIOR = 3.0  # a logit, for what the network is not told
NARROW = 2.0  # reaches
SURE = 0.4  # the least logit that joins: a wrong join costs more than a missed one


def join_across_shadows(
    groups: Groups, shapes: np.ndarray, outlines: np.ndarray, is_own: np.ndarray, judge: Judge
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's new number, and the shapes by those numbers. Gaps with no own region are left to others."""
    gaps = find_gaps(groups, shapes, outlines, is_own)
    logit = ruling(judge, gap_features(groups, shapes, outlines, gaps))[:, 0]
    # Exact points are a CAD model's samples, most likely: nothing casts a shadow there, and its faces stay apart.
    # Elsewhere, the spacing of the points alone may have made a narrow gap.
    logit += PRIOR * np.where(shapes["exact"][gaps["first"]], -1, gaps["span"] < NARROW * gaps["reach"])
    order = np.argsort(-logit, kind="stable")[: (logit > SURE).sum()]
    return join_explained(groups, shapes, gaps["first"][order], gaps["second"][order], GAP_SLACK)


def gap_features(groups: Groups, shapes: np.ndarray, outlines: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(p, 55) float32, each between -1 and 1, and none tied to the scan's scale."""
    a, b, middle, normal, here, there, span, reach, miss = (gaps[name].copy() for name in GAP.names or ())
    span += 1e-3 * reach
    length, width, sigma = outlines["length"] + shapes["sigma"], outlines["width"] + shapes["sigma"], shapes["sigma"][a]
    scan = box_tree(groups.pool["xyz"])

    def over(regions: np.ndarray, *cones: tuple[float, float]) -> np.ndarray:
        some, rows = np.unique(regions, return_inverse=True)
        origin, way = outlines["middle"][some], outlines["normal"][some]
        depth = _clearances(scan, origin, way, shapes["sigma"][some], width[some], np.array(cones))[:, rows]
        return np.where(_dot(way[rows], normal)[:, None] > 0, depth, depth[..., ::-1])

    depth = np.concatenate(
        [
            over(a, (0.2, 0.15), (0.5, 2.0)),
            over(b, (0.2, 0.15)),
            _clearances(scan, middle, normal, sigma, span, np.array([(0.2, 0.1), (0.3, 0.5), (0.5, 1.5)])),
            # What stands at a border rises before the surface, and a body that ends there falls away behind it.
            *(_clearances(scan, end, normal, sigma, reach, np.array([(1.5, 0.4)])) for end in (here, there)),
        ]
    )
    # Put first the side that was likely seen: the one with the longer view of another surface, or else the upper.
    view = np.where(np.isfinite(depth[0]) & (depth[0] > 0.25 * width[a, None]), depth[0], 0)
    upper = np.where(np.abs(normal[:, 2]) > 0.3, normal[:, 2] > 0, depth[1, :, 0] < depth[1, :, 1])
    front = np.where(view.any(axis=1), view[:, 0] > view[:, 1], upper)
    depth, normal = np.where(front[:, None], depth, depth[..., ::-1]), np.where(front[:, None], normal, -normal)

    offset = outlines["middle"][b] - outlines["middle"][a]
    across = offset / (np.linalg.norm(offset, axis=1, keepdims=True) + 1e-12)
    filling = groups.pool[_nearest(scan, middle)]
    apart = np.linalg.norm(filling["xyz"] - middle, axis=1)
    ratios = [
        *(span / size for size in (2 * reach, length[a], length[b], width[a], width[b], 4 * apart + 1e-3 * reach)),
        *(length[g] / (3 * width[g]) for g in (a, b)),
        *(outlines["points"][g] / 200 for g in (a, b)),
        (np.linalg.norm(np.cross(offset, outlines["heading"][a]), axis=1) + reach) / width[a],
        width[b] / width[a],
        width[b] / reach,
        20 * sigma / reach,
        shapes["sigma"][b] / sigma,
        miss / sigma,
        np.abs(_dot(filling["xyz"] - middle, normal)) / (4 * sigma),
        *(depth.transpose(0, 2, 1).reshape(16, -1) / span),
        *(depth[6:].transpose(0, 2, 1).reshape(4, -1) / (4 * reach)),
        np.linalg.norm(there - here - _dot(there - here, normal)[:, None] * normal, axis=1) / span,
        *(np.bincount(g)[g] / 3 for g in (a, b)),
        *(depth[0].T / width[a]),
    ]
    cosines = [
        *(_dot(outlines["heading"][g], across) for g in (a, b)),
        *(_dot(filling["normal"], way) for way in (normal, across)),
        _dot(outlines["normal"][a], outlines["normal"][b]),
        across[:, 2],
        normal[:, 2],
    ]
    kinds = [shapes["kind"][g] == kind for g in (a, b) for kind in (PLANE, CYLINDER)]
    return np.vstack([squashed(ratios), np.abs(cosines), kinds, normal[:, 2], view.any(axis=1)]).T.astype(np.float32)


@kernel
def _clearances(
    scan: BoxTree, origin: np.ndarray, normal: np.ndarray, sigma: np.ndarray, size: np.ndarray, cones: np.ndarray
) -> np.ndarray:
    """(cones, p, 2): how far along the normal, and against it, the first point lies. It may be infinite.

    A cone is its radius at the origin, as a share of `size`, and its slope.
    """
    depth, stack = np.empty((len(cones), len(origin), 2)), np.empty(STACK, np.int64)
    for cone, p, side in np.ndindex(depth.shape):
        way, radius = times(vector(normal[p], 0), 1.0 - 2 * side), cones[cone, 0] * size[p]
        depth[cone, p, side] = first_in_cone(
            scan, vector(origin[p], 0), way, CLEAR_OF * sigma[p], radius, cones[cone, 1], stack
        )
    return depth


@kernel
def _nearest(scan: BoxTree, xyz: np.ndarray) -> np.ndarray:
    rows, stack = np.empty(len(xyz), np.int64), np.empty(STACK, np.int64)
    for p in range(len(xyz)):
        rows[p] = nearest_point(scan, vector(xyz[p], 0), stack)
    return rows


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)
