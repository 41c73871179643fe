"""Solids with analytic faces: boxes, prisms, solids of revolution and bent tubes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from manifold3d import triangulate
from numpy.typing import ArrayLike

from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE, TORUS
from tile_segment.training.simulator.outlines import Outline, Stroke, arc, line, polygon, rectangle
from tile_segment.training.simulator.solids import Solid, frame, weld
from tile_segment.training.simulator.surfaces import Surfaces, dot, length, surface, unit


def grid_triangles(index: np.ndarray) -> np.ndarray:
    """Two triangles for each square of a grid of vertex numbers, row after row."""
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def welded(vertices: np.ndarray, triangles: np.ndarray, face: np.ndarray, rows: Sequence[np.ndarray]) -> Solid:
    """Close a mesh's seams and poles."""
    first, inverse = weld(vertices, 1e-8)
    triangles = inverse[triangles]
    proper = (triangles != triangles[:, [1, 2, 0]]).all(1)
    return Solid.untagged(vertices[first], triangles[proper], face[proper], Surfaces(np.array(rows)))


def _swept_surface(path: Stroke, section: Stroke) -> np.ndarray:
    """What a stroke in (outward, z) leaves as it travels along a stroke in (x, y)."""
    start, outward = path.points[0], path.normals[0]
    across, up = section.normals[0]
    offset, z = section.points[0] if section.centre is None else section.centre
    spot = start + offset * outward
    minor = float(length(section.points[0] - (offset, z)))
    if path.centre is None:
        if section.centre is None:
            return surface(PLANE, (*spot, z), (*(across * outward), up))
        return surface(CYLINDER, (*spot, z), (-outward[1], outward[0], 0), minor)
    centre, radius = (*path.centre, z), float(length(spot - path.centre))
    if section.centre is not None:
        return (
            surface(SPHERE, centre, radius=minor) if radius < 1e-7 else surface(TORUS, centre, (0, 0, 1), radius, minor)
        )
    if abs(across) < 1e-9:
        return surface(PLANE, centre)
    if abs(up) < 1e-9:
        return surface(CYLINDER, centre, radius=radius)
    end = length(start + section.points[1, 0] * outward - path.centre)
    slope = (end - radius) / (section.points[1, 1] - z)
    return surface(CONE, (*path.centre, z - radius / slope), (0, 0, np.sign(slope)), half_angle=np.arctan(abs(slope)))


def _sweep(path: Outline, section: list[Stroke], capped: bool) -> Solid:
    spots = np.concatenate([stroke.points[:-1] for stroke in path])
    leaving = np.concatenate([stroke.normals[:-1] for stroke in path])
    arriving = np.roll(np.concatenate([stroke.normals[1:] for stroke in path]), 1, axis=0)
    mitre = (arriving + leaving) / (1 + dot(arriving, leaving))[:, None]
    offset, z = np.concatenate([stroke.points[:-1] for stroke in section] + [section[-1].points[-1:]]).T
    vertices = np.empty((len(spots), len(z), 3))
    vertices[..., :2], vertices[..., 2] = spots[:, None] + offset[:, None] * mitre[:, None], z
    index = np.arange(len(spots) * len(z)).reshape(len(spots), -1)
    around, upward = (np.repeat(np.arange(len(c)), [len(s.points) - 1 for s in c]) for c in (path, section))
    triangles = [grid_triangles(np.vstack([index, index[:1]]))]
    face = [np.repeat(around[:, None] * len(section) + upward, 2)]
    rows = [_swept_surface(a, b) for a in path for b in section]
    for end, winding in ((0, -1), (-1, 1)) if capped else ():
        rim = index[np.sort(weld(vertices[:, end], 1e-8)[0]), end]
        triangles.append(rim[triangulate([vertices.reshape(-1, 3)[rim, :2]])[:, ::winding]])
        face.append(np.full(len(triangles[-1]), len(rows)))
        rows.append(surface(PLANE, (0, 0, z[end])))
    return welded(vertices.reshape(-1, 3), np.concatenate(triangles), np.concatenate(face), rows)


def prism(outline: Outline, height: float, bottom: float = 0, top: float = 0, draft: float = 0) -> Solid:
    """From z = 0 up. `bottom` and `top` round the rims as in `polygon`, and the top is inset by `draft`."""
    if not (bottom or top):
        return _sweep(outline, [line(np.zeros(2), np.array([-draft, height]))], capped=True)
    section = polygon([(-1e3, 0), (0, 0), (-draft, height), (-1e3, height)], [0, bottom, top, 0])
    return _sweep(outline, section[1:-2], capped=True)


def revolve(section: Outline, segments: int = 32) -> Solid:
    """Turn an outline in (radius, z) about z."""
    return _sweep([arc(np.zeros(2), 0, 0, 2 * np.pi, 2 * np.pi / segments)], section, capped=False)


