"""The order in which points are stored: tile by tile, and along a Morton curve within each tile."""

import numpy as np

from tile_segment.kernels import kernel, subroutine

CHUNK_POINTS = 8192
ROWS = 4  # of a chunk: the file's X, Y and Z, and the point's number within its range (-1 in padding)
_MAX_TILE_BITS = 12  # per axis. Tiles further apart share a key, which costs only some reading


def sort_into_tiles(xyz: np.ndarray, usable: np.ndarray, step: np.ndarray, tile_size: float) -> np.ndarray:
    """The usable points of a range as (chunks, ROWS, CHUNK_POINTS) int32. `step` is metres per integer."""
    if not usable.any():
        return np.empty((0, ROWS, CHUNK_POINTS), np.int32)
    low, high = _bounds(xyz, usable)
    extent = (high - low + 1) * step
    tile = min(tile_size, extent[:2].max())
    number_bits = len(xyz).bit_length()
    tile_bits = min(int(extent[:2].max() / tile).bit_length(), _MAX_TILE_BITS)
    bits = min((63 - number_bits - 2 * tile_bits) // 3, 10)
    gain = step * (1 << bits) / [tile, tile, max(tile, extent[2])]
    # The point's number rides in the key's low bits: sorting values is four times as fast as argsort.
    keys = _keys(xyz, usable, low, gain, bits, tile_bits, number_bits)
    keys.sort()
    return _gather(xyz, keys, number_bits, CHUNK_POINTS)


@kernel
def chunk_boxes(chunks: np.ndarray) -> np.ndarray:
    """(chunks, 2, 3): the least and greatest coordinates in each chunk."""
    boxes = np.empty((len(chunks), 2, 3), np.int32)
    for c in range(len(chunks)):
        for axis in range(3):
            low = high = chunks[c, axis, 0]
            for i in range(chunks.shape[2]):
                if chunks[c, 3, i] >= 0:
                    low, high = min(low, chunks[c, axis, i]), max(high, chunks[c, axis, i])
            boxes[c, 0, axis], boxes[c, 1, axis] = low, high
    return boxes


@kernel
def _bounds(xyz: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for axis in range(3):
        least, greatest = 1 << 32, -(1 << 32)
        for i in range(len(xyz)):
            if usable[i]:
                least, greatest = min(least, xyz[i, axis]), max(greatest, xyz[i, axis])
        low[axis], high[axis] = least, greatest
    return low, high


@subroutine
def _spread(value: int, gap: int, bits: int) -> int:
    """Move bit i of `value` to bit i * gap."""
    spread = 0
    for bit in range(bits):
        spread |= (value >> bit & 1) << bit * gap
    return spread


@kernel
def _keys(
    xyz: np.ndarray, usable: np.ndarray, low: np.ndarray, gain: np.ndarray, bits: int, tile_bits: int, number_bits: int
) -> np.ndarray:
    by_two, by_three = np.empty(1 << tile_bits, np.int64), np.empty(1 << bits, np.int64)
    for value in range(len(by_two)):
        by_two[value] = _spread(value, 2, tile_bits)
    for value in range(len(by_three)):
        by_three[value] = _spread(value, 3, bits)
    keys, count = np.empty(len(xyz), np.int64), 0
    inner, outer = len(by_three) - 1, len(by_two) - 1
    for i in range(len(xyz)):
        if usable[i]:
            x = int((xyz[i, 0] - low[0]) * gain[0])
            y = int((xyz[i, 1] - low[1]) * gain[1])
            z = int((xyz[i, 2] - low[2]) * gain[2])
            tile = by_two[x >> bits & outer] | by_two[y >> bits & outer] << 1
            within = by_three[z & inner] | by_three[x & inner] << 1 | by_three[y & inner] << 2
            keys[count] = (tile << 3 * bits | within) << number_bits | i
            count += 1
    return keys[:count]


@kernel
def _gather(xyz: np.ndarray, keys: np.ndarray, number_bits: int, width: int) -> np.ndarray:
    chunks = np.empty((-(-len(keys) // width), ROWS, width), np.int32)
    for c in range(len(chunks)):
        for i in range(width):
            number = keys[c * width + i] & (1 << number_bits) - 1 if c * width + i < len(keys) else -1
            for axis in range(3):
                chunks[c, axis, i] = xyz[number, axis] if number >= 0 else -1
            chunks[c, 3, i] = number
    return chunks
