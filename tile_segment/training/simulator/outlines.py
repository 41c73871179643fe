"""Closed curves in the plane, made of lines and arcs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tile_segment.training.simulator.surfaces import dot, length, unit

ARC_STEP = np.pi / 16


@dataclass(frozen=True)
class Stroke:
    """A line, or an arc if it has a centre. An outline is a list of strokes, anticlockwise."""

    points: np.ndarray  # (m, 2), both ends included
    normals: np.ndarray  # (m, 2), outward
    centre: np.ndarray | None = None


Outline = list[Stroke]


def line(start: np.ndarray, end: np.ndarray) -> Stroke:
    x, y = unit(end - start)
    return Stroke(np.array([start, end]), np.array([[y, -x], [y, -x]]))


def arc(centre: np.ndarray, radius: float, start: float, turn: float, step: float = ARC_STEP) -> Stroke:
    angle = start + np.linspace(0, turn, max(3, int(abs(turn) / step + 1.5)))
    radial = np.column_stack([np.cos(angle), np.sin(angle)])
    return Stroke(centre + radius * radial, np.sign(turn) * radial, centre)


def polygon(corners: ArrayLike, rounding: ArrayLike = 0) -> Outline:
    """A positive rounding is a corner's fillet radius, a negative one its chamfer. Both shrink to fit."""
    points = np.asarray(corners, float)
    radii = np.broadcast_to(np.asarray(rounding, float), len(points))
    after = (np.arange(len(points)) + 1) % len(points)
    before = after - 2
    if (points[:, 0] * points[after, 1] - points[:, 1] * points[after, 0]).sum() < 0:
        points, radii = points[::-1], radii[::-1]
    edges = points[after] - points
    leaving = unit(edges)
    arriving = leaving[before]
    turn = np.arctan2(arriving[:, 0] * leaving[:, 1] - arriving[:, 1] * leaving[:, 0], dot(arriving, leaving))
    setback = np.where(radii > 0, radii * np.tan(abs(turn) / 2), -radii)
    fit = np.minimum(1, length(edges) / np.maximum(setback + setback[after], 1e-30))
    setback = setback * np.minimum(fit, fit[before])
    starts, ends = points - setback[:, None] * arriving, points + setback[:, None] * leaving

    strokes = []
    for i in range(len(points)):
        if setback[i] > 1e-7 and radii[i] < 0:
            strokes.append(line(starts[i], ends[i]))
        elif setback[i] > 1e-7:
            radius = setback[i] / np.tan(abs(turn[i]) / 2)
            radial = np.sign(turn[i]) * np.array([arriving[i, 1], -arriving[i, 0]])
            strokes.append(arc(starts[i] - radius * radial, radius, np.arctan2(radial[1], radial[0]), turn[i]))
        if length(starts[after[i]] - ends[i]) > 1e-7:
            strokes.append(line(ends[i], starts[after[i]]))
    return strokes


def rectangle(width: float, depth: float, rounding: ArrayLike = 0) -> Outline:
    """Centred on the origin."""
    return polygon(np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, depth / 2], rounding)
