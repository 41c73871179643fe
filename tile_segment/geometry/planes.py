"""Local planes, and the features that the network sees.

Every feature is a ratio of lengths or an angle, so none depends on the scan's scale, density or heading. These
formulas are written over lanes (see `lanes.py`): Numba compiles them for the CPU, and torch runs them elsewhere.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable

from tile_segment.geometry.lanes import WIDTH, Lanes, at_most, lane, lowest, root, total

Vector = tuple[Lanes, Lanes, Lanes]
Plane = Any  # the values of Planes, as a row or a tuple


class Planes(NamedTuple):
    """The local plane of each cell."""

    x: Lanes  # the unit normal
    y: Lanes
    z: Lanes
    offset: Lanes  # the cell's signed distance to it
    roughness: Lanes  # the rms distance of the supporting cells
    reach: Lanes  # the rms length of the cell's edges
    breadth: Lanes  # how far from a line the supporting cells are
    support: Lanes  # their share of the neighbours


PLANE_WIDTH = len(Planes._fields)
PAIR_WIDTH = 8
CELL_WIDTH = 24
# With the cell itself, each of these pairs of neighbours (by rank) spans one trial plane.
TRIALS = (
    (0, 0, 1, 0, 1, 2, 0, 2, 1, 3, 4, 2, 5, 3, 6, 9),
    (1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 10, 12, 15),
)

formula = register_jitable(error_model="numpy", forceinline=True, _nrt=False)


@formula
def _dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@formula
def _squash(value: Lanes, middle: Lanes) -> Lanes:
    """From [0, inf) to [-1, 1), with 0 at `middle`: a cheap stand-in for a logarithm."""
    return 1.0 - 2.0 * middle / (value + middle)


@formula
def _square(xx: Lanes, yy: Lanes, zz: Lanes, xy: Lanes, xz: Lanes, yz: Lanes) -> tuple[Lanes, ...]:
    """The square of a symmetric matrix over the square of its trace."""
    scale = 1.0 / (xx + yy + zz)
    xx, yy, zz, xy, xz, yz = xx * scale, yy * scale, zz * scale, xy * scale, xz * scale, yz * scale
    return (
        xx * xx + xy * xy + xz * xz,
        xy * xy + yy * yy + yz * yz,
        xz * xz + yz * yz + zz * zz,
        xx * xy + xy * yy + xz * yz,
        xx * xz + xy * yz + xz * zz,
        xy * xz + yy * yz + yz * zz,
    )


@formula
def reach_of(edge: Vector) -> Lanes:
    return root(total(_dot(edge, edge)) / WIDTH + 1e-6)


@formula
def fit_plane(edge: Vector, weight: Lanes) -> Plane:
    """The weighted least-squares plane through a cell, which weighs 1, and the far ends of its edges."""
    reach = reach_of(edge)
    x, y, z = edge[0] * (1.0 / reach), edge[1] * (1.0 / reach), edge[2] * (1.0 / reach)
    mass = total(weight) + 1.0
    share = weight * (1.0 / mass)
    wx, wy, wz = share * x, share * y, share * z
    mx, my, mz = total(wx), total(wy), total(wz)
    xx, yy, zz = total(wx * x) - mx * mx + 1e-4, total(wy * y) - my * my + 1e-4, total(wz * z) - mz * mz + 1e-4
    xy, xz, yz = total(wx * y) - mx * my, total(wx * z) - mx * mz, total(wy * z) - my * mz
    # The normal is the dominant direction of the covariance's adjugate, and squaring brings it out.
    a = (
        yy * zz - yz * yz,
        xx * zz - xz * xz,
        xx * yy - xy * xy,
        xz * yz - xy * zz,
        xy * yz - xz * yy,
        xy * xz - xx * yz,
    )
    breadth = 4.0 * (a[0] + a[1] + a[2]) / ((xx + yy + zz) * (xx + yy + zz))
    a = _square(abs(a[0]) + 1e-12, abs(a[1]) + 1e-12, abs(a[2]) + 1e-12, a[3], a[4], a[5])
    a = _square(a[0], a[1], a[2], a[3], a[4], a[5])
    u = at_most(a[1], a[0]) * at_most(a[2], a[0])
    v = (1.0 - u) * at_most(a[2], a[1])
    w = 1.0 - u - v
    normal = (u * a[0] + v * a[3] + w * a[4], u * a[3] + v * a[1] + w * a[5], u * a[4] + v * a[5] + w * a[2])
    scale = 1.0 / root(_dot(normal, normal))
    normal = (normal[0] * scale, normal[1] * scale, normal[2] * scale)
    offset = 0.0 - _dot(normal, (mx, my, mz))
    height = _dot((x, y, z), normal) + offset
    roughness = root(total(share * height * height) + offset * offset / mass + 1e-8)
    return normal[0], normal[1], normal[2], offset * reach, roughness * reach, reach, breadth, mass / (WIDTH + 1)


@formula
def sharp_weights(edge: Vector, first: Vector, second: Vector, ranks: Lanes) -> Lanes:
    """How well each neighbour lies on the best trial plane. Beside a crease, that is one face and not a blend."""
    reach = reach_of(edge)
    trial = (
        first[1] * second[2] - first[2] * second[1],
        first[2] * second[0] - first[0] * second[2],
        first[0] * second[1] - first[1] * second[0],
    )
    tiny = 1e-3 * reach * reach
    scale = 1.0 / (root(_dot(trial, trial)) + tiny)
    trial = (trial[0] * scale, trial[1] * scale, trial[2] * scale)
    cost = 64.0 * tiny * scale + 1e-4 * ranks  # collinear trials lose, and no two tie
    for k in range(WIDTH):
        height = abs(_dot(trial, (lane(edge[0], k), lane(edge[1], k), lane(edge[2], k))))
        cost = cost + height / (height + 0.05 * reach)
    best = at_most(cost, lowest(cost))
    height = _dot(edge, (total(best * trial[0]), total(best * trial[1]), total(best * trial[2])))
    squared, band = height * height, 0.06 * reach * reach
    weight = squared
    for _ in range(3):
        weight = band / (band + squared)
        weight = weight * weight
        band = 8.0 * total(weight * squared) / (total(weight) + 1e-3) + 1e-5 * reach * reach
    return weight


@formula
def trusted_weights(logit: Lanes) -> Lanes:
    """From the discriminator's scores to weights for a plane fit. Doubtful edges count for little."""
    belief = 0.5 + 0.5 * logit / root(logit * logit + 4.0)
    return belief * belief * belief


