"""Which pieces of different jobs are one region."""

from collections.abc import Sequence

import numpy as np

from tile_segment.geometry.arrays import concatenate
from tile_segment.merge.pieces import Rim, Summaries
from tile_segment.primitives import FREE_FORM, PLANE

LEAST_SHARED = 6  # points; fewer must be most of both pieces' seam


def seam_links(rims: Sequence[Rim], firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of pieces that were given mostly the same points along a seam.

    The pieces of job j are numbered from `firsts[j]`.
    """
    rim = concatenate(rims)
    piece = rim.piece + np.repeat(firsts[:-1], [len(each.piece) for each in rims])
    owned, foreign = np.flatnonzero(rim.owned), np.flatnonzero(~rim.owned)
    owned = owned[np.argsort(rim.place[owned])]
    at = np.searchsorted(rim.place[owned], rim.place[foreign])
    foreign, owned = foreign[at < len(owned)], owned[at[at < len(owned)]]
    matched = np.stack([owned, foreign])[:, rim.place[owned] == rim.place[foreign]]

    pairs = np.sort(piece[matched].astype(np.int64), axis=0)
    keys, shared = np.unique(pairs[0] << 32 | pairs[1], return_counts=True)
    ends = np.stack([keys >> 32, keys & 0xFFFFFFFF])
    # Each piece's share is of its points on the seam with the other piece's job.
    side = np.unique(ends * len(firsts) + np.searchsorted(firsts, ends[::-1], "right"), return_inverse=True)[1]
    totals = np.bincount(side.ravel(), np.tile(shared, 2))[side.reshape(ends.shape)]
    most = 2 * shared > totals
    first, second = ends[:, most.all(axis=0) | (most.any(axis=0) & (shared >= LEAST_SHARED))]
    return first, second


def continue_smoothly(pieces: Summaries, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which links hold without a common shape, as between parts of a terrain that are each nearly flat.

    The rest must fit one shape, so that a mistake in one job cannot chain a floor to a pipe.
    """
    kind, axis, points = pieces.shape["kind"], pieces.shape["axis"], pieces.points

    def absorbs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (kind[a] == FREE_FORM) & ((kind[b] == FREE_FORM) | ((kind[b] == PLANE) & (4 * points[a] > points[b])))

    parallel = np.abs((axis[first] * axis[second]).sum(axis=1)) > np.cos(np.radians(10))
    return (
        (parallel & (kind[first] == PLANE) & (kind[second] == PLANE)) | absorbs(first, second) | absorbs(second, first)
    )
