"""Moves each edge that runs along a neighbouring surface onto the crease where the two surfaces cross."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from tile_segment.meshing.charts import Charts
from tile_segment.meshing.outlines import Outline
from tile_segment.meshing.rings import Rings
from tile_segment.primitives import CONE, CYLINDER, PLANE
from tile_segment.shapes.surface import project

SHORT_OF, PAST = 4.0, 2.0  # spacings by which the ends of an edge may miss the crease; its middle, by one less
FLATTEST = 0.08  # the sine of the least angle at which surfaces cross in a well-defined place
BENT = 0.1  # spacings by which a crease may leave its line
_PROBES = np.array([0.15, 0.5, 0.85])  # the places along an edge where its neighbour is looked for


@dataclass(frozen=True)
class _Pairs:
    """Edges, each beside an instance that may be its neighbour."""

    edge: np.ndarray  # (p,)
    own: np.ndarray  # (p,) the rows of the instances
    other: np.ndarray
    ends: np.ndarray  # (p, 2, 2) on the own chart
    reach: np.ndarray  # (p,) the point spacing

    def only(self, wanted: np.ndarray) -> "_Pairs":
        return _Pairs(*(each[wanted] for each in (self.edge, self.own, self.other, self.ends, self.reach)))


class Neighbours:
    """All the outlines of a scene."""

    def __init__(self, charts: Charts, boxes: np.ndarray, outlines: Mapping[int, Outline]) -> None:
        self.charts, self.boxes, self.outlines = charts, boxes, outlines
        self._rows = np.array(sorted(outlines), np.int64)
        self._tree = shapely.STRtree(_rectangles(boxes[self._rows]))
        self._regions, self._seams = np.full(len(boxes), None), np.zeros((len(boxes), 2))
        for row, outline in outlines.items():
            self._regions[row], self._seams[row] = outline.region, outline.seam
        shapely.prepare(self._regions)

    def snap(self, rows: Sequence[int]) -> dict[int, Rings]:
        """The edges of these instances, with those along a crease moved onto it."""
        rings = [self.outlines[row].edges for row in rows]
        edges, sizes = np.concatenate([each.rows for each in rings]), [len(each.rows) for each in rings]
        following = np.concatenate([each.rows[each.following] for each in rings])
        pairs = self._candidates(np.repeat(rows, sizes), edges, following)
        pairs, lines = self._choose(pairs, edges["normal"][pairs.edge])
        edges["normal"][pairs.edge], edges["offset"][pairs.edge] = lines[:, :2], lines[:, 2]
        edges["on_crease"][pairs.edge] = 1
        edges, counts = self._follow_strips(pairs.only(self._is_rim(pairs)), edges)
        first, old = np.append(0, np.cumsum(counts)), np.append(0, np.cumsum(sizes))
        starts = [first[at + each.starts] for at, each in zip(old[:-1], rings, strict=True)]
        moved = (Rings(edges[at[0] : at[-1]], at - at[0], each.is_hole) for at, each in zip(starts, rings, strict=True))
        return dict(zip(rows, moved, strict=True))

    def _candidates(self, own: np.ndarray, edges: np.ndarray, following: np.ndarray) -> _Pairs:
        ends, reach = np.stack([edges["start"], following["start"]], 1), (edges["spacing"] + following["spacing"]) / 2
        probes, margin = self._probes(own, ends), 2 * SHORT_OF * reach[:, None]
        boxes = np.stack([probes.min(axis=1) - margin, probes.max(axis=1) + margin], axis=1)
        edge, found = self._tree.query(_rectangles(boxes))
        other = self._rows[found]
        level = (boxes[edge, 0, 2] <= self.boxes[other, 1, 2]) & (boxes[edge, 1, 2] >= self.boxes[other, 0, 2])
        edge, other = (each[level & (other != own[edge])] for each in (edge, other))
        distance = project(self.charts.shapes, other + 1, probes[edge, 1])[0]
        edge, other = (each[np.abs(distance) < SHORT_OF * reach[edge]] for each in (edge, other))
        return _Pairs(edge, own[edge], other, ends[edge], reach[edge])

    def _choose(self, pairs: _Pairs, outward: np.ndarray) -> tuple[_Pairs, np.ndarray]:
        """The best neighbour of each edge that has one, and the line (normal and offset) of their crease."""
        middle = pairs.ends.mean(axis=1)
        distance, slope = self._distance(pairs, middle)
        steepness = np.linalg.norm(slope, axis=1)
        sign = np.sign((slope * outward).sum(axis=1)) / np.maximum(steepness, 1e-9)
        normal = slope * sign[:, None]
        lines = np.column_stack([normal, (normal * middle).sum(axis=1) - distance * sign])
        past = np.column_stack([self._distance(pairs, pairs.ends[:, end])[0] * sign for end in (0, 1)])
        past /= pairs.reach[:, None]
        bend = np.abs(past.mean(axis=1) - distance * sign / pairs.reach)
        fits = (steepness > FLATTEST) & ((normal * outward).sum(axis=1) > 0.75) & ((bend < BENT) | self._is_rim(pairs))
        fits &= np.abs(self._distance(pairs, middle - normal * (distance * sign)[:, None])[0]) < BENT * pairs.reach
        for misses, allowance in ((past, 0), (past.mean(axis=1, keepdims=True), 1)):
            fits &= ((misses > allowance - SHORT_OF) & (misses < PAST - allowance)).all(axis=1)
        pairs, lines, miss = pairs.only(fits), lines[fits], np.abs(past[fits]).sum(axis=1)
        seen = self._times_seen(pairs, lines)
        order = np.lexsort((miss, -seen, pairs.edge))
        best = order[(np.diff(pairs.edge[order], prepend=-1) > 0) & (seen[order] > 0)]
        return pairs.only(best), lines[best]

    def _distance(self, pairs: _Pairs, uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From places on the own surfaces to the others, and its slope on the own charts."""
        xyz, nudge = self.charts.lift(pairs.own, uv), pairs.reach[:, None] / 1000
        distance, normal = project(self.charts.shapes, pairs.other + 1, xyz)
        tangents = [(self.charts.lift(pairs.own, uv + nudge * way) - xyz) / nudge for way in np.eye(2)]
        return distance.astype(float), np.column_stack([(tangent * normal).sum(axis=1) for tangent in tangents])

    def _probes(self, own: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """(p, probes, 3)"""
        uv = ends[:, :1] + _PROBES[:, None] * (ends[:, 1:] - ends[:, :1])
        return self.charts.lift(np.repeat(own, len(_PROBES)), uv.reshape(-1, 2)).reshape(-1, len(_PROBES), 3)

    def _times_seen(self, pairs: _Pairs, lines: np.ndarray) -> np.ndarray:
        """At how many places along the crease the neighbour has points nearby."""
        normal, other = lines[:, None, :2], np.repeat(pairs.other, len(_PROBES))
        on_line = pairs.ends - normal * ((pairs.ends * normal).sum(axis=2) - lines[:, 2:])[..., None]
        uv = self.charts.flatten(other, self._probes(pairs.own, on_line).reshape(-1, 3))
        places = shapely.points(self.charts.wrap(other, uv, self._seams[other]))
        near = shapely.dwithin(self._regions[other], places, SHORT_OF * np.repeat(pairs.reach, len(_PROBES)))
        return near.reshape(-1, len(_PROBES)).sum(axis=1)

    def _is_rim(self, pairs: _Pairs) -> np.ndarray:
        """Whether a plane cuts across a cylinder or a cone."""
        one, other = self.charts.shapes[pairs.own], self.charts.shapes[pairs.other]
        kinds = np.sort([self.charts.kind[pairs.own], self.charts.kind[pairs.other]], axis=0)
        across = np.abs((one["axis"] * other["axis"]).sum(axis=1))
        return (kinds[0] == PLANE) & (
            ((kinds[1] == CYLINDER) & (across > 0.5)) | ((kinds[1] == CONE) & (across > 0.99))
        )

    def _follow_strips(self, rims: _Pairs, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give a rim an edge for each strip of its tube, the same on both surfaces. Also returns the edges per edge."""
        charts, on_tube = self.charts, self.charts.kind[rims.own] != PLANE
        tube, plane = np.where(on_tube, [rims.own, rims.other], [rims.other, rims.own])
        u = np.array([charts.flatten(tube, charts.lift(rims.own, rims.ends[:, end]))[:, 0] for end in (0, 1)])
        u[1] -= np.round((u[1] - u[0]) / charts.period[tube, 0]) * charts.period[tube, 0]
        u = np.where(on_tube, rims.ends[:, :, 0].T, u)
        (first, last), way = np.floor(u / charts.step[tube, 0]).astype(np.int64), np.where(u[1] < u[0], -1, 1)
        counts = np.ones(len(edges), np.int64)
        counts[rims.edge] = strips = np.abs(last - first) + 1
        rim = np.repeat(np.arange(len(strips)), strips)
        nth = np.arange(len(rim)) - np.repeat(np.cumsum(strips) - strips, strips)
        cut = first[rim] + (way[rim] < 0) + way[rim] * nth
        start, end = (self._rim_corners(tube[rim], plane[rim], on_tube[rim], at) for at in (cut, cut + way[rim]))
        normal = (end - start)[:, ::-1] * [1, -1] / np.linalg.norm(end - start, axis=1, keepdims=True)
        edges, at = np.repeat(edges, counts, axis=0), (np.cumsum(counts) - counts)[rims.edge][rim] + nth
        edges["normal"][at], edges["offset"][at] = normal, (normal * start).sum(axis=1)
        edges["start"][at[nth > 0]] = start[nth > 0]
        return edges, counts

    def _rim_corners(self, tube: np.ndarray, plane: np.ndarray, on_tube: np.ndarray, cut: np.ndarray) -> np.ndarray:
        """Where the straight cuts along tubes meet planes, on the chart of the one or the other."""
        charts, u = self.charts, cut * self.charts.step[tube, 0]
        normal, centre = charts.shapes["axis"][plane], charts.shapes["centre"][plane]
        places = (charts.lift(tube, np.column_stack([u, np.full(len(u), v)])) for v in (0.0, 1.0))
        at_zero, at_one = (((xyz - centre) * normal).sum(axis=1) for xyz in places)
        uv = np.column_stack([u, at_zero / (at_zero - at_one)])
        return np.where(on_tube[:, None], uv, charts.flatten(plane, charts.lift(tube, uv)))


def _rectangles(boxes: np.ndarray) -> np.ndarray:
    return shapely.box(boxes[:, 0, 0], boxes[:, 0, 1], boxes[:, 1, 0], boxes[:, 1, 1])
