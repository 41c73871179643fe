"""Join regions of one shape whose gap was hidden from the scanner, and keep apart those whose gap was seen through.

Scanner positions are unknown, so the evidence is what the scan holds on either side of the surface.
"""

import numpy as np
from scipy.spatial import cKDTree

from tile_segment.merge.gaps import Gaps, Outlines, find_gaps, outline
from tile_segment.merge.join import join_explained
from tile_segment.primitives import PLANE
from tile_segment.shapes.fit import Groups
from tile_segment.shapes.surface import KIND, SIGMA

SLACK = 1.3
PROBES = np.append(0, 1.7 ** np.arange(1, 15))  # voxels from the surface
DEBUG = {}


def join_across_shadows(groups: Groups, shapes: np.ndarray, cells: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Each region's new number, and the shapes by those numbers."""
    outlines = outline(groups, shapes)
    gaps = find_gaps(groups, shapes, outlines, cells)
    hidden = np.flatnonzero(_is_hidden(cKDTree(groups.pool[:, :3], balanced_tree=False), gaps, outlines, shapes, noise))
    order = hidden[np.argsort(gaps.span[hidden], kind="stable")]
    DEBUG.update(groups=groups)
    return join_explained(groups, shapes, gaps.first[order], gaps.second[order], np.full(len(order), SLACK), noise)


def _is_hidden(scan: cKDTree, gaps: Gaps, outlines: Outlines, shapes: np.ndarray, noise: float) -> np.ndarray:
    a, b, span = gaps.first, gaps.second, gaps.span
    length, width, sigma = outlines.length, outlines.width, shapes[a, SIGMA]
    flat = shapes[a, KIND] == PLANE

    # The side that was seen is the one with more free space before the next surface.
    over = _clearance(scan, outlines.middle[a], gaps.normal, 0.2 * width[a], 0.15, sigma)
    around = _clearance(scan, outlines.middle[a], gaps.normal, 0.5 * width[a], 2.0, 0.3 * width[a] / 4 + sigma)
    known = np.where(np.isfinite(over) & (over > 0.25 * width[a, None]), over, 0)
    upward = np.where(np.abs(gaps.normal[:, 2]) > 0.3, gaps.normal[:, 2] > 0, around[:, 0] < around[:, 1])
    front = np.where(known.any(axis=1), known[:, 0] > known[:, 1], upward)[:, None]
    free, backing = np.where(front, over, over[:, ::-1]).T
    through = _clearance(scan, gaps.middle, gaps.normal, 0.3 * span, 0.4, sigma)
    beside = _clearance(scan, gaps.middle, gaps.normal, 0.5 * span, 1.5, sigma)
    before, behind = np.where(front, beside, beside[:, ::-1])[:, 0], np.where(front, through, through[:, ::-1])[:, 1]

    thin_wall = (backing < 0.25 * width[a]) & (behind > 0.7 * backing)
    seen_through = np.isfinite(behind) & ~thin_wall
    covered = before < np.minimum(0.7 * free, 8 * span)
    sparse = width[b] < 0.1 * span
    shadowed = ~seen_through & (covered | sparse) & (span < np.maximum(1.5 * length[a], 0))

    offset = outlines.middle[b] - outlines.middle[a]
    aside = np.linalg.norm(np.cross(offset, outlines.heading[a]), axis=1)
    strip = (length[a] > 4 * width[a]) & (aside < width[a] + gaps.reach) & (width[b] < 2 * width[a] + gaps.reach)
    strip &= (span < 1.5 * length[a])
    curved = ~flat & (span < 1.5 * length[a])
    near = span < 2 * gaps.reach
    DEBUG.update(locals())
    return (near | shadowed | strip | curved) & (noise > 0.004)


def _clearance(scan: cKDTree, origin: np.ndarray, normal: np.ndarray, radius: np.ndarray, slope: float, sigma: np.ndarray) -> np.ndarray:
    """(p, 2): how far along the normal, and against it, the first point lies inside a widening cone. May be infinite."""
    depth = np.full((len(origin), 2), np.inf)
    for probe in np.unique([-PROBES, PROBES]):
        found = scan.query(origin + probe * normal, [1, 2, 3, 4], eps=0.3)[1].clip(max=scan.n - 1)
        offset = scan.data[found] - origin[:, None]
        height = (offset * normal[:, None]).sum(axis=2)
        sideways = np.sqrt(np.abs(np.square(offset).sum(axis=2) - height**2))
        inside = (sideways < radius[:, None] + slope * np.abs(height)) & (np.abs(height) > 4 * sigma[:, None])
        for side, way in enumerate((1, -1)):
            depth[:, side] = np.minimum(depth[:, side], np.where(inside & (way * height > 0), way * height, np.inf).min(axis=1))
    return depth
