"""The network's Triton kernels. Tensors are contiguous, and `count` is the number of rows of the output.

In the last block, rows past the end read the last row and store nothing.
"""

import triton
import triton.language as tl
from triton.language import tensor

from tile_segment.geometry.cells import TRAIT_WIDTH
from tile_segment.geometry.planes import CELL_WIDTH, PAIR_WIDTH, PLANE_WIDTH
from tile_segment.inference.gpu.formulas import (
    WIDTH,
    cell_features,
    fit_plane,
    kernel,
    pair_features,
    sharp_weights,
    trusted_weights,
)

PAIR, PLANE_COLUMNS = tl.constexpr(PAIR_WIDTH), tl.constexpr(PLANE_WIDTH)
CELL, TRAITS = tl.constexpr(CELL_WIDTH), tl.constexpr(TRAIT_WIDTH)


@triton.jit
def _rows(count: tensor, BLOCK: tl.constexpr) -> tl.tuple:
    """This program's rows as a (BLOCK, 1) column of int64, and which of them exist."""
    row = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)[:, None]
    return tl.minimum(row, count - 1), row < count


@triton.jit
def _ends(neighbours: tensor, row: tensor, ranks: tensor) -> tensor:
    return tl.load(neighbours + row * WIDTH + ranks).to(tl.int64)


@triton.jit
def _edges(xyz: tensor, row: tensor, ends: tensor) -> tl.tuple:
    here, there = xyz + row * 3, xyz + ends * 3
    return (
        tl.load(there) - tl.load(here),
        tl.load(there + 1) - tl.load(here + 1),
        tl.load(there + 2) - tl.load(here + 2),
    )


@triton.jit
def _plane(planes: tensor, row: tensor) -> tl.tuple:
    at = planes + row * PLANE_COLUMNS
    x, y, z = tl.load(at), tl.load(at + 1), tl.load(at + 2)
    return x, y, z, tl.load(at + 3), tl.load(at + 4), tl.load(at + 5), tl.load(at + 6), tl.load(at + 7)


@triton.jit
def _put(out: tensor, row: tensor, exists: tensor, values: tl.tuple, COLUMNS: tl.constexpr) -> None:
    """Store a tuple of columns as whole rows."""
    column = tl.arange(0, 32 if COLUMNS > 8 else 8)[None, :]  # a block is a power of two wide
    block = tl.where(column == 0, values[0], 0.0)
    for k in tl.static_range(1, COLUMNS):
        block = tl.where(column == k, values[k], block)
    tl.store(out + row * COLUMNS + column, block, exists & (column < COLUMNS))


@kernel
def local_planes(
    xyz: tensor, neighbours: tensor, trials: tensor, smooth: tensor, sharp: tensor, count: tensor, BLOCK: tl.constexpr
) -> None:
    row, exists = _rows(count, BLOCK)
    ranks = tl.arange(0, WIDTH)[None, :]
    edge = _edges(xyz, row, _ends(neighbours, row, ranks))
    first = _edges(xyz, row, _ends(neighbours, row, tl.load(trials + ranks)))
    second = _edges(xyz, row, _ends(neighbours, row, tl.load(trials + WIDTH + ranks)))
    _put(smooth, row, exists, fit_plane(edge, tl.full((BLOCK, WIDTH), 1.0, tl.float32)), PLANE_COLUMNS)
    _put(sharp, row, exists, fit_plane(edge, sharp_weights(edge, first, second, ranks.to(tl.float32))), PLANE_COLUMNS)


@kernel
def refit(xyz: tensor, neighbours: tensor, logits: tensor, out: tensor, count: tensor, BLOCK: tl.constexpr) -> None:
    row, exists = _rows(count, BLOCK)
    ranks = tl.arange(0, WIDTH)[None, :]
    weight = trusted_weights(tl.load(logits + row * WIDTH + ranks))
    _put(out, row, exists, fit_plane(_edges(xyz, row, _ends(neighbours, row, ranks)), weight), PLANE_COLUMNS)


