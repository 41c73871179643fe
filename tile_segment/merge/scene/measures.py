"""The measurements of each instance, from its pieces and its shape."""

from dataclasses import dataclass, fields

import numpy as np

from tile_segment.merge.pieces import Summaries
from tile_segment.primitives import CONE, CYLINDER, FREE_FORM, PLANE, SPHERE, TORUS
from tile_segment.shapes.samples import Groups
from tile_segment.shapes.surface import SHAPE, project


@dataclass(frozen=True)
class InstanceTable:
    """A row for each instance, in metres in the scene's frame. What does not apply is NaN."""

    primitive: np.ndarray  # uint8
    points: np.ndarray  # int64
    rms: np.ndarray
    centre: np.ndarray  # (k, 3): on a plane, the points' mean; on an axis, halfway along
    direction: np.ndarray  # (k, 3): a cone's points to its wide end; any other has its largest component positive
    radius: np.ndarray  # a cone's is that at the centre
    minor_radius: np.ndarray
    length: np.ndarray
    half_angle: np.ndarray  # degrees
    area: np.ndarray  # of the part that was seen
    low: np.ndarray  # (k, 3)
    high: np.ndarray  # (k, 3)
    shapes: np.ndarray  # of SHAPE, for `shapes.surface.project`

    @classmethod
    def empty(cls) -> "InstanceTable":
        number, vector = np.zeros(0), np.zeros((0, 3))
        counts, shapes = (np.zeros(0, np.uint8), np.zeros(0, np.int64)), np.zeros(0, SHAPE)
        return cls(*counts, number, vector, vector, number, number, number, number, number, vector, vector, shapes)


def sum_pieces(pieces: Summaries, region: np.ndarray, shapes: np.ndarray, groups: Groups) -> Summaries:
    """`region` gives each piece's row in `shapes` and in `groups`."""

    def reduce(operation: np.ufunc, values: np.ndarray, start: float = 0) -> np.ndarray:
        result = np.full((len(shapes), *values.shape[1:]), start, values.dtype)
        operation.at(result, region, values)
        return result

    points, counts = reduce(np.add, pieces.points), np.bincount(region)
    # The pieces' sums of squares hold only for a shape that one piece fixed. Others are measured on their samples.
    squares = np.where(counts == 1, reduce(np.add, pieces.squares), _mean_squares(shapes, groups) * points)
    ends, owner = pieces.ends.reshape(-1, 3), np.repeat(region, 2)
    ends = ends[np.lexsort(((ends * shapes["axis"][owner]).sum(axis=1), owner))]
    return Summaries(
        shape=shapes,
        points=points,
        squares=squares,
        area=reduce(np.add, pieces.area),
        middle=reduce(np.add, pieces.middle * pieces.points[:, None]) / points[:, None],
        low=reduce(np.minimum, pieces.low, np.inf),
        high=reduce(np.maximum, pieces.high, -np.inf),
        ends=np.hstack([ends[2 * (np.cumsum(counts) - counts)], ends[2 * np.cumsum(counts) - 1]]),
    )


def measure(regions: Summaries, wanted: np.ndarray) -> InstanceTable:
    def only(values: np.ndarray, *kinds: int) -> np.ndarray:
        return np.where(np.isin(kind, kinds), values.T, np.nan).T

    regions = Summaries(*(getattr(regions, field.name)[wanted] for field in fields(regions)))
    shapes = _canonical(regions.shape)
    kind, origin, axis = shapes["kind"], shapes["centre"], shapes["axis"]
    heights = ((regions.ends.reshape(-1, 2, 3) - origin[:, None]) * axis[:, None]).sum(axis=2)
    halfway = np.where(np.isin(kind, (CYLINDER, CONE)), heights.mean(axis=1), 0)
    on_plane = regions.middle - axis * (((regions.middle - origin) * axis).sum(axis=1) * (kind == PLANE))[:, None]
    radius = shapes["radius"] + halfway * np.tan(shapes["second"]) * (kind == CONE)
    return InstanceTable(
        primitive=kind.astype(np.uint8),
        points=regions.points,
        rms=only(np.sqrt(regions.squares / regions.points), PLANE, CYLINDER, SPHERE, CONE, TORUS),
        centre=np.where(np.isin(kind, (PLANE, FREE_FORM))[:, None], on_plane, origin + halfway[:, None] * axis),
        direction=only(axis, PLANE, CYLINDER, CONE, TORUS),
        radius=only(radius, CYLINDER, SPHERE, CONE, TORUS),
        minor_radius=only(shapes["second"], TORUS),
        length=only(np.ptp(heights, axis=1), CYLINDER, CONE),
        half_angle=only(np.degrees(shapes["second"]), CONE),
        area=regions.area,
        low=regions.low,
        high=regions.high,
        shapes=shapes,
    )


def _canonical(shapes: np.ndarray) -> np.ndarray:
    """The same surfaces, with the signs that `InstanceTable` promises."""
    shapes = shapes.copy()
    cone, axis = shapes["kind"] == CONE, shapes["axis"]
    angle = np.arctan(np.tan(shapes["second"]))
    flip = np.where(cone, angle < 0, axis[np.arange(len(axis)), np.abs(axis).argmax(axis=1)] < 0)
    axis[flip] *= -1
    shapes["second"][cone] = np.abs(angle[cone])
    return shapes


def _mean_squares(shapes: np.ndarray, groups: Groups) -> np.ndarray:
    group = np.repeat(np.arange(len(shapes)), groups.sizes)
    residual, _ = project(shapes, group + 1, groups.pool["xyz"][groups.rows])
    return np.bincount(group, np.square(residual), len(shapes)) / np.maximum(groups.sizes, 1)
