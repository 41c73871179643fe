"""The pyramid of voxels, in torch. The results equal those of `geometry/pyramid.py`, bit for bit."""

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from tile_segment.geometry.morton import KEY_LEVELS, step
from tile_segment.geometry.pyramid import VOXEL_CELLS, Level


def make_pyramid(keys: Tensor) -> list[Level]:
    """`keys` must not be empty."""
    levels, below = [], torch.arange(len(keys), device=keys.device)
    for most in VOXEL_CELLS:
        size = _node_sizes(keys, most)
        begin, voxel_of_cell = torch.unique_consecutive(keys & -size, return_inverse=True)
        first = torch.searchsorted(keys, begin)
        levels.append(Level(voxel_of_cell[below].int(), _adjacent(begin, size[first])))
        below = first
    return levels


def _node_sizes(keys: Tensor, most: int) -> Tensor:
    """How many keys the largest octree node round each cell spans, of the nodes with at most `most` cells.

    A node holds too many if it has both ends of a run of `most + 1` cells, so it must split every such run.
    """
    sizes = 1 << 3 * torch.arange(KEY_LEVELS, device=keys.device)
    padded = torch.cat([keys.new_full((most,), 1 << 60), keys, keys.new_full((most,), 1 << 61)])
    splitting = torch.searchsorted(sizes, padded[most:] ^ padded[:-most], right=True) - 1
    return sizes[-max_pool1d(-splitting.float()[None], most + 1, stride=1)[0].long()]


def _adjacent(begin: Tensor, size: Tensor) -> Tensor:
    x, y, z = (torch.stack([step(begin, size, axis, way) for way in (-1, 0, 1)], 1) for axis in range(3))
    key = (x[:, :, None, None] | y[:, None, :, None] | z[:, None, None, :]).flatten(1)
    end = begin + size
    found = torch.searchsorted(end, key, right=True).clamp_(max=len(begin) - 1)
    overlaps = end[found] > key
    overlaps &= begin[found] < key.add_(size[:, None])
    return torch.where(overlaps, found.int(), -1)
