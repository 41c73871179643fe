"""Join regions that one fitted shape explains."""

import numpy as np

from tile_segment.geometry.algebra import along, copy, dot, length, minus, vector
from tile_segment.geometry.union_find import find, number_sets
from tile_segment.kernels import inline, kernel, subroutine
from tile_segment.primitives import PLANE
from tile_segment.shapes.choice import as_built
from tile_segment.shapes.fit import Groups, draw, pick
from tile_segment.shapes.refine import refine, rms
from tile_segment.shapes.surface import EXACT, KIND, NORMAL, SCATTER, SIGMA, distance, is_fitted

KEPT = 96  # samples that stand for a region
GLANCE = 8  # samples that say whether a join is worth a fit
ALONG = np.cos(np.radians(25))
BOWED = np.cos(np.radians(2.5))  # two parts of one built surface differ by less
HOPELESS = 4.0  # times the noise: a joint fit that is this far off after two steps is given up
STEP = 2.0  # sigmas: and their shapes lie this close where they meet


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
        mixed = _mix(rows_a, rows_b, size[b] / (size[a] + size[b]))
        if _one_surface(pool, rows_a, rows_b, mixed, shapes[a], shapes[b], slack, joint):
            parent[b], size[a] = a, size[a] + size[b]
            copy(mixed, kept[a])
            copy(joint, shapes[a])
    return parent


@kernel
def could_join(
    pool: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    shapes: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    slack: float,
) -> np.ndarray:
    """Which pairs `join_explained` would join, if each were the only one."""
    fits, joint = np.empty(len(first), np.bool_), np.empty(shapes.shape[1])
    for pair, (a, b) in enumerate(zip(first, second)):  # noqa: B905
        one, two = rows[starts[a] : starts[a + 1]], rows[starts[b] : starts[b + 1]]
        mixed = _mix(one, two, len(two) / (len(one) + len(two)))
        fits[pair] = _one_surface(pool, one, two, mixed, shapes[a], shapes[b], slack, joint)
    return fits


@subroutine
def _mix(rows_a: np.ndarray, rows_b: np.ndarray, share_b: float) -> np.ndarray:
    """The small side always has a say: far from the large one, it is what pins the shape down."""
    from_b = min(len(rows_b), max(int(KEPT * share_b), KEPT // 8, KEPT - len(rows_a)))
    from_a = min(len(rows_a), KEPT - from_b)
    mixed = np.empty(from_a + from_b, np.int32)
    for k in range(from_a):
        mixed[k] = rows_a[pick(k, from_a, len(rows_a))]
    for k in range(from_b):
        mixed[from_a + k] = rows_b[pick(k, from_b, len(rows_b))]
    return mixed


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
        if not is_fitted(shape) or not within_reach(shape, pool, own, other):
            continue
        one, two, both = draw(pool, rows_a, KEPT), draw(pool, rows_b, KEPT), draw(pool, mixed, KEPT)
        copy(shape, joint)
        start = max(rms(joint, one, np.inf), rms(joint, two, np.inf), sigma_b)
        refine(joint, both, start, 2)
        if joint[SIGMA] > HOPELESS * sigma_b and joint[SIGMA] > as_built(both):
            continue
        refine(joint, both, 1.2 * joint[SIGMA], 10)
        luck = 1 + 1 / np.sqrt(len(two))
        if rms(joint, two, 3 * sigma_b) <= slack * luck * sigma_b and rms(joint, one, 3 * sigma_a) <= slack * max(
            sigma_a, rms(a, one, 3 * sigma_a)
        ):
            return True
        if a[KIND] == b[KIND] and not (a[EXACT] or b[EXACT]):
            allowed = np.hypot(slack * sigma_b, as_built(both))
            if max(rms(joint, one, 3 * allowed), rms(joint, two, 3 * allowed)) <= allowed and _meet_smoothly(
                one, two, a, b
            ):
                return True
        if a[KIND] == b[KIND] == PLANE:
            break
    return False


@subroutine
def _meet_smoothly(one: np.ndarray, two: np.ndarray, a: np.ndarray, b: np.ndarray) -> bool:
    """Whether there is neither a step nor a crease where two samples come closest, as between parts of a bowed wall."""
    here, there, least = vector(one[0], 0), vector(two[0], 0), np.inf
    for sample in (one, two, one, two):  # each in turn comes as near to the other as it can
        for row in sample:
            offset = minus(vector(row, 0), there)
            if dot(offset, offset) < least:
                here, least = vector(row, 0), dot(offset, offset)
        here, there = there, here
    middle = along(here, 0.5, minus(there, here))
    (above_a, normal_a), (above_b, normal_b) = distance(a, middle), distance(b, middle)
    cosine = dot(normal_a, normal_b)
    step = abs(above_a - np.copysign(1.0, cosine) * above_b)
    return abs(cosine) > BOWED and step < STEP * np.hypot(a[SIGMA], b[SIGMA])


@inline
def within_reach(shape: np.ndarray, pool: np.ndarray, own: np.ndarray, other: np.ndarray) -> bool:
    """Whether a small change to the shape could bring it to most of the other rows, and along their normals."""
    middle, near, few, some = (0.0, 0.0, 0.0), 0, min(len(own), GLANCE), min(len(other), GLANCE)
    for k in range(few):
        middle = along(middle, 1 / few, vector(pool[own[(2 * k + 1) * len(own) // (2 * few)]], 0))
    for k in range(some):
        row = pool[other[(2 * k + 1) * len(other) // (2 * some)]]
        allowance = min(0.1 * length(minus(vector(row, 0), middle)), 60 * shape[SIGMA])
        residual, normal = distance(shape, vector(row, 0))
        # Points that lie on it already need no normals, which are poor on a single scan line.
        is_along = abs(dot(normal, vector(row, NORMAL))) > ALONG
        near += abs(residual) <= 4 * shape[SIGMA] + allowance * is_along
    return near >= 0.7 * some