@kernel
def describe(one: tensor, other: tensor, traits: tensor, out: tensor, count: tensor, BLOCK: tl.constexpr) -> None:
    row, exists = _rows(count, BLOCK)
    at = traits + row * TRAITS
    own = tl.load(at), tl.load(at + 1), tl.load(at + 2), tl.load(at + 3), tl.load(at + 4), tl.load(at + 5)
    _put(out, row, exists, cell_features(_plane(one, row), _plane(other, row), own), CELL)


@triton.jit
def _hidden(layer: tl.tuple, row: tensor, HIDDEN: tl.constexpr) -> tensor:
    """The (BLOCK, 16, HIDDEN) units of each edge."""
    xyz, neighbours, planes, near, far, weight = layer
    ends = _ends(neighbours, row, tl.arange(0, WIDTH)[None, :])
    x, y, z, offset, roughness, _, _, _ = _plane(planes, ends)
    features = pair_features(_edges(xyz, row, ends), _plane(planes, row), (x, y, z, offset, roughness))
    unit = tl.arange(0, HIDDEN)[None, None, :]
    hidden = tl.load(near + row[:, :, None] * HIDDEN + unit) + tl.load(far + ends[:, :, None] * HIDDEN + unit)
    for k in tl.static_range(PAIR):
        hidden += features[k][:, :, None] * tl.load(weight + k * HIDDEN + unit)
    return tl.maximum(hidden, 0.0)


@kernel
def pointnet(
    xyz: tensor,
    neighbours: tensor,
    planes: tensor,
    near: tensor,
    far: tensor,
    weight: tensor,
    out: tensor,
    count: tensor,
    BLOCK: tl.constexpr,
    HIDDEN: tl.constexpr,
) -> None:
    row, exists = _rows(count, BLOCK)
    hidden = _hidden((xyz, neighbours, planes, near, far, weight), row, HIDDEN)
    at = out + row * (2 * HIDDEN) + tl.arange(0, HIDDEN)[None, :]
    tl.store(at, tl.max(hidden, 1), exists)
    tl.store(at + HIDDEN, tl.sum(hidden, 1) / WIDTH, exists)


@kernel
def score(
    xyz: tensor,
    neighbours: tensor,
    planes: tensor,
    near: tensor,
    far: tensor,
    weight: tensor,
    readout: tensor,
    bias: tensor,
    out: tensor,
    count: tensor,
    BLOCK: tl.constexpr,
    HIDDEN: tl.constexpr,
) -> None:
    row, exists = _rows(count, BLOCK)
    hidden = _hidden((xyz, neighbours, planes, near, far, weight), row, HIDDEN)
    logits = tl.sum(hidden * tl.load(readout + tl.arange(0, HIDDEN)[None, None, :]), 2) + tl.load(bias)
    tl.store(out + row * WIDTH + tl.arange(0, WIDTH)[None, :], logits, exists)


@kernel
def convolve(
    x: tensor,
    half_x: tensor,
    table: tensor,
    half_weight: tensor,
    bias: tensor,
    out: tensor,
    count: tensor,
    BLOCK: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """out = x + relu(convolution). The factors are half precision, and the sums single."""
    row, exists = _rows(count, BLOCK)
    channel = tl.arange(0, CHANNELS)[None, :]
    matrix = half_weight + tl.arange(0, CHANNELS)[:, None] * CHANNELS + channel
    sums = tl.zeros((BLOCK, CHANNELS), tl.float32)
    for offset in range(27):
        source = tl.load(table + row * 27 + offset).to(tl.int64)
        values = tl.load(half_x + source * CHANNELS + channel, source >= 0, 0.0)
        sums = tl.dot(values, tl.load(matrix + offset * CHANNELS * CHANNELS), sums)
    at = row * CHANNELS + channel
    tl.store(out + at, tl.load(x + at) + tl.maximum(sums + tl.load(bias + channel), 0.0), exists)
