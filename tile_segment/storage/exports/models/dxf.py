"""The model as a CAD drawing: outlines and centre lines, in the files' coordinates, on a layer for each type."""

import io
import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from ezdxf import filemanagement, zoom
from ezdxf.math import OCS

from tile_segment.meshing.assembly import Model
from tile_segment.primitives import CONE, CYLINDER, NAMES, PLANE, SPHERE, TORUS
from tile_segment.report.palette import PRIMITIVE_COLOURS, instance_colours
from tile_segment.storage.exports.models.shapes import axis_ends
from tile_segment.storage.exports.results import StoredResult
from tile_segment.storage.scans.las.crs import UNITS
from tile_segment.storage.scans.las.extra_bytes import OUR_DESCRIPTION

APPLICATION = "TILE_SEGMENT"  # of the extended data, which is the instance id and then any diameters
LAYERS = {kind: NAMES[kind].upper() for kind in (PLANE, CYLINDER, SPHERE, CONE, TORUS)}
LABEL_LAYER = "DIAMETER"
_UNIT_CODES = {"m": 6, "ft": 2, "us-ft": 21}


def write_dxf(file: IO[bytes], model: Model, result: StoredResult) -> None:
    drawing = filemanagement.new("R2018", units=_unit_code(result))
    drawing.header.custom_vars.append("Creator", OUR_DESCRIPTION.decode())
    drawing.appids.add(APPLICATION)
    drawing.layers.add(LABEL_LAYER)
    for kind, name in LAYERS.items():
        drawing.layers.add(name).rgb = tuple(PRIMITIVE_COLOURS[kind].tolist())
    draughtsman = _Draughtsman(drawing.modelspace(), model, result)
    colours = instance_colours(np.arange(1, len(result.table) + 1)).tolist()
    for row in np.flatnonzero(np.isin(result.primitive, [*LAYERS])).tolist():
        diameters = draughtsman.diameters(row)
        for entity in draughtsman.draw(row, diameters):
            entity.dxf.layer = LABEL_LAYER if entity.dxftype() == "TEXT" else LAYERS[result.primitive[row]]
            entity.rgb = colours[row]
            entity.set_xdata(APPLICATION, [(1071, row + 1), *((1040, diameter) for diameter in diameters)])
    if len(result.table):  # map coordinates lie far outside the view that a drawing opens with
        zoom.window(drawing.modelspace(), result.vectors("min_{}").min(axis=0), result.vectors("max_{}").max(axis=0))
    text = io.TextIOWrapper(file, "utf-8")
    drawing.write(text)
    text.detach()


def _unit_code(result: StoredResult) -> int:
    """0, which is no unit, for degrees and any other that is no true length."""
    metres = result.metres_per_unit[0]
    return next((code for name, code in _UNIT_CODES.items() if math.isclose(UNITS[name], metres, rel_tol=1e-7)), 0)


class _Draughtsman:
    def __init__(self, space: Any, model: Model, result: StoredResult) -> None:
        self.space, self.model, self.result, self.ends = space, model, result, axis_ends(result)
        self.is_true_to_shape = np.allclose(result.metres_per_unit, result.metres_per_unit[0], rtol=1e-5, atol=0)

    def diameters(self, row: int) -> list[float]:
        """In the table's unit. A cone has two, at the start and at the end of its axis."""
        kind, shape = self.result.primitive[row], self.model.charts.shapes[row]
        flare = np.linalg.norm(self.ends[row, 1] - self.ends[row, 0]) / 2 * np.tan(shape["second"])
        radii = {PLANE: [], CONE: [max(shape["radius"] - flare, 0), shape["radius"] + flare], TORUS: [shape["second"]]}
        return [
            2 * each / self.result.metadata("metres_per_length_unit") for each in radii.get(kind, [shape["radius"]])
        ]

    def draw(self, row: int, diameters: list[float]) -> Iterator[Any]:
        kind, to_file = self.result.primitive[row], self.result.to_file
        middle = self.model.charts.shapes["centre"][row]
        if kind == PLANE:
            rings = [ring for part in self.model.outline(row) for ring in part] if row in self.model.regions else []
            yield from (self.space.add_polyline3d(to_file(ring).tolist(), close=True) for ring in rings)
            return
        if kind == SPHERE:
            yield self.space.add_point(to_file(middle).tolist())
        elif kind == CONE:
            yield self.space.add_line(*to_file(self.ends[row]).tolist())
        elif row not in self.model.tubes:
            return
        elif kind == CYLINDER:
            for ends in middle + self.model.tubes[row].stretches[..., None] * self.model.charts.shapes["axis"][row]:
                yield self.space.add_line(*to_file(ends).tolist())
        else:
            middle = self._on_bend(row, self.model.tubes[row].stretches[0].mean(keepdims=True))[0]
            yield from (self._bend(row, *stretch) for stretch in self.model.tubes[row].stretches)
        height = max(diameters) * self.result.metadata("metres_per_length_unit") / self.result.metres_per_unit[1] / 3
        label = "%%c" + " to ".join(f"{diameter:.4g}" for diameter in diameters)  # %%c is the diameter sign
        yield self.space.add_text(label, height=height, dxfattribs={"insert": to_file(middle).tolist()})

    def _on_bend(self, row: int, angles: np.ndarray) -> np.ndarray:
        shape, axes = self.model.charts.shapes[row], self.model.charts.axes[row]
        return shape["centre"] + shape["radius"] * np.column_stack([np.cos(angles), np.sin(angles)]) @ axes[:2]

    def _bend(self, row: int, start: float, end: float) -> Any:
        """An arc, or a polyline where the axes differ in their units and a circle is none."""
        shape = self.model.charts.shapes[row]
        places = self.result.to_file(self._on_bend(row, np.linspace(start, end, 25))).tolist()
        if not self.is_true_to_shape:
            return self.space.add_polyline3d(places)
        plane = OCS(self.model.charts.axes[row, 2].tolist())
        centre = plane.from_wcs(self.result.to_file(shape["centre"]).tolist())
        first, radius = (plane.from_wcs(places[0]) - centre).angle_deg, shape["radius"] / self.result.metres_per_unit[0]
        if math.isclose(end - start, math.tau):
            return self.space.add_circle(centre, radius, dxfattribs={"extrusion": plane.uz})
        last = first + math.degrees(end - start)
        return self.space.add_arc(centre, radius, first, last, dxfattribs={"extrusion": plane.uz})
