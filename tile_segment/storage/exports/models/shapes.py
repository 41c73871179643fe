"""The table's instances as shapes again."""

import numpy as np

from tile_segment.meshing.assembly import Model
from tile_segment.primitives import CONE, TORUS
from tile_segment.shapes.surface import SHAPE
from tile_segment.storage.exports.results import StoredResult

LEAST_CONFIDENCE = 0.5  # of a pipe


def shapes_of(result: StoredResult) -> tuple[np.ndarray, np.ndarray]:
    """The shapes in local coordinates, and their lengths in metres. A sphere's axis is upright."""
    kind, unit, axis = result.primitive, result.metadata("metres_per_length_unit"), result.vectors("d{}")
    shapes = np.zeros(len(kind), SHAPE)
    shapes["kind"], shapes["radius"] = kind, np.nan_to_num(np.abs(result.column("radius")) * unit)
    shapes["centre"] = result.to_local(result.vectors("{}"))
    shapes["axis"] = np.where(np.isnan(axis), [0, 0, 1], axis)
    seconds = np.radians(result.column("half_angle")), np.abs(result.column("minor_radius")) * unit
    shapes["second"] = np.select([kind == CONE, kind == TORUS], seconds)
    return shapes, result.column("length") * unit


def pipes_of(model: Model, result: StoredResult) -> set[int]:
    """The rows of the cylinders and tori that are pipes or their bends. A table without confidences doubts none."""
    rms, is_doubtful = result.lengths("rms"), result.column("confidence") < LEAST_CONFIDENCE
    tubes, shapes = model.tubes.items(), model.charts.shapes
    return {row for row, tube in tubes if tube.is_pipe(shapes[row], rms[row]) and not is_doubtful[row]}


def axis_ends(result: StoredResult) -> np.ndarray:
    """(k, 2, 3) in local coordinates; NaN but for cylinders and cones. A cone's narrow end comes first."""
    shapes, lengths = shapes_of(result)
    half = shapes["axis"] * lengths[:, None] / 2
    return shapes["centre"][:, None] + np.stack([-half, half], axis=1)
