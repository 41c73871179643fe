"""The table's instances as shapes again."""

import numpy as np

from tile_segment.primitives import CONE, TORUS
from tile_segment.shapes.surface import AXIS, CENTRE, KIND, RADIUS, SECOND, SHAPE_WIDTH
from tile_segment.storage.exports.results import StoredResult


def shapes_of(result: StoredResult) -> tuple[np.ndarray, np.ndarray]:
    """The shapes (k, SHAPE_WIDTH) in local coordinates, and their lengths in metres. A sphere's axis is upright."""
    kind, unit, axis = result.primitive, result.metadata("metres_per_length_unit"), result.vectors("d{}")
    shapes = np.zeros((len(kind), SHAPE_WIDTH))
    shapes[:, KIND], shapes[:, RADIUS] = kind, np.nan_to_num(np.abs(result.column("radius")) * unit)
    shapes[:, CENTRE : CENTRE + 3] = result.to_local(result.vectors("{}"))
    shapes[:, AXIS : AXIS + 3] = np.where(np.isnan(axis), [0, 0, 1], axis)
    seconds = np.radians(result.column("half_angle")), np.abs(result.column("minor_radius")) * unit
    shapes[:, SECOND] = np.select([kind == CONE, kind == TORUS], seconds)
    return shapes, result.column("length") * unit


def axis_ends(result: StoredResult) -> np.ndarray:
    """(k, 2, 3) in local coordinates; NaN but for cylinders and cones. A cone's narrow end comes first."""
    shapes, lengths = shapes_of(result)
    half = shapes[:, AXIS : AXIS + 3] * lengths[:, None] / 2
    return shapes[:, None, CENTRE : CENTRE + 3] + np.stack([-half, half], axis=1)
