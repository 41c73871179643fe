"""What the scale network sees: how flat and how broad the points are, in voxels of five sizes and around them.

Inside one terrace or scan line the residual about a plane falls towards zero. It is level where it measures noise, and
rises where shape begins. Every length is set against the voxel's own `unit`, so none depends on the scan's scale.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tile_segment.geometry.algebra import accumulate, along, dot, eliminate, minus, perpendiculars, put, vector
from tile_segment.geometry.arrays import Array
from tile_segment.geometry.cloud import Cloud
from tile_segment.geometry.morton import node_sides, octree_nodes
from tile_segment.geometry.pyramid import Level, make_level
from tile_segment.geometry.spreads import (
    Covariance,
    centred,
    flattest,
    plus,
    plus_outer,
    spread_of_rows,
    variance_along,
)
from tile_segment.kernels import inline, kernel

VOXEL_POINTS = (32, 128, 512, 2048, 8192)  # the most distinct points in a voxel, at each level
PLANE_POINTS = 6  # with fewer, a voxel's own plane is chance
PATCH_POINTS = 10  # and with fewer, so is its curved patch
LEAST_RATIO = 3e-4  # of two lengths; anything less is as good as zero
OF_VOXEL, OF_POINTS, OF_PARENT = 20, 3, 4  # how many features each kernel makes
WIDTHS = (OF_VOXEL + OF_PARENT + OF_POINTS, OF_VOXEL + OF_PARENT)  # at the first level, and at the others


class Voxels(NamedTuple):
    """A row for each voxel of a level, in metres."""

    distinct: np.ndarray  # points
    repeated: np.ndarray  # with their duplicates
    mean: np.ndarray  # (v, 3)
    covariance: np.ndarray  # (v, 6)
    grain: np.ndarray  # (v, 3): the least difference between two coordinates, which gives rounding away


class Flats(NamedTuple):
    """The plane of each voxel, or of the voxels around it."""

    mean: np.ndarray  # (v, 3)
    normal: np.ndarray  # (v, 3)
    unit: np.ndarray  # the spacing that its points would have if they were spread evenly over a disc


@dataclass(frozen=True)
class Survey:
    """What the scale network takes."""

    pyramid: list[Level]
    features: list[Array]  # for each level: (v, WIDTHS) float32
    first: np.ndarray  # the first point of each of the finest voxels, then the end
    unit: np.ndarray  # of those voxels, in metres


def survey(cloud: Cloud) -> Survey:
    """The cloud must not be empty."""
    rows = np.flatnonzero(np.append(True, cloud.keys[1:] != cloud.keys[:-1]))
    whole = len(rows) == len(cloud.keys)
    xyz, keys = (cloud.xyz, cloud.keys) if whole else (cloud.xyz.take(rows, axis=0), cloud.keys[rows])
    nodes = [octree_nodes(keys, most) for most in VOXEL_POINTS]
    pyramid = [
        make_level(keys, starts, size, nodes[max(depth - 1, 0)][0][:-1]) for depth, (starts, size) in enumerate(nodes)
    ]
    first = np.append(rows[nodes[0][0][:-1]], len(cloud.keys))
    voxels = [Voxels(*_measure(xyz, nodes[0][0], first))]
    for level in pyramid[1:]:
        voxels.append(Voxels(*_pool(*voxels[-1], level.parent)))

    features, flats = [np.empty((len(v.mean), WIDTHS[depth > 0]), np.float32) for depth, v in enumerate(voxels)], []
    for own, level, (_, size), out in zip(voxels, pyramid, nodes, features, strict=True):
        flats.append(Flats(*_describe(*own, node_sides(size) * cloud.step, level.table, out)))
    for depth, out in enumerate(features):
        above = min(depth + 1, len(pyramid) - 1)
        parent = pyramid[above].parent if above > depth else np.arange(len(out), dtype=np.int32)
        _compare(voxels[depth].mean, voxels[depth].covariance, *flats[depth][1:], *flats[above], parent, out)
    _fit_patches(xyz, nodes[0][0], *flats[0], features[0])
    for out in features:
        np.log(np.clip(out, LEAST_RATIO, 1 / LEAST_RATIO, out=out), out=out)
        out *= 0.4
    return Survey(pyramid, features, first, flats[0].unit)


@inline
def _six(row: np.ndarray) -> Covariance:
    return row[0], row[1], row[2], row[3], row[4], row[5]


@inline
def _sine(cosine: float) -> float:
    return np.sqrt(max(1 - cosine * cosine, 0.0))


@kernel
def _measure(xyz: np.ndarray, starts: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, ...]:
    count = len(starts) - 1
    distinct, repeated = np.empty(count), np.empty(count)
    means, covariance, grain = np.empty((count, 3)), np.empty((count, 6)), np.empty((count, 3))
    for v in range(count):
        distinct[v], repeated[v] = starts[v + 1] - starts[v], first[v + 1] - first[v]
        mean, c = spread_of_rows(xyz, starts[v], starts[v + 1])
        put(means[v], 0, mean)
        put(covariance[v], 0, c[:3])
        put(covariance[v], 3, c[3:])
        x = y = z = np.inf
        for p in range(max(starts[v], 1), starts[v + 1]):
            a, b, d = minus(vector(xyz[p], 0), vector(xyz[p - 1], 0))
            x, y, z = min(x, abs(a) if a else x), min(y, abs(b) if b else y), min(z, abs(d) if d else z)
        put(grain[v], 0, (x, y, z))
    return distinct, repeated, means, covariance, grain


@kernel
def _pool(
    distinct: np.ndarray,
    repeated: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    grain: np.ndarray,
    parent: np.ndarray,
) -> tuple[np.ndarray, ...]:
    count = parent[-1] + 1
    points, copies = np.zeros(count), np.zeros(count)
    means, covariances, grains = np.empty((count, 3)), np.empty((count, 6)), np.empty((count, 3))
    row = 0
    for v in range(count):
        origin, first, second = vector(mean[row], 0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        x = y = z = np.inf
        while row < len(parent) and parent[row] == v:
            offset, n = minus(vector(mean[row], 0), origin), distinct[row]
            first, second = along(first, n, offset), plus_outer(plus(second, n, _six(covariance[row])), n, offset)
            points[v], copies[v] = points[v] + n, copies[v] + repeated[row]
            x, y, z = min(x, grain[row, 0]), min(y, grain[row, 1]), min(z, grain[row, 2])
            row += 1
        middle, c = centred(origin, points[v], first, second)
        put(means[v], 0, middle)
        put(covariances[v], 0, c[:3])
        put(covariances[v], 3, c[3:])
        put(grains[v], 0, (x, y, z))
    return points, copies, means, covariances, grains


@kernel
def _describe(
    distinct: np.ndarray,
    repeated: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    grain: np.ndarray,
    side: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Fills the first OF_VOXEL columns, and returns the Flats of each voxel with those around it."""
    count = len(mean)
    normals, spreads, near = np.empty((count, 3)), np.empty((count, 3)), np.empty(28, np.int32)
    for v in range(count):
        (least, middle, most), normal = flattest(_six(covariance[v]))
        put(normals[v], 0, normal)
        least *= distinct[v] / max(distinct[v] - 3, 1)
        put(spreads[v], 0, (np.sqrt(least), np.sqrt(middle), np.sqrt(max(most, 0.0))))
    means, around, units, seen = np.empty((count, 3)), np.empty((count, 3)), np.empty(count), np.full(count, -1)
    for v in range(count):
        found = 0
        for k in range(27):
            near[found] = table[v, k]
            found += table[v, k] >= 0
        origin, first, second = vector(mean[v], 0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        points, members = 0.0, 0
        for k in range(found):
            u = near[k]
            if seen[u] != v:  # a larger voxel lies at several offsets
                seen[u], near[members], members = v, u, members + 1
                offset, n = minus(vector(mean[u], 0), origin), distinct[u]
                first, second = along(first, n, offset), plus_outer(plus(second, n, _six(covariance[u])), n, offset)
                points += n
        centre, c = centred(origin, points, first, second)
        (least, middle, most), normal = flattest(c)
        unit = max(np.sqrt(2 * np.pi * max(middle + most, 0.0) / points), 1e-3 * side[v])
        put(means[v], 0, centre)
        put(around[v], 0, normal)
        units[v] = unit

        own = vector(normals[v], 0) if distinct[v] >= PLANE_POINTS else normal
        quietest, loudest, thickness, turn, arc, sharpest, worst, weight = np.inf, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1e-9
        for u in near[:members]:
            if distinct[u] >= PLANE_POINTS:
                other, offset = vector(normals[u], 0), minus(vector(mean[u], 0), origin)
                cosine = dot(other, own)
                # On a circular arc, the chord makes equal and opposite angles with the two normals.
                miss = abs(dot(offset, own) + np.copysign(1.0, cosine) * dot(offset, other))
                quietest, loudest = min(quietest, spreads[u, 0]), max(loudest, spreads[u, 0])
                thickness, turn, arc = thickness + spreads[u, 0], turn + 1 - cosine * cosine, arc + miss
                sharpest, worst, weight = max(sharpest, 1 - cosine * cosine), max(worst, miss), weight + 1
        x, y, z = vector(grain[v], 0)
        lengths = (
            side[v] / 4,
            8 * spreads[v, 0],
            spreads[v, 1],
            spreads[v, 2],
            4 * np.sqrt(least),
            np.sqrt(middle) / 2,
            8 * min(quietest, side[v]),
            4 * loudest,
            8 * thickness / weight,
            4 * arc / weight,
            2 * worst,
            4 * min(x, y, z, side[v]),
            4 * min(max(min(x, y), min(max(x, y), z)), side[v]),
        )
        for k in range(len(lengths)):
            out[v, k] = lengths[k] / unit
        ratios = (
            distinct[v] / 16,
            points / distinct[v] / 8,
            repeated[v] / distinct[v],
            weight / 4 + 0.1,
            4 * np.sqrt(max(turn, 0.0) / weight),
            3 * np.sqrt(sharpest),
            4 * _sine(max(abs(normal[0]), abs(normal[1]), abs(normal[2]))) + 0.01,
        )
        for k in range(len(ratios)):
            out[v, len(lengths) + k] = ratios[k]
    return means, around, units


@kernel
def _compare(
    mean: np.ndarray,
    covariance: np.ndarray,
    normal: np.ndarray,
    unit: np.ndarray,
    wide_mean: np.ndarray,
    wide_normal: np.ndarray,
    wide_unit: np.ndarray,
    parent: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each voxel against the plane around its parent. The sheet that a scanner sweeps is flat, but stands across it."""
    for v in range(len(mean)):
        p = parent[v]
        wide = vector(wide_normal[p], 0)
        out[v, OF_VOXEL] = wide_unit[p] / unit[v]
        out[v, OF_VOXEL + 1] = 4 * _sine(dot(wide, vector(normal[v], 0)))
        out[v, OF_VOXEL + 2] = 4 * np.sqrt(variance_along(_six(covariance[v]), wide)) / unit[v]
        out[v, OF_VOXEL + 3] = 4 * abs(dot(minus(vector(mean[v], 0), vector(wide_mean[p], 0)), wide)) / unit[v] + 0.01


@kernel
def _fit_patches(
    xyz: np.ndarray, starts: np.ndarray, mean: np.ndarray, normal: np.ndarray, unit: np.ndarray, out: np.ndarray
) -> None:
    """The points' own heights: the greatest, and what a curved patch leaves of them. That tells a pipe from noise."""
    system = np.empty((7, 7))
    for v in range(len(mean)):
        count, up, gain = starts[v + 1] - starts[v], vector(normal[v], 0), 1 / unit[v]
        (east, north), origin = perpendiculars(up), vector(xyz[starts[v]], 0)
        base, highest, left = dot(minus(origin, vector(mean[v], 0)), up) * gain, 0.0, 1.0
        if count >= PATCH_POINTS:
            system.fill(0.0)
        for p in range(starts[v], starts[v + 1]):
            offset = minus(vector(xyz[p], 0), origin)
            x, y, height = dot(offset, east) * gain, dot(offset, north) * gain, dot(offset, up) * gain
            highest = max(highest, abs(base + height))
            if count >= PATCH_POINTS:
                accumulate(system, (1.0, x, y, x * x, x * y, y * y, height), 1.0)
        if count >= PATCH_POINTS:
            for k in range(6):
                system[k, k] += 1e-7
            eliminate(system, 6)
            left = 8 * np.sqrt(abs(system[6, 6]) / (count - 6))
        out[v, -3], out[v, -2], out[v, -1] = 2 * highest, left, 1.0 if count >= PATCH_POINTS else 10.0
