"""Kernels over a cell's 16 edges. Pair features are made where they are used, and never stored."""

import numpy as np

from tile_segment.geometry import planes as formulas
from tile_segment.geometry.lanes import WIDTH, Lanes, gather, larger, load, repeat, store, total
from tile_segment.geometry.planes import PAIR_WIDTH, TRIALS, Plane, Vector
from tile_segment.kernels import inline, kernel


@inline
def _edges(xyz: np.ndarray, cell: int, ends: np.ndarray, start: int) -> Vector:
    return (
        gather(xyz, 0, ends, start) - xyz[cell, 0],
        gather(xyz, 1, ends, start) - xyz[cell, 1],
        gather(xyz, 2, ends, start) - xyz[cell, 2],
    )


@inline
def _put(planes: np.ndarray, cell: int, p: Plane) -> None:
    row = planes[cell]
    row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7] = p


@kernel
def local_planes(
    start: int, stop: int, xyz: np.ndarray, ends: np.ndarray, smooth: np.ndarray, sharp: np.ndarray
) -> None:
    corners, ranks = np.empty((2, WIDTH), np.int32), np.empty(WIDTH, np.float32)
    for k in range(WIDTH):
        ranks[k] = k
    for i in range(start, stop):
        for k in range(WIDTH):
            corners[0, k], corners[1, k] = ends[i, TRIALS[0][k]], ends[i, TRIALS[1][k]]
        edge = _edges(xyz, i, ends, i * WIDTH)
        first, second = _edges(xyz, i, corners, 0), _edges(xyz, i, corners, WIDTH)
        _put(smooth, i, formulas.fit_plane(edge, repeat(1.0)))
        _put(sharp, i, formulas.fit_plane(edge, formulas.sharp_weights(edge, first, second, load(ranks, 0))))


@kernel
def refit(start: int, stop: int, xyz: np.ndarray, ends: np.ndarray, logits: np.ndarray, out: np.ndarray) -> None:
    for i in range(start, stop):
        weight = formulas.trusted_weights(load(logits, i * WIDTH))
        _put(out, i, formulas.fit_plane(_edges(xyz, i, ends, i * WIDTH), weight))


@kernel
def describe(start: int, stop: int, one: np.ndarray, other: np.ndarray, traits: np.ndarray, out: np.ndarray) -> None:
    for i in range(start, stop):
        for k, value in enumerate(formulas.cell_features(one[i], other[i], traits[i])):
            out[i, k] = value


@kernel
def orientation(start: int, stop: int, planes: np.ndarray, out: np.ndarray) -> None:
    for i in range(start, stop):
        x, y, z, row = planes[i, 0], planes[i, 1], planes[i, 2], out[i]
        row[0], row[1], row[2], row[3], row[4], row[5] = x * x, x * y, x * z, y * y, y * z, z * z


@inline
def hidden_units(features: np.ndarray, k: int, weight: np.ndarray, column: int, base: Lanes) -> Lanes:
    for f in range(PAIR_WIDTH):
        base = base + load(weight, f * weight.shape[1] + column) * features[f, k]
    return larger(base, 0.0)


@inline
def store_features(xyz: np.ndarray, ends: np.ndarray, planes: np.ndarray, i: int, features: np.ndarray) -> None:
    """Of the edges of cell i, as (PAIR_WIDTH, 16)."""
    at = i * WIDTH
    there = (
        gather(planes, 0, ends, at),
        gather(planes, 1, ends, at),
        gather(planes, 2, ends, at),
        gather(planes, 3, ends, at),
        gather(planes, 4, ends, at),
    )
    for f, value in enumerate(formulas.pair_features(_edges(xyz, i, ends, at), planes[i], there)):
        store(features, f * WIDTH, value)


@kernel
def pair_layer(
    start: int,
    stop: int,
    xyz: np.ndarray,
    ends: np.ndarray,
    planes: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    weight: np.ndarray,
    readout: np.ndarray,
    bias: float,
    out: np.ndarray,
) -> None:
    """A PointNet layer or, given a readout vector, a discriminator."""
    features, width = np.empty((PAIR_WIDTH, WIDTH), np.float32), near.shape[1]
    for i in range(start, stop):
        store_features(xyz, ends, planes, i, features)
        if len(readout):
            for k in range(WIDTH):
                sums = repeat(0.0)
                for column in range(0, width, WIDTH):
                    base = load(near, i * width + column) + load(far, ends[i, k] * width + column)
                    sums = sums + hidden_units(features, k, weight, column, base) * load(readout, column)
                out[i, k] = total(sums) + bias
            continue
        for column in range(0, width, WIDTH):
            own, most, sums = load(near, i * width + column), repeat(0.0), repeat(0.0)
            for k in range(WIDTH):
                hidden = hidden_units(features, k, weight, column, own + load(far, ends[i, k] * width + column))
                most, sums = larger(most, hidden), sums + hidden
            store(out, 2 * i * width + column, most)
            store(out, (2 * i + 1) * width + column, sums * (1.0 / WIDTH))
