"""The scale of every place in a job, and the cells that follow from it.

Every engine takes its cells from here, so a CPU and a GPU see the same ones.
"""

from collections.abc import Mapping

import numpy as np

from tile_segment.geometry.cells import SCALE_STEPS, Layout, cut_octree
from tile_segment.geometry.cloud import Cloud
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.scale.features import survey
from tile_segment.inference.scale.network import predict_scale

LEAST_NOISE = 1e-3  # spacings: what exact points are given
# The finest cell. Any smaller, and a cell's neighbours would show only noise, or only its own scan line.
FINEST_IN_NOISE = 3.5
FINEST_IN_SPACINGS = (0.5, 1.0)  # among even points, and on scan lines
LINED = (2.0, 5.0)  # the ratios of the spacings across and along lines at which those two hold
CLEAR = 1.0  # of the clearance: a cell this wide seldom holds two surfaces
COARSEST_IN_SPACINGS = 10.0  # coarser cells would save little more, and outgrow the halos
WHOLE_FROM = 6.0  # spacings: an empty quarter of a cell this wide is a gap, and no chance of the sampling
_RANGE = 9.0  # of the network's logarithms; it matters only for a few points that lie far from all others


def finest_cell(spacing: np.ndarray, noise: np.ndarray, along: np.ndarray) -> np.ndarray:
    return np.maximum(FINEST_IN_NOISE * noise, np.interp(spacing / along, LINED, FINEST_IN_SPACINGS) * spacing)


def lay_out(cloud: Cloud, weights: Mapping[str, np.ndarray], finest: float | None = None) -> Layout:
    """Cells are fine at edges and thin things, and coarse away from them. None is finer than `finest` metres."""
    if not len(cloud.keys):
        return Layout(np.zeros(0, np.int32), np.zeros(0, np.uint8), np.zeros((0, 3), np.int16))
    seen = survey(cloud)
    logs = np.ascontiguousarray(predict_scale(CpuEngine(weights), seen).T)
    spacing, noise, unevenness, clearance, along = np.exp(logs.clip(-_RANGE, _RANGE)) * seen.unit.astype(np.float32)
    noise = np.maximum(noise, LEAST_NOISE * spacing)
    least = finest_cell(spacing, noise, along) if finest is None else finest
    size = np.maximum(least, np.minimum(CLEAR * clearance, COARSEST_IN_SPACINGS * spacing))
    wanted = np.rint(np.log2(size / cloud.step)).clip(0).astype(np.int64)
    coarse = np.ceil(np.log2(np.maximum(WHOLE_FROM * spacing, 2 * least) / cloud.step)).clip(2).astype(np.int64)
    starts, level = cut_octree(cloud.keys, seen.first, wanted, coarse)
    # A cell has the scale of the voxel that holds its middle point.
    voxel = np.searchsorted(seen.first, (starts[:-1] + starts[1:]) // 2, "right") - 1
    scale = np.rint(SCALE_STEPS * np.log2([spacing, noise, np.maximum(unevenness, noise)])).astype(np.int16)
    return Layout(np.diff(starts).astype(np.int32), level, scale.T[voxel])
