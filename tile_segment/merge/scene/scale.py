"""One scale for a whole scene, for what has no place of its own: the table's metadata, meshing and objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.cells import Layout
from tile_segment.inference.scale.fields import finest_cell


@dataclass(frozen=True)
class Scale:
    """Medians over the points, in metres."""

    spacing: float
    noise: float
    voxel: float  # the finest cell


def job_scale(layout: Layout, voxel: float | None) -> Scale:
    spacing, noise, _ = layout.fields
    medians = [_median(values, layout.points) for values in (spacing, noise, finest_cell(spacing, noise, spacing))]
    return Scale(medians[0], medians[1], voxel or medians[2])


def scene_scale(jobs: Sequence[Scale], points: np.ndarray) -> Scale:
    """To two digits."""
    columns = np.array([[job.spacing, job.noise, job.voxel] for job in jobs]).reshape(-1, 3).T
    return Scale(*(float(f"{_median(values, points):.2g}") for values in columns))


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    some = slice(None, None, 1 + len(values) // 4096)
    return float(np.quantile(values[some], 0.5, weights=weights[some], method="inverted_cdf")) if len(values) else 1.0
