"""The measurements of each instance. In metres in the scene's frame; what does not apply is NaN."""

from dataclasses import dataclass, fields

import numpy as np

from tile_segment.merge.pieces import Summaries
from tile_segment.merge.scene.tallies import Tally
from tile_segment.merge.scene.verdicts import Verdicts
from tile_segment.primitives import CONE, CYLINDER, FREE_FORM, PLANE, SPHERE, TORUS
from tile_segment.shapes.surface import SHAPE

_ROUND, _DIRECTED = (CYLINDER, SPHERE, CONE, TORUS), (PLANE, CYLINDER, CONE, TORUS)


@dataclass(frozen=True)
class InstanceTable:
    """What is known of each instance once the scene is stitched."""

    shapes: np.ndarray  # of SHAPE. A cone's axis points to its wide end; any other has its largest component positive
    points: np.ndarray  # int64
    middle: np.ndarray  # (k, 3)
    low: np.ndarray  # (k, 3)
    high: np.ndarray  # (k, 3)
    area: np.ndarray  # of the part that was seen
    arc: np.ndarray  # degrees
    radius_error: np.ndarray
    direction_error: np.ndarray  # degrees
    confidence: np.ndarray

    @classmethod
    def empty(cls) -> "InstanceTable":
        return cls(
            np.zeros(0, SHAPE), np.zeros(0, np.int64), *np.zeros((3, 0, 3)), *np.zeros((len(fields(cls)) - 5, 0))
        )

    @classmethod
    def of(cls, regions: Summaries, verdicts: Verdicts, corners: np.ndarray) -> "InstanceTable":
        """`corners` has that of each region's island."""
        shapes, kind = _canonical(verdicts.shape), verdicts.shape["kind"]
        shapes["centre"] += corners
        return cls(
            shapes=shapes,
            points=regions.points,
            middle=regions.middle + corners,
            low=regions.low + corners,
            high=regions.high + corners,
            area=regions.area,
            arc=_only(np.degrees(verdicts.arc), kind, _ROUND),
            radius_error=_only(verdicts.errors[:, 0], kind, _ROUND),
            direction_error=_only(np.degrees(verdicts.errors[:, 1]).clip(max=90), kind, _DIRECTED),
            confidence=verdicts.confidence,
        )

    @property
    def primitive(self) -> np.ndarray:
        return self.shapes["kind"].astype(np.uint8)


@dataclass(frozen=True)
class Dimensions:
    """What is known once all points have been held against the final shapes."""

    rms: np.ndarray
    centre: np.ndarray  # (k, 3): on a plane, the points' mean; on an axis, halfway along
    direction: np.ndarray  # (k, 3)
    radius: np.ndarray  # a cone's is that at the centre
    minor_radius: np.ndarray
    length: np.ndarray
    half_angle: np.ndarray  # degrees


def measure(table: InstanceTable, tally: Tally) -> Dimensions:
    """`tally` has a row for each instance."""
    shapes, middle = table.shapes, table.middle
    kind, origin, axis = shapes["kind"], shapes["centre"], shapes["axis"]
    halfway = np.where(np.isin(kind, (CYLINDER, CONE)), (tally.lowest + tally.highest) / 2, 0)
    on_plane = middle - axis * (((middle - origin) * axis).sum(axis=1) * (kind == PLANE))[:, None]
    return Dimensions(
        rms=_only(np.sqrt(tally.squares / table.points), kind, (PLANE, *_ROUND)),
        centre=np.where(np.isin(kind, (PLANE, FREE_FORM))[:, None], on_plane, origin + halfway[:, None] * axis),
        direction=_only(axis, kind, _DIRECTED),
        radius=_only(shapes["radius"] + halfway * np.tan(shapes["second"]) * (kind == CONE), kind, _ROUND),
        minor_radius=_only(shapes["second"], kind, (TORUS,)),
        length=_only(tally.highest - tally.lowest, kind, (CYLINDER, CONE)),
        half_angle=_only(np.degrees(shapes["second"]), kind, (CONE,)),
    )


def _only(values: np.ndarray, kind: np.ndarray, kinds: tuple[int, ...]) -> np.ndarray:
    return np.where(np.isin(kind, kinds), values.T, np.nan).T


def _canonical(shapes: np.ndarray) -> np.ndarray:
    """The same surfaces, with the signs that `InstanceTable` promises."""
    shapes = shapes.copy()
    cone, axis = shapes["kind"] == CONE, shapes["axis"]
    angle = np.arctan(np.tan(shapes["second"]))
    flip = np.where(cone, angle < 0, axis[np.arange(len(axis)), np.abs(axis).argmax(axis=1)] < 0)
    axis[flip] *= -1
    shapes["second"][cone] = np.abs(angle[cone])
    return shapes
