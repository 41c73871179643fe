"""Each region's context as inputs for a judge, with that of the regions near it. Clutter comes in heaps."""

import numpy as np

from tile_segment.geometry.cloud import sort_points
from tile_segment.geometry.neighbours import find_neighbours
from tile_segment.merge.job.contexts import OF_BORDER, OF_CELLS
from tile_segment.merge.pieces import Summaries
from tile_segment.merge.scene.judge import squashed
from tile_segment.primitives import CYLINDER, FREE_FORM, PLANE

SAY = 1 / np.arange(2, 14)  # of the nearest regions, in order


def in_context(regions: Summaries) -> np.ndarray:
    """(features, k)"""
    own, cloud = _context_of(regions), sort_points(regions.middle)
    near = cloud.order[find_neighbours((cloud.xyz / cloud.step).astype(np.float32), cloud.keys)[:, : len(SAY)]]
    near = cloud.unsorted(near)
    say = SAY * (near != np.arange(len(near))[:, None])
    around = sum(own[:, near[:, k]] * say[:, k] for k in range(len(SAY)))
    return np.vstack([own, around / SAY.sum()])


def _context_of(regions: Summaries) -> np.ndarray:
    context, shape = regions.context, regions.shape
    cells, border = context["cells"] + 0.5, context["border"] + 0.5
    means = {name: context[name] / cells for name in OF_CELLS[1:]}
    means |= {name: context[name] / border for name in OF_BORDER[1:]}
    logarithms = [np.tanh(means.pop(name) / scale) for name, scale in (("outgrown", 3), ("bulk", 8), ("misfit", 1))]
    ratios = [
        *(cells / 100, regions.points / cells, border / cells / 3 + 0.01, border / np.sqrt(cells) / 30 + 0.01),
        *(
            regions.parts,
            (shape["sigma"] / shape["noise"]) ** 2,
            10 * shape["noise"] / np.sqrt(context["ground"] / cells + 1e-12),
        ),
    ]
    upright = np.abs(shape["axis"][:, 2]) * (shape["kind"] != FREE_FORM)
    is_square = (shape["kind"] != FREE_FORM) * np.maximum(np.exp(-20 * upright), np.exp(-400 * (1 - upright)))
    kinds = np.equal.outer([PLANE, CYLINDER, FREE_FORM], shape["kind"])
    return np.vstack([squashed(ratios), logarithms, np.sqrt([*means.values()]), is_square, shape["share"], kinds])
