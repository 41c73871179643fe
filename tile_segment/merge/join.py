"""Join regions that one fitted shape explains."""

import numpy as np

from tile_segment.geometry.algebra import along, dot, length, minus, squared_distance, vector
from tile_segment.geometry.union_find import find, number_sets
from tile_segment.kernels import inline, kernel, subroutine
from tile_segment.primitives import PLANE
from tile_segment.shapes.choice import as_built
from tile_segment.shapes.refine import INLIER, refine, rms
from tile_segment.shapes.samples import Groups, draw, members, pick
from tile_segment.shapes.surface import Shape, distance, is_fitted, read_shape, write_shape

STANDING = 96  # samples that stand for a region
LEAST_SAY = STANDING // 8  # of them, for the small side: far from the large one, it is what pins the shape down
ROUGHER = 2.0  # times the large side's sigma: how much of the small side's own counts
HOPELESS = 4.0  # times the noise: a joint fit that is this far off after two steps is given up
# Two parts of one surface that is only as true as it was built.
BOWED = np.cos(np.radians(2.5))  # their normals differ by less where they meet
STEP = 2.0  # sigmas: and their shapes lie this close there
# Whether a join is worth a fit.
GLANCE, GLANCE_SHARE = 8, 0.7  # so many samples of the other side are looked at, and this share must lie near
NEAR = 4.0  # sigmas
SWING, WIDEST_SWING = 0.1, 60.0  # what a refit may add to that: radians over the distance, and sigmas at most
ALONG = np.cos(np.radians(25))  # but only for a sample whose normal is the shape's


