"""Scraps of an imperfect surface: parts that depart from its shape enough to have been given one of their own."""

import numpy as np

from tile_segment.kernels import kernel
from tile_segment.merge.pieces import Summaries
from tile_segment.merge.scene.verdicts import SAGGING, SAGGING_METRES, Verdicts
from tile_segment.primitives import NONE
from tile_segment.shapes.refine import INLIER, rms
from tile_segment.shapes.samples import Groups, draw, members, sides_of, spread_of
from tile_segment.shapes.surface import is_fitted, read_shape

SCRAP = 0.8  # a region is one if it is less likely than this to be most of its surface
LOOKS = 48  # samples


def pass_to_heirs(groups: Groups, regions: Summaries, verdicts: Verdicts) -> np.ndarray:
    """The region that takes each one's points. A scrap goes to the surface that it merges into, and any other stays."""
    own = np.arange(len(regions))
    heir = own + regions.heir
    heir = np.where((verdicts.whole < SCRAP) & (regions.points[heir] > regions.points), heir, own)
    while (heir != heir[heir]).any():
        heir = heir[heir]
    heir = np.where(verdicts.shape["kind"][heir] != NONE, heir, own)
    return np.where(_lie_near(groups, verdicts.shape, heir), heir, own)


@kernel
def _lie_near(groups: Groups, shapes: np.ndarray, heir: np.ndarray) -> np.ndarray:
    """Whether each region is as near to its heir's shape as a sagging part of it could be."""
    is_near = np.ones(len(heir), np.bool_)
    for g in range(len(heir)):
        shape = read_shape(shapes[heir[g]])
        if heir[g] != g and is_fitted(shape) and len(members(groups, g)):
            large = draw(groups.pool, members(groups, heir[g]), LOOKS)
            allowed = max(INLIER * shape.sigma, min(SAGGING * sides_of(large, spread_of(large))[1], SAGGING_METRES))
            is_near[g] = rms(shape, draw(groups.pool, members(groups, g), LOOKS), np.inf) <= allowed
    return is_near
