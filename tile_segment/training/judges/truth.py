"""What a found region or instance really is, in a simulated scan."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.arrays import take
from tile_segment.primitives import CONE, NONE
from tile_segment.training.simulator import Scan
from tile_segment.training.simulator.surfaces import dot, length

MOSTLY = 0.7
LARGE = 1000  # points


@dataclass(frozen=True)
class Matches:
    """A row for each found region."""

    instance: np.ndarray  # the true one that has most of its points; -1: none
    primitive: np.ndarray  # of that instance
    purity: np.ndarray  # the share of its points on that instance, and on others of the same surface
    iou: np.ndarray
    points: np.ndarray
    on_surface: np.ndarray  # the share of its points on any instance

    @classmethod
    def of(cls, scan: Scan, found: np.ndarray, count: int) -> "Matches":
        """`found` has each point's region, or -1."""
        pairs, shared = np.unique((found.astype(np.int64) + 1) << 32 | (scan.instance + 1), return_counts=True)
        best, most, order = np.zeros(count + 1, np.int64), np.zeros(count + 1), np.argsort(shared)
        best[pairs[order] >> 32], most[pairs[order] >> 32] = pairs[order] & 0xFFFFFFFF, shared[order]
        best, most, size = best[1:], most[1:], np.maximum(np.bincount(found + 1, minlength=count + 1)[1:], 1)
        iou = most / (size + np.bincount(scan.instance + 1)[best] - most)
        on_surface = np.bincount(found + 1, scan.instance >= 0, count + 1)[1:] / size
        region, true = (pairs >> 32) - 1, (pairs & 0xFFFFFFFF) - 1
        main = np.append(best, 0)[region] - 1
        is_same = (true >= 0) & (main >= 0) & ((true == main) | scan.surfaces[true].coincide(scan.surfaces[main]))
        purity = np.bincount(region + 1, shared * is_same, count + 1)[1:] / size
        return cls(best - 1, np.append(NONE, scan.surfaces.primitive)[best], purity, iou, size, on_surface)

    def at(self, rows: np.ndarray) -> "Matches":
        return take(self, rows)

    @property
    def is_surface(self) -> np.ndarray:
        return self.on_surface > MOSTLY

    def is_whole(self, kind: np.ndarray) -> np.ndarray:
        """Whether it is a match, as typed panoptic quality counts them."""
        return (kind == self.primitive) & (self.iou > 0.5)

    def is_real(self, kind: np.ndarray) -> np.ndarray:
        """A large part of a true surface is real too."""
        return self.is_whole(kind) | ((kind == self.primitive) & (self.purity > 0.5) & (self.points >= LARGE))


def true_errors(
    scan: Scan, instance: np.ndarray, centre: np.ndarray, axis: np.ndarray, radius: np.ndarray
) -> np.ndarray:
    """(k, 2): how far each radius and direction is from that of a true instance, in metres and radians."""
    true = scan.surfaces[instance]
    on_cone = np.abs(dot(centre - true.centre, true.axis)) * np.tan(true.half_angle)
    tilt = np.arctan2(length(np.cross(axis, true.axis)), np.abs(dot(axis, true.axis)))
    return np.column_stack([np.abs(radius - np.where(true.primitive == CONE, on_cone, true.radius)), tilt])