def join_explained(
    groups: Groups, shapes: np.ndarray, first: np.ndarray, second: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """Try the pairs in order. Returns each group's new number, and the shapes by those numbers.

    A pair joins if one shape fits each side to within `slack` times the rms that the side has alone.
    """
    shapes = shapes.copy()
    parent = _join(groups, shapes, first.astype(np.int32), second.astype(np.int32), slack)
    numbers, roots = number_sets(parent, np.ones(len(parent), bool)), parent == np.arange(len(parent))
    return numbers, shapes[roots][np.argsort(numbers[roots])]


@kernel
def _join(groups: Groups, shapes: np.ndarray, first: np.ndarray, second: np.ndarray, slack: float) -> np.ndarray:
    parent, size = np.arange(len(shapes), dtype=np.int32), groups.starts[1:] - groups.starts[:-1]
    standing = np.empty((len(shapes), STANDING), np.int32)
    for g in range(len(shapes)):
        for k in range(min(size[g], STANDING)):
            standing[g, k] = members(groups, g)[pick(k, min(size[g], STANDING), size[g])]
    for pair in range(len(first)):
        a, b = find(parent, first[pair]), find(parent, second[pair])
        if size[a] < size[b]:
            a, b = b, a
        if a == b or not size[b] or not is_fitted(shapes[a]):
            continue
        one, two = standing[a, : min(size[a], STANDING)], standing[b, : min(size[b], STANDING)]
        mixed = _mix(one, two, size[b] / (size[a] + size[b]))
        fits, joint = _one_surface(groups.pool, one, two, mixed, read_shape(shapes[a]), read_shape(shapes[b]), slack)
        if fits:
            parent[b], size[a] = a, size[a] + size[b]
            for k in range(len(mixed)):
                standing[a, k] = mixed[k]
            write_shape(shapes[a], joint)
    return parent


@kernel
def could_join(groups: Groups, shapes: np.ndarray, first: np.ndarray, second: np.ndarray, slack: float) -> np.ndarray:
    """Which pairs `join_explained` would join, if each were the only one."""
    fits = np.empty(len(first), np.bool_)
    for pair in range(len(first)):
        one, two = members(groups, first[pair]), members(groups, second[pair])
        a, b = read_shape(shapes[first[pair]]), read_shape(shapes[second[pair]])
        mixed = _mix(one, two, len(two) / (len(one) + len(two)))
        fits[pair], _ = _one_surface(groups.pool, one, two, mixed, a, b, slack)
    return fits


@subroutine
def _mix(rows_a: np.ndarray, rows_b: np.ndarray, share_b: float) -> np.ndarray:
    from_b = min(len(rows_b), max(int(STANDING * share_b), LEAST_SAY, STANDING - len(rows_a)))
    from_a = min(len(rows_a), STANDING - from_b)
    mixed = np.empty(from_a + from_b, np.int32)
    for k in range(from_a):
        mixed[k] = rows_a[pick(k, from_a, len(rows_a))]
    for k in range(from_b):
        mixed[from_a + k] = rows_b[pick(k, from_b, len(rows_b))]
    return mixed


@subroutine
def _one_surface(
    pool: np.ndarray, rows_a: np.ndarray, rows_b: np.ndarray, mixed: np.ndarray, a: Shape, b: Shape, slack: float
) -> tuple[bool, Shape]:
    """Whether either shape can be brought to fit both sides, and what it then is."""
    sigma_a = max(a.sigma, a.noise)
    sigma_b = max(sigma_a, min(b.sigma, ROUGHER * sigma_a), b.noise)
    for joint, own, other in ((a, rows_a, rows_b), (b, rows_b, rows_a)):
        if not is_fitted(joint) or not within_reach(joint, pool, own, other):
            continue
        one, two, both = draw(pool, rows_a, STANDING), draw(pool, rows_b, STANDING), draw(pool, mixed, STANDING)
        joint = refine(joint, both, max(rms(joint, one, np.inf), rms(joint, two, np.inf), sigma_b), 2)
        if joint.sigma > HOPELESS * sigma_b and joint.sigma > as_built(both):
            continue
        joint = refine(joint, both, slack * joint.sigma, 10)
        luck, alone = 1 + 1 / np.sqrt(len(two)), max(sigma_a, rms(a, one, INLIER * sigma_a))
        if (
            rms(joint, two, INLIER * sigma_b) <= slack * luck * sigma_b
            and rms(joint, one, INLIER * sigma_a) <= slack * alone
        ):
            return True, joint
        if a.kind == b.kind and not (a.exact or b.exact):
            allowed = np.hypot(slack * sigma_b, as_built(both))
            worst = max(rms(joint, one, INLIER * allowed), rms(joint, two, INLIER * allowed))
            if worst <= allowed and _meet_smoothly(one, two, a, b):
                return True, joint
        if a.kind == b.kind == PLANE:
            break
    return False, a


@subroutine
def _meet_smoothly(one: np.ndarray, two: np.ndarray, a: Shape, b: Shape) -> bool:
    """Whether there is neither a step nor a crease where two samples come closest, as between parts of a bowed wall."""
    here, there, least = vector(one[0].xyz), vector(two[0].xyz), np.inf
    for sample in (one, two, one, two):  # each in turn comes as near to the other as it can
        for row in sample:
            squared = squared_distance(vector(row.xyz), there)
            if squared < least:
                here, least = vector(row.xyz), squared
        here, there = there, here
    middle = along(here, 0.5, minus(there, here))
    (above_a, normal_a), (above_b, normal_b) = distance(a, middle), distance(b, middle)
    cosine = dot(normal_a, normal_b)
    step = abs(above_a - np.copysign(1.0, cosine) * above_b)
    return abs(cosine) > BOWED and step < STEP * np.hypot(a.sigma, b.sigma)


@inline
def within_reach(shape: Shape, pool: np.ndarray, own: np.ndarray, other: np.ndarray) -> bool:
    """Whether a small change to the shape could bring it to most of the other rows."""
    middle, near, few, some = (0.0, 0.0, 0.0), 0, min(len(own), GLANCE), min(len(other), GLANCE)
    for k in range(few):
        middle = along(middle, 1 / few, vector(pool[own[(2 * k + 1) * len(own) // (2 * few)]].xyz))
    for k in range(some):
        row = pool[other[(2 * k + 1) * len(other) // (2 * some)]]
        swing = min(SWING * length(minus(vector(row.xyz), middle)), WIDEST_SWING * shape.sigma)
        residual, normal = distance(shape, vector(row.xyz))
        # Points that lie on it already need no normals, which are poor on a single scan line.
        near += abs(residual) <= NEAR * shape.sigma + swing * (abs(dot(normal, vector(row.normal))) > ALONG)
    return near >= GLANCE_SHARE * some