def lathe(side: ArrayLike, rounding: ArrayLike = 0, segments: int = 32) -> Solid:
    """Revolve the (radius, z) corners of one side, closed to the axis at both ends."""
    corners = np.asarray(side, float)
    corners = np.vstack([(0, corners[0, 1]), corners, (0, corners[-1, 1])])
    radii = np.zeros(len(corners))
    radii[1:-1] = rounding
    distinct = length(corners - np.roll(corners, 1, axis=0)) > 0
    return revolve(polygon(corners[distinct], (radii * (corners[:, 0] > 0))[distinct]), segments)


_CUBE = prism(rectangle(1, 1), 1).at(0.5, 0.5)
_CYLINDERS = {segments: lathe([(1, 0), (1, 1)], segments=segments) for segments in (16, 32, 64)}
_BALL = lathe([(1, -1), (1, 1)], 1)


def _stretched(solid: Solid, size: np.ndarray, shift: ArrayLike = 0) -> Solid:
    """Only for solids whose faces keep their normals and axes."""
    rows = solid.surfaces.rows.copy()
    rows[:, 1:4] = rows[:, 1:4] * size + shift
    rows[:, 7] *= size[0]
    return Solid(solid.vertices * size + shift, solid.triangles, solid.face, Surfaces(rows), solid.tags)


def box(x0: float, x1: float, y0: float, y1: float, z0: float, z1: float) -> Solid:
    size, low = np.abs([x1 - x0, y1 - y0, z1 - z0]), np.array([min(x0, x1), min(y0, y1), min(z0, z1)])
    return _stretched(_CUBE, size, low)


def block(width: float, depth: float, height: float) -> Solid:
    """A box that stands on the origin."""
    return box(-width / 2, width / 2, -depth / 2, depth / 2, 0, height)


def cylinder(radius: float, height: float) -> Solid:
    segments = 16 if radius < 0.04 else 32 if radius < 0.4 else 64
    return _stretched(_CYLINDERS[segments], np.array([radius, radius, height]))


def rod(start: ArrayLike, end: ArrayLike, radius: float) -> Solid:
    span = np.subtract(end, start)
    return cylinder(radius, float(length(span))).along(span, start)


def ball(radius: float) -> Solid:
    return _BALL.moved(scale=radius)


def ring(radius: float, minor_radius: float) -> Solid:
    return revolve([arc(np.array([radius, 0.0]), minor_radius, 0, 2 * np.pi, np.pi / 10)])


def dome(radius: float, rise: float, segments: int = 48) -> Solid:
    """A spherical cap on z = 0, at most a hemisphere."""
    return lathe([(radius, 0), ((radius**2 + rise**2) / (2 * radius), rise)], [0, 1e3 * radius], segments)


def tube(corners: ArrayLike, radius: float, bend: float) -> Solid:
    """A pipe through the corners, with an elbow of radius `bend` at each. The legs must have room for those."""
    points = np.asarray(corners, float)
    directions = unit(np.diff(points, axis=0))
    spokes = arc(np.zeros(2), radius, 0, 2 * np.pi, np.pi / (8 if radius < 0.04 else 14)).points
    spokes = spokes @ frame(directions[0])[:, :2].T
    rings, face, rows = [points[0] + spokes], [0], [surface(CYLINDER, points[0], directions[0], radius)]
    for corner, (old, new) in zip(points[1:-1], pairwise(directions), strict=True):
        turn, axis = np.arccos(old @ new), unit(np.cross(old, new))
        inward = np.cross(axis, old)
        centre = corner - bend * np.tan(turn / 2) * old + bend * inward
        start = spokes - bend * inward
        lift, side = np.outer(start @ axis, axis), np.cross(axis, start)
        angles = np.linspace(0, turn, 3 + int(turn * 5))
        rings += [centre + lift + np.cos(angle) * (start - lift) + np.sin(angle) * side for angle in angles]
        spokes = rings[-1] - corner - bend * np.tan(turn / 2) * new
        face += [len(rows)] * (len(angles) - 1) + [len(rows) + 1]
        rows += [surface(TORUS, centre, axis, bend, radius), surface(CYLINDER, corner, new, radius)]
    rings = [points[0] + 0 * spokes, *rings, points[-1] + spokes, points[-1] + 0 * spokes]
    face = [len(rows), *face, len(rows) + 1]
    rows += [surface(PLANE, points[end], directions[end]) for end in (0, -1)]
    index = np.arange(len(rings) * len(spokes)).reshape(len(rings), -1)
    return welded(np.concatenate(rings), grid_triangles(index)[:, ::-1], np.repeat(face, 2 * len(spokes) - 2), rows)


def extrusion(corners: ArrayLike, x0: float, x1: float, rounding: ArrayLike = 0) -> Solid:
    """A polygon in (y, z), drawn out along x."""
    return prism(polygon(corners, rounding), x1 - x0).along((1, 0, 0), (x0, 0, 0))
