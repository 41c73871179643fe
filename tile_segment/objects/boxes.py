"""The upright box round each object, from outlines that can be joined across blocks."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.union_find import label_count
from tile_segment.kernels import kernel
from tile_segment.objects.patches import Patches

WAYS = 16
HEADINGS = np.radians(np.arange(0, 90, 0.5))


@dataclass(frozen=True)
class Hulls:
    centre: np.ndarray  # (k, 2) float64: some place near the object
    outline: np.ndarray  # (k, 2 WAYS) float32, from there: x and y of the farthest point in each direction
    heights: np.ndarray  # (k, 2) float64, the least and the greatest z

    def joined(self, group: np.ndarray) -> "Hulls":
        """A hull for each group. Those of group -1 are left out."""
        return Hulls(*_join(self.centre, self.outline, self.heights, group, label_count(group)))


@dataclass(frozen=True)
class Boxes:
    centre: np.ndarray  # (k, 3)
    size: np.ndarray  # (k, 3): the length, the width, which is no greater, and the height
    heading: np.ndarray  # degrees from x towards y, of the length: 0 to 180


def patch_hulls(patches: Patches, group: np.ndarray) -> Hulls:
    """Each patch counts as the rectangle that has its moments, cut to its true bounds."""
    xx, xy, yy = patches.covariance[:, [0, 1, 4]].T
    angle, apart = np.arctan2(2 * xy, xx - yy) / 2, np.hypot(xx - yy, 2 * xy)
    long = np.sqrt(1.5 * (xx + yy + apart)) * np.array([np.cos(angle), np.sin(angle)])
    short = np.sqrt(1.5 * abs(xx + yy - apart)) * np.array([-np.sin(angle), np.cos(angle)])
    corners = [(a * long + b * short).T.clip(patches.low[:, :2], patches.high[:, :2]) for a in (-1, 1) for b in (-1, 1)]
    heights = patches.xyz[:, 2:] + np.column_stack([patches.low[:, 2], patches.high[:, 2]])
    return Hulls(patches.xyz[:, :2].copy(), np.ascontiguousarray(np.hstack(corners)), heights).joined(group)


def fit_boxes(hulls: Hulls) -> Boxes:
    """The boxes with the least ground area."""
    x, y, length, width, heading = _rectangles(hulls.outline).T
    heading = np.degrees(heading) + 90 * (width > length)
    size = np.column_stack([np.maximum(length, width), np.minimum(length, width), np.ptp(hulls.heights, axis=1)])
    return Boxes(np.column_stack([hulls.centre + np.column_stack([x, y]), hulls.heights.mean(axis=1)]), size, heading)


@kernel
def _join(
    centre: np.ndarray, outline: np.ndarray, heights: np.ndarray, group: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    angles = (np.arange(WAYS) + 0.5) * 2 * np.pi / WAYS
    cosine, sine = np.cos(angles), np.sin(angles)
    centres, outlines, spans = np.empty((count, 2)), np.empty((count, 2 * WAYS), np.float32), np.empty((count, 2))
    farthest = np.full((count, WAYS), -np.inf, np.float64)
    for row in range(len(group)):
        g = group[row]
        if g < 0:
            continue
        if farthest[g, 0] == -np.inf:
            centres[g, 0], centres[g, 1], spans[g, 0], spans[g, 1] = centre[row, 0], centre[row, 1], np.inf, -np.inf
        spans[g, 0], spans[g, 1] = min(spans[g, 0], heights[row, 0]), max(spans[g, 1], heights[row, 1])
        for at in range(0, outline.shape[1], 2):
            x = centre[row, 0] - centres[g, 0] + outline[row, at]
            y = centre[row, 1] - centres[g, 1] + outline[row, at + 1]
            for way in range(WAYS):
                reach = x * cosine[way] + y * sine[way]
                if reach > farthest[g, way]:
                    farthest[g, way], outlines[g, 2 * way], outlines[g, 2 * way + 1] = reach, x, y
    return centres, outlines, spans


@kernel
def _rectangles(outline: np.ndarray) -> np.ndarray:
    """Each row: x and y of the middle, the sides along and across the heading, and the heading."""
    out, cosine, sine = np.empty((len(outline), 5)), np.cos(HEADINGS), np.sin(HEADINGS)
    for row in range(len(outline)):
        least = np.inf
        for k in range(len(HEADINGS)):
            c, s, u0, u1, v0, v1 = cosine[k], sine[k], np.inf, -np.inf, np.inf, -np.inf
            for at in range(0, outline.shape[1], 2):
                u, v = outline[row, at] * c + outline[row, at + 1] * s, outline[row, at + 1] * c - outline[row, at] * s
                u0, u1, v0, v1 = min(u0, u), max(u1, u), min(v0, v), max(v1, v)
            if (u1 - u0) * (v1 - v0) < least:
                least, u, v = (u1 - u0) * (v1 - v0), (u0 + u1) / 2, (v0 + v1) / 2
                out[row, 0], out[row, 1] = u * c - v * s, u * s + v * c
                out[row, 2], out[row, 3], out[row, 4] = u1 - u0, v1 - v0, HEADINGS[k]
    return out
