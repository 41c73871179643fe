"""Morton keys, and the octree that their order implies."""

import numpy as np
from numba.extending import register_jitable

from tile_segment.geometry.arrays import Array
from tile_segment.kernels import kernel

KEY_LEVELS = 20  # bits of a Morton key per axis: a job, and room for its neighbours
AXIS_BITS = 0x1249249249249249 & ((1 << 3 * KEY_LEVELS) - 1)


@register_jitable
def dilate(value: Array) -> Array:
    """Put two zeros between the bits."""
    value = (value | value << 32) & 0x1F00000000FFFF
    value = (value | value << 16) & 0x1F0000FF0000FF
    value = (value | value << 8) & 0x100F00F00F00F00F
    value = (value | value << 4) & 0x10C30C30C30C30C3
    return (value | value << 2) & 0x1249249249249249


@register_jitable
def morton_key(x: Array, y: Array, z: Array) -> Array:
    """Of integers below 2^21."""
    return dilate(x) | dilate(y) << 1 | dilate(z) << 2


@register_jitable
def step(key: Array, size: Array, axis: int, way: int) -> Array:
    """One axis's bits of the key of the next node that way (-1, 0 or 1). A node spans `size` keys."""
    mask = AXIS_BITS << axis
    if way > 0:
        return ((key | ~mask) + (size << axis)) & mask
    return ((key & mask) + way * (size << axis)) & mask


@kernel
def morton_keys(xyz: np.ndarray) -> np.ndarray:
    keys = np.empty(len(xyz), np.int64)
    for i in range(len(xyz)):
        keys[i] = morton_key(int(xyz[i, 0]), int(xyz[i, 1]), int(xyz[i, 2]))
    return keys


def node_sides(sizes: np.ndarray) -> np.ndarray:
    """Of nodes that span so many keys."""
    return np.rint(np.cbrt(sizes))


@kernel
def octree_nodes(keys: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest nodes with at most `most` cells: each one's first cell (then the end), and how many keys it spans."""
    n = len(keys)
    first, sizes = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    count = i = 0
    while i < n:
        apart = 1 << 3 * (KEY_LEVELS - 1)
        if i > 0:
            apart = min(apart, keys[i] ^ keys[i - 1])
        if i + most < n:
            apart = min(apart, keys[i] ^ keys[i + most])
        size = 1
        while size << 3 <= apart:
            size <<= 3
        first[count], sizes[count] = i, size
        count += 1
        end = (keys[i] & -size) + size
        while i < n and keys[i] < end:
            i += 1
    first[count] = n
    return first[: count + 1], sizes[:count]
