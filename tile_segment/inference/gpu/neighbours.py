"""The exact 16 nearest cells of every cell, in Triton.

A leaf is a run of cells in Morton order. One program takes one leaf, a thread for each cell, and opens every box of
a tree that may hold something nearer than a cell's worst neighbour so far. Nothing here depends on the density.
"""

import torch
import triton
import triton.language as tl
from triton.language import tensor

from tile_segment.inference.gpu.formulas import WIDTH, kernel

WARP_CELLS = 32
# A candidate is one int64: the bits of its squared distance, which order as the distance does, then its index.
VACANT = tl.constexpr(0x7F800000 << 32)  # infinitely far
SPENT = tl.constexpr(0x7FFFFFFF << 32)  # beyond that: already written out


def box_tree(xyz: torch.Tensor, fan: int) -> list[torch.Tensor]:
    """The leaves' boxes and two levels above them. A box is a row of six: its low corner, then minus its high one."""
    levels = [torch.cat([xyz, -xyz], 1)]
    for children in (WARP_CELLS, fan, fan):
        padded = torch.nn.functional.pad(levels[-1], (0, 0, 0, -len(levels[-1]) % children), value=torch.inf)
        levels.append(padded.view(-1, children, 6).amin(1))
    return levels[1:]


@triton.jit
def _is_near(box: tensor, x: tensor, y: tensor, z: tensor, worst: tensor) -> tensor:
    dx = tl.maximum(tl.maximum(tl.load(box) - x, tl.load(box + 3) + x), 0.0)
    dy = tl.maximum(tl.maximum(tl.load(box + 1) - y, tl.load(box + 4) + y), 0.0)
    dz = tl.maximum(tl.maximum(tl.load(box + 2) - z, tl.load(box + 5) + z), 0.0)
    bound = (worst >> 32).to(tl.int32).to(tl.float32, bitcast=True)
    return tl.max((dx * dx + dy * dy + dz * dz <= bound).to(tl.int32), 0) > 0


@triton.jit
def _take(xyz: tensor, leaf: tensor, count: tensor, cells: tl.tuple, best: tensor, BLOCK: tl.constexpr) -> tl.tuple:
    """Let a leaf's cells displace the worst of the (16, BLOCK) best. Returns the new best and worst.

    They come one by one: with a block of them, Triton spreads each cell's best over the threads, and spills.
    """
    cell, x, y, z = cells
    worst = tl.max(best, 0)
    for other in range(leaf * BLOCK, tl.minimum(leaf * BLOCK + BLOCK, count)):
        at = xyz + tl.cast(other, tl.int64) * 3
        dx, dy, dz = tl.load(at) - x, tl.load(at + 1) - y, tl.load(at + 2) - z
        candidate = (dx * dx + dy * dy + dz * dz).to(tl.int32, bitcast=True).to(tl.int64) << 32 | other
        better = (candidate < worst) & (cell != other)
        if tl.max(better.to(tl.int32), 0) > 0:
            best = tl.where(best == worst[None, :], tl.where(better, candidate, worst)[None, :], best)
            worst = tl.max(best, 0)
    return best, worst


@kernel
def search(
    xyz: tensor,
    leaves: tensor,
    twigs: tensor,
    boughs: tensor,
    out: tensor,
    count: tensor,
    BLOCK: tl.constexpr,
    FAN: tl.constexpr,
) -> None:
    """`out` is (count, 16), nearest first. With fewer than 17 cells, a cell fills the rest of its row with itself."""
    own = tl.program_id(0)
    leaf_count = (count + BLOCK - 1) // BLOCK
    twig_count = (leaf_count + FAN - 1) // FAN
    row = own.to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    cell = tl.minimum(row, count - 1)
    x, y, z = tl.load(xyz + cell * 3), tl.load(xyz + cell * 3 + 1), tl.load(xyz + cell * 3 + 2)
    # No two places may be equal, or both would be displaced at once.
    best = tl.full((WIDTH, BLOCK), VACANT, tl.int64) + tl.arange(0, WIDTH)[:, None]

    # This leaf and the two beside it give a tight bound before the walk.
    best, worst = _take(xyz, own, count, (cell, x, y, z), best, BLOCK)
    for beside in range(tl.abs(own - 1), tl.minimum(own + 2, leaf_count), 2):
        best, worst = _take(xyz, beside, count, (cell, x, y, z), best, BLOCK)
    for bough in range((twig_count + FAN - 1) // FAN):
        if _is_near(boughs + bough * 6, x, y, z, worst):
            for twig in range(bough * FAN, tl.minimum(bough * FAN + FAN, twig_count)):
                if _is_near(twigs + twig * 6, x, y, z, worst):
                    for leaf in range(twig * FAN, tl.minimum(twig * FAN + FAN, leaf_count)):
                        if _is_near(leaves + leaf * 6, x, y, z, worst) & (tl.abs(leaf - own) > 1):
                            best, worst = _take(xyz, leaf, count, (cell, x, y, z), best, BLOCK)

    for rank in range(WIDTH):
        nearest = tl.min(best, 0)
        tl.store(out + row * WIDTH + rank, tl.where(nearest < VACANT, nearest, cell).to(tl.int32), row < count)
        best = tl.where(best == nearest[None, :], SPENT, best)
