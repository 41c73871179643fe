"""What `mesh` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Mesh:
    """The light model's triangles. Instances that meet share their vertices."""

    vertices: "np.ndarray"  # (v, 3) float64, in the scan's coordinates and units
    triangles: "np.ndarray"  # (t, 3) int32
    instance: "np.ndarray"  # (t,) uint32: the id of each triangle's instance
    tolerance: float  # metres
