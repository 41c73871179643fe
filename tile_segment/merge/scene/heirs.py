"""Scraps of an imperfect surface: parts that depart from its shape enough to have been given one of their own."""

import numpy as np

from tile_segment.kernels import kernel
from tile_segment.merge.job.assign import LAST_CALL
from tile_segment.merge.pieces import Summaries
from tile_segment.merge.scene.candidates import SAGGING, SAGGING_METRES
from tile_segment.merge.scene.verdicts import MANY_POINTS, Verdicts
from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.shapes.refine import rms
from tile_segment.shapes.samples import Groups, draw, members, sides_of, spread_of
from tile_segment.shapes.surface import is_fitted, read_shape

SCRAP = 0.8  # a region is one if it is less likely than this to be most of its surface
MERGING = 0.15  # the share of its border, at the least, at which it has neither a crease nor a step
LOOKS = 48  # samples


def pass_to_heirs(groups: Groups, regions: Summaries, verdicts: Verdicts) -> np.ndarray:
    """The region that takes each one's points. A scrap goes to the surface that it merges into, and any other stays."""
    own = np.arange(len(regions))
    heir = own + regions.heir
    merges = regions.context["smooth"] > MERGING * regions.context["border"]
    is_scrap = (verdicts.shape["kind"] == NONE) | (merges & (verdicts.whole < SCRAP))
    heir = np.where(is_scrap & (regions.points[heir] > regions.points), heir, own)
    while (heir != heir[heir]).any():
        heir = heir[heir]
    kind = verdicts.shape["kind"]
    # Nothing holds a free-form heir back, so it takes no large primitive, such as the wall under a moulded arch.
    is_held = (kind[heir] == FREE_FORM) & (kind != NONE) & (kind != FREE_FORM) & (regions.points >= MANY_POINTS[1])
    heir = np.where((kind[heir] == NONE) | is_held, own, heir)
    return np.where(_lie_near(groups, verdicts.shape, heir, merges), heir, own)


@kernel
def _lie_near(groups: Groups, shapes: np.ndarray, heir: np.ndarray, merges: np.ndarray) -> np.ndarray:
    """Whether each region lies on its heir's shape, or merges into it and is as near as a sagging part could be."""
    is_near = merges.copy()
    for g in range(len(heir)):
        shape = read_shape(shapes[heir[g]])
        if heir[g] != g and is_fitted(shape) and len(members(groups, g)):
            large = draw(groups.pool, members(groups, heir[g]), LOOKS)
            sagging = min(SAGGING * sides_of(large, spread_of(large))[1], SAGGING_METRES) * merges[g]
            allowed = max(LAST_CALL * shape.sigma, sagging)
            is_near[g] = rms(shape, draw(groups.pool, members(groups, g), LOOKS), np.inf) <= allowed
    return is_near
