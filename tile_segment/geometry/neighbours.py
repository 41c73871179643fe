"""The exact 16 nearest cells of every cell, on the CPU.

Cells come in Morton order, so a tree of boxes needs no sorting. The cells of one leaf share one walk of the tree.
"""

import numpy as np

from tile_segment.geometry.lanes import WIDTH, bits_at_most, count_bits, first_bit, larger, load, store
from tile_segment.geometry.morton import node_sides, octree_nodes
from tile_segment.kernels import inline, kernel, spread

LEAF_CELLS = 32
SHORTLIST = 2 * WIDTH
FAR = 1e18  # the coordinate of padding


def find_neighbours(xyz: np.ndarray, keys: np.ndarray, threads: int = 1) -> np.ndarray:
    """(m, 16) int32, nearest first. `xyz` is float32, in steps of the keys.

    With fewer than 17 cells in all, a cell fills the rest of its row with itself.
    """
    count = len(xyz)
    neighbours = np.empty((count, WIDTH), np.int32)
    if count:
        first, size = octree_nodes(keys, LEAF_CELLS)
        spread(_search, len(first) - 1, threads, xyz, first, node_sides(size), *_box_tree(xyz, first), neighbours)
    return neighbours


def _box_tree(xyz: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (k, 6, 16) with the corners of 16 children each, from the bottom up, and where each level starts."""
    low, high = np.minimum.reduceat(xyz, first[:-1]), np.maximum.reduceat(xyz, first[:-1])
    levels: list[np.ndarray] = []
    while not levels or len(low) > 1:
        padding = ((0, -len(low) % WIDTH), (0, 0))
        low = np.pad(low, padding, constant_values=FAR).reshape(-1, WIDTH, 3)
        high = np.pad(high, padding, constant_values=-FAR).reshape(-1, WIDTH, 3)
        levels.append(np.concatenate([low, high], axis=2).transpose(0, 2, 1))
        low, high = low.min(axis=1), high.max(axis=1)
    return np.ascontiguousarray(np.concatenate(levels)), np.cumsum([0] + [len(level) for level in levels[:-1]])


@inline
def _collect(
    xyz: np.ndarray,
    first: np.ndarray,
    boxes: np.ndarray,
    levels: np.ndarray,
    leaf: int,
    reach: float,
    stack: np.ndarray,
    near: np.ndarray,
    ids: np.ndarray,
) -> int:
    """Copy the cells within the leaf's box, grown by `reach`, to `near` and `ids`. Returns their number."""
    box = boxes[leaf // WIDTH, :, leaf % WIDTH]
    x0, y0, z0, x1, y1, z1 = (
        box[0] - reach,
        box[1] - reach,
        box[2] - reach,
        box[3] + reach,
        box[4] + reach,
        box[5] + reach,
    )
    count, depth = 0, 1
    stack[0, 0], stack[0, 1] = len(levels) - 1, 0
    while depth:
        depth -= 1
        level, node = stack[depth, 0], stack[depth, 1]
        at = (levels[level] + node) * 6 * WIDTH
        gap = larger(load(boxes, at) - x1, larger(load(boxes, at + 16) - y1, load(boxes, at + 32) - z1))
        gap = larger(
            larger(gap, x0 - load(boxes, at + 48)), larger(y0 - load(boxes, at + 64), z0 - load(boxes, at + 80))
        )
        hits = bits_at_most(gap, 0.0)
        while hits:
            child = node * WIDTH + first_bit(hits)
            hits &= hits - 1
            if level:
                stack[depth, 0], stack[depth, 1] = level - 1, child
                depth += 1
                continue
            for j in range(np.uint64(first[child]), np.uint64(first[child + 1])):
                x, y, z, slot = xyz[j, 0], xyz[j, 1], xyz[j, 2], np.uint64(count)
                near[0, slot], near[1, slot], near[2, slot], ids[slot] = x, y, z, j
                count += (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1) & (z >= z0) & (z <= z1)
    for spare in range(count, count + 4 * WIDTH):
        near[0, spare], near[1, spare], near[2, spare] = FAR, FAR, FAR
    return count


@inline
def _count_within(squares: np.ndarray, count: int, limit: float) -> int:
    inside = 0
    for at in range(0, count, WIDTH):
        inside += count_bits(bits_at_most(load(squares, at), limit))
    return inside


@inline
def _shortlist_limit(squares: np.ndarray, count: int, wanted: int, guess: float, ceiling: float) -> float:
    """A squared distance with `wanted` to 32 candidates inside it, or -1 if the ceiling holds too few."""
    low, high, limit = 0.0, -1.0, min(guess, ceiling)
    for _ in range(48):
        inside = _count_within(squares, count, limit)
        if wanted <= inside <= SHORTLIST:
            return limit
        if inside > SHORTLIST:
            high = limit
        elif limit >= ceiling:
            return -1.0
        else:
            low = limit
        limit = min(limit * 23 / inside, ceiling)
        if high > 0 and not 0.8 * low + 0.2 * high < limit < 0.2 * low + 0.8 * high:
            limit = 0.5 * (low + high)
    # So many tie that no limit works. Push the surplus of them out of reach.
    spare = SHORTLIST - _count_within(squares, count, low)
    for slot in range(count):
        if np.float32(low) < squares[slot] <= np.float32(high):
            spare -= 1
            squares[slot] = squares[slot] if spare >= 0 else np.inf
    return high


@kernel
def _search(
    start: int,
    stop: int,
    xyz: np.ndarray,
    first: np.ndarray,
    sides: np.ndarray,
    boxes: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    room = len(xyz) + 5 * WIDTH
    near, ids, squares = np.empty((3, room), np.float32), np.empty(room, np.int32), np.empty(room, np.float32)
    stack = np.empty((WIDTH * len(levels), 2), np.int64)
    short, short_ids, ranked = np.empty(SHORTLIST, np.float32), np.empty(SHORTLIST, np.int32), np.empty(33, np.int32)
    short_bits = short.view(np.int32)
    wanted, guess = min(WIDTH + 1, len(xyz)), np.inf
    for leaf in range(start, stop):
        guess = min(guess, 4 * sides[leaf] ** 2)  # after a stray, the last cell's is far too wide
        reach, i = 1.25 * np.sqrt(guess), first[leaf]
        while i < first[leaf + 1]:
            count = _collect(xyz, first, boxes, levels, leaf, reach, stack, near, ids)
            while i < first[leaf + 1]:
                for at in range(0, count + 3 * WIDTH, WIDTH):
                    x, y = load(near, at) - xyz[i, 0], load(near, room + at) - xyz[i, 1]
                    z = load(near, 2 * room + at) - xyz[i, 2]
                    store(squares, at, x * x + y * y + z * z)
                limit = _shortlist_limit(squares, count, wanted, 1.35 * guess, 0.999 * reach * reach)
                if limit < 0:
                    break
                for slot in range(SHORTLIST):
                    short[slot] = np.inf
                listed = 0
                for at in range(0, count, 3 * WIDTH):
                    hits = bits_at_most(load(squares, at), limit) | bits_at_most(load(squares, at + 16), limit) << 16
                    hits |= bits_at_most(load(squares, at + 32), limit) << 32
                    while hits:
                        slot = at + first_bit(hits)
                        hits &= hits - 1
                        short[listed], short_ids[listed] = squares[slot], ids[slot]
                        # The slot in the lowest bits breaks ties, in the order of the walk.
                        short_bits[listed] = max(short_bits[listed], 1 << 23) & -32 | listed
                        listed += 1
                lower, upper = load(short, 0), load(short, WIDTH)
                for slot in range(listed):
                    rank = count_bits(bits_at_most(lower, short[slot]) | bits_at_most(upper, short[slot]) << 16)
                    ranked[rank - 1] = slot
                for k in range(WIDTH):
                    out[i, k] = short_ids[ranked[k + 1]] if k + 1 < wanted else i
                guess = max(0.5 * (guess + short[ranked[wanted - 1]]), 1e-3)
                i += 1
            reach *= 1.6