@formula
def pair_features(edge: Vector, near: Plane, far: Plane) -> tuple[Lanes, ...]:
    """How the planes at the two ends of an edge agree. `far` has only the first five values."""
    x, y, z, offset, rough, reach, _, _ = near
    far_x, far_y, far_z, far_offset, far_rough = far
    here, there = (x, y, z), (far_x, far_y, far_z)
    rise, fall, cosine = _dot(edge, here), _dot(edge, there), _dot(there, here)
    above, below = abs(rise + offset), abs(fall - far_offset)
    # On a circular arc, the chord makes equal and opposite angles with the two normals.
    arc = abs(rise + offset + (fall - far_offset) * (2.0 * at_most(0.0 * cosine, cosine) - 1.0))
    return (
        _squash(root(_dot(edge, edge)), reach),
        _squash(above, 0.1 * reach),
        _squash(below, 0.1 * reach),
        _squash(above, 2.0 * rough),
        _squash(below, 2.0 * far_rough),
        _squash(root(abs(1.0 - cosine * cosine) + 1e-6), 0.25),
        _squash(arc, 0.05 * reach),
        _squash(far_rough, rough),
    )


@formula
def cell_features(one: Plane, other: Plane, traits: Lanes) -> tuple[Lanes, ...]:
    """CELL_WIDTH values that describe two planes of one cell, and its `cells.Traits`."""
    size, spacing, noise, unevenness, thickness, points = traits
    x, y, z, offset, rough, reach, breadth, support = one
    other_x, other_y, other_z, other_offset, other_rough, _, other_breadth, other_support = other
    cosine = x * other_x + y * other_y + z * other_z
    sine = root(abs(1.0 - cosine * cosine) + 1e-6)
    return (
        _squash(rough, 0.1 * reach),
        _squash(rough, 0.01 * reach),
        _squash(abs(offset), rough),
        _squash(abs(offset), 0.1 * reach),
        2.0 * breadth - 1.0,
        2.0 * support - 1.0,
        _squash(other_rough, 0.1 * reach),
        _squash(other_rough, 0.01 * reach),
        _squash(abs(other_offset), other_rough),
        _squash(abs(other_offset), 0.1 * reach),
        2.0 * other_breadth - 1.0,
        2.0 * other_support - 1.0,
        _squash(rough, 2.0 * other_rough),
        _squash(sine, 0.25),
        _squash(sine, 0.03),
        _squash(reach, 3.0 * size),
        _squash(noise, 0.05 * reach),
        _squash(noise, 0.004 * reach),
        _squash(unevenness, 2.0 * noise),
        _squash(rough, noise),
        _squash(other_rough, noise),
        _squash(spacing, 0.4 * reach),
        _squash(thickness, 0.1 * size),
        _squash(points, 3.0),
    )
