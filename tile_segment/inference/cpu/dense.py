"""Dense layers and sparse convolutions. A row's result never depends on the rows beside it."""

import numpy as np

from tile_segment.geometry.lanes import WIDTH, larger, load, store
from tile_segment.kernels import inline, kernel

BLOCK = 128  # rows at a time: they stay in the first-level cache


@inline
def _multiply(
    x: np.ndarray, sources: np.ndarray, weight: np.ndarray, top: int, out: np.ndarray, targets: np.ndarray, count: int
) -> None:
    """out[targets] += x[sources] @ weight[top:], four rows at once. Both lists are padded to a multiple of four."""
    width = out.shape[1]
    for r in range(0, count, 4):
        x0, x1, x2, x3 = x[sources[r]], x[sources[r + 1]], x[sources[r + 2]], x[sources[r + 3]]
        for column in range(0, width, WIDTH):
            t0, t1 = targets[r] * width + column, targets[r + 1] * width + column
            t2, t3 = targets[r + 2] * width + column, targets[r + 3] * width + column
            a, b, c, d = load(out, t0), load(out, t1), load(out, t2), load(out, t3)
            for k in range(x.shape[1]):
                w = load(weight, (top + k) * width + column)
                a, b, c, d = a + w * x0[k], b + w * x1[k], c + w * x2[k], d + w * x3[k]
            store(out, t0, a)
            store(out, t1, b)
            store(out, t2, c)
            store(out, t3, d)


@inline
def _pad(sources: np.ndarray, targets: np.ndarray, count: int) -> None:
    """Repeat the last row: within one group of four, it is then stored twice with the same value."""
    for r in range(count, count + 3):
        sources[r], targets[r] = sources[count - 1], targets[count - 1]


@inline
def _fill(out: np.ndarray, start: int, stop: int, bias: np.ndarray) -> None:
    for row in range(start, stop):
        for column in range(0, len(bias), WIDTH):
            store(out, row * len(bias) + column, load(bias, column))


@kernel
def linear(
    start: int,
    stop: int,
    x: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    low: float,
    out: np.ndarray,
) -> None:
    """out = max([x y] @ weight + bias, low)."""
    rows = np.empty(BLOCK + 3, np.int64)
    for first in range(start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        for r in range(count):
            rows[r] = first + r
        _pad(rows, rows, count)
        _fill(out, first, first + count, bias)
        _multiply(x, rows, weight, 0, out, rows, count)
        if y.shape[1]:
            _multiply(y, rows, weight, x.shape[1], out, rows, count)
        for at in range(first * len(bias), (first + count) * len(bias), WIDTH):
            store(out, at, larger(load(out, at), low))


@kernel
def convolve(
    start: int, stop: int, x: np.ndarray, table: np.ndarray, weight: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    """out = x + relu(convolution), skipping the neighbours that do not exist."""
    sources, targets = np.empty(BLOCK + 4, np.int64), np.empty(BLOCK + 4, np.int64)
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        _fill(out, first, last, bias)
        for offset in range(table.shape[1]):
            count = 0
            for row in range(first, last):
                sources[count], targets[count] = table[row, offset], row
                count += table[row, offset] >= 0
            if count:
                _pad(sources, targets, count)
                _multiply(x, sources, weight, offset * x.shape[1], out, targets, count)
        for at in range(first * len(bias), last * len(bias), WIDTH):
            store(out, at, load(x, at) + larger(load(out, at), 0.0))


@kernel
def pool(x: np.ndarray, parent: np.ndarray, out: np.ndarray) -> None:
    """Rows of one voxel are consecutive."""
    width, start = x.shape[1], 0
    for stop in range(1, len(x) + 1):
        if stop == len(x) or parent[stop] != parent[start]:
            for column in range(0, width, WIDTH):
                sums = load(x, start * width + column)
                for row in range(start + 1, stop):
                    sums = sums + load(x, row * width + column)
                store(out, parent[start] * width + column, sums * (1.0 / (stop - start)))
            start = stop


@kernel
def unpool(start: int, stop: int, x: np.ndarray, coarse: np.ndarray, parent: np.ndarray) -> None:
    width = x.shape[1]
    for row in range(start, stop):
        for column in range(0, width, WIDTH):
            store(x, row * width + column, load(x, row * width + column) + load(coarse, parent[row] * width + column))
