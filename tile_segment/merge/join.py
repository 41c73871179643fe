"""Join regions that one fitted shape explains."""

import numpy as np

from tile_segment.geometry.algebra import along, copy, length, minus, vector
from tile_segment.geometry.union_find import find, number_sets
from tile_segment.kernels import kernel, subroutine
from tile_segment.primitives import PLANE
from tile_segment.shapes.fit import Groups, draw, pick
from tile_segment.shapes.refine import refine, rms
from tile_segment.shapes.surface import KIND, SCATTER, SIGMA, distance, is_fitted

KEPT = 96  # samples that stand for a region


def join_explained(
    groups: Groups, shapes: np.ndarray, first: np.ndarray, second: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """Try the pairs in order. Returns each group's new number, and the shapes by those numbers.

    A pair joins if one shape fits each side to within `slack` times the rms that the side has alone.
    """
    shapes = shapes.copy()
    pairs = first.astype(np.int32), second.astype(np.int32), slack
    parent = _join(groups.pool, groups.starts, groups.rows, shapes, *pairs)
    numbers, roots = number_sets(parent, np.ones(len(parent), bool)), parent == np.arange(len(parent))
    joined = np.empty((roots.sum(), shapes.shape[1]))
    joined[numbers[roots]] = shapes[roots]
    return numbers, joined


@kernel
def _join(
    pool: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    shapes: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    slack: float,
) -> np.ndarray:
    parent, size = np.arange(len(shapes), dtype=np.int32), np.empty(len(shapes), np.int64)
    kept, joint = np.empty((len(shapes), KEPT), np.int32), np.empty(shapes.shape[1])
    for g in range(len(shapes)):
        size[g] = starts[g + 1] - starts[g]
        for k in range(min(size[g], KEPT)):
            kept[g, k] = rows[starts[g] + pick(k, min(size[g], KEPT), size[g])]
    for pair in range(len(first)):
        a, b = find(parent, first[pair]), find(parent, second[pair])
        if size[a] < size[b]:
            a, b = b, a
        if a == b or not size[b] or not is_fitted(shapes[a]):
            continue
        rows_a, rows_b = kept[a, : min(size[a], KEPT)], kept[b, : min(size[b], KEPT)]
        # The small side always has a say: far from the large one, it is what pins the shape down.
        from_b = min(len(rows_b), max(KEPT * size[b] // (size[a] + size[b]), KEPT // 8, KEPT - len(rows_a)))
        from_a = min(len(rows_a), KEPT - from_b)
        mixed = np.empty(from_a + from_b, np.int32)
        for k in range(len(mixed)):
            mixed[k] = (
                rows_a[pick(k, from_a, len(rows_a))] if k < from_a else rows_b[pick(k - from_a, from_b, len(rows_b))]
            )
        if _one_surface(pool, rows_a, rows_b, mixed, shapes[a], shapes[b], slack, joint):
            parent[b], size[a] = a, size[a] + size[b]
            copy(mixed, kept[a])
            copy(joint, shapes[a])
    return parent


@subroutine
def _one_surface(
    pool: np.ndarray,
    rows_a: np.ndarray,
    rows_b: np.ndarray,
    mixed: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    slack: float,
    joint: np.ndarray,
) -> bool:
    sigma_a = max(a[SIGMA], a[SCATTER])
    sigma_b = max(sigma_a, min(b[SIGMA], 2 * sigma_a), b[SCATTER])
    for shape, own, other in ((a, rows_a, rows_b), (b, rows_b, rows_a)):
        if not is_fitted(shape) or not within_reach(shape, draw(pool, own, 8), draw(pool, other, 8)):
            continue
        one, two = draw(pool, rows_a, KEPT), draw(pool, rows_b, KEPT)
        copy(shape, joint)
        start = max(rms(joint, one, np.inf), rms(joint, two, np.inf), sigma_b)
        refine(joint, draw(pool, mixed, KEPT), start, 12)
        luck = 1 + 1 / np.sqrt(len(two))
        if (
            rms(joint, one, 3 * sigma_a) <= slack * max(sigma_a, rms(a, one, 3 * sigma_a))
            and rms(joint, two, 3 * sigma_b) <= slack * luck * sigma_b
        ):
            return True
        if a[KIND] == b[KIND] == PLANE:
            break
    return False


@subroutine
def within_reach(shape: np.ndarray, own: np.ndarray, other: np.ndarray) -> bool:
    """Whether a small change to the shape could bring it to most of the other sample."""
    middle, near = (0.0, 0.0, 0.0), 0
    for row in own:
        middle = along(middle, 1 / len(own), vector(row, 0))
    for row in other:
        allowance = min(0.1 * length(minus(vector(row, 0), middle)), 60 * shape[SIGMA])
        near += abs(distance(shape, vector(row, 0))[0]) <= 4 * shape[SIGMA] + allowance
    return near >= 0.7 * len(other)
