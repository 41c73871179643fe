"""The model as IFC 4, in metres: planes as plates, pipes and their bends as solids, and the rest as triangles."""

import math
from typing import IO, Any

import ifcopenshell
import ifcopenshell.guid
import numpy as np
import pyproj
import shapely
from ifcopenshell.util.geolocation import dd2dms

import tile_segment
from tile_segment.meshing.assembly import Model
from tile_segment.primitives import CYLINDER, NAMES, PLANE, TORUS
from tile_segment.report.palette import instance_colours
from tile_segment.storage.exports.models.shapes import pipes_of
from tile_segment.storage.exports.results import StoredResult
from tile_segment.storage.scans.las.extra_bytes import OUR_DESCRIPTION

PROPERTY_SET = "TileSegment"
_UNITS = {"LENGTHUNIT": "METRE", "AREAUNIT": "SQUARE_METRE", "PLANEANGLEUNIT": "RADIAN"}


def write_ifc(file: IO[bytes], model: Model, result: StoredResult) -> None:
    builder = _Builder(model, result)
    site = builder.add_site()
    elements = [builder.add_element(site, *each) for each in model.by_instance()]
    if elements:
        builder.rooted("IfcRelContainedInSpatialStructure", RelatedElements=elements, RelatingStructure=site)
    file.write(builder.ifc.to_string().encode())


class _Builder:
    def __init__(self, model: Model, result: StoredResult) -> None:
        self.model, self.result, self.pipes = model, result, pipes_of(model, result)
        self.rms, self.radius_error = result.lengths("rms"), result.lengths("radius_error")
        self.confidence = result.column("confidence")
        self.ifc: Any = ifcopenshell.file(schema="IFC4")
        self.ifc.header.file_name.originating_system = f"tile-segment {tile_segment.__version__}"
        self.ifc.header.file_description.description = ("ViewDefinition [DesignTransferView]",)
        self.new = self.ifc.create_entity
        self.origin, self.up = self._axes(np.zeros(3)), self.new("IfcDirection", (0.0, 0.0, 1.0))
        self.context = self.new("IfcGeometricRepresentationContext", None, "Model", 3, 1e-6, self.origin)
        self.body = self.new("IfcGeometricRepresentationSubContext", "Body", "Model", TargetView="MODEL_VIEW")
        self.body.ParentContext = self.context
        self.units = [self.new("IfcSIUnit", UnitType=kind, Name=name) for kind, name in _UNITS.items()]

    def rooted(self, kind: str, **attributes: Any) -> Any:
        return self.new(kind, GlobalId=ifcopenshell.guid.new(), **attributes)

    def add_site(self) -> Any:
        """The CRS places the local origin on the map. Without one, the site itself is moved there."""
        source, origin, name = self.result.sources[0], self.result.origin, self.result.sources[0].name
        place = origin * self.result.metres_per_unit
        project = self.rooted("IfcProject", Name=name, Description=OUR_DESCRIPTION.decode())
        project.RepresentationContexts, project.UnitsInContext = (
            [self.context],
            self.new("IfcUnitAssignment", self.units),
        )
        placement = self.origin if source.crs or source.geographic else self._axes(place)
        site = self.rooted("IfcSite", Name=name, ObjectPlacement=self.new("IfcLocalPlacement", None, placement))
        self.rooted("IfcRelAggregates", RelatingObject=project, RelatedObjects=[site])
        if source.geographic or source.web_mercator:
            degrees = (
                pyproj.Proj("EPSG:3857")(origin[0], origin[1], inverse=True) if source.web_mercator else origin[:2]
            )
            site.RefLongitude, site.RefLatitude = (dd2dms(float(angle), use_us=True) for angle in degrees)
            site.RefElevation = float(place[2])
        elif source.crs:
            unit = float(self.result.metres_per_unit[0])
            target = self._map(pyproj.CRS(source.crs), unit)
            self.new("IfcMapConversion", self.context, target, *(place / unit).tolist(), 1.0, 0.0, 1 / unit)
        return site

    def _map(self, crs: pyproj.CRS, unit: float) -> Any:
        code, map_unit = crs.to_authority() or crs.to_2d().to_authority(), self.units[0]
        if unit != 1:
            factor = self.new("IfcMeasureWithUnit", self.new("IfcLengthMeasure", unit), map_unit)
            length = self.new("IfcDimensionalExponents", 1, 0, 0, 0, 0, 0, 0)
            map_unit = self.new("IfcConversionBasedUnit", length, "LENGTHUNIT", crs.axis_info[0].unit_name, factor)
        return self.new("IfcProjectedCRS", ":".join(code) if code else crs.name, crs.to_wkt(), MapUnit=map_unit)

    def add_element(self, site: Any, instance: int, vertices: np.ndarray, triangles: np.ndarray) -> Any:
        row = instance - 1
        kind, shape = self.result.primitive[row], self.model.charts.shapes[row]
        measures = {"Rms": self.rms[row]}
        if kind == CYLINDER:
            measures |= {"Diameter": 2 * shape["radius"], "DiameterError": 2 * self.radius_error[row]}
        elif kind == TORUS:
            measures["Diameter"] = 2 * shape["second"]
        if kind == PLANE:
            name, form, items = "IfcPlate", "SweptSolid", self._plates(row)
        elif row in self.pipes:
            name, solid = ("IfcPipeSegment", self._pipe) if kind == CYLINDER else ("IfcPipeFitting", self._bend)
            form, items = "SweptSolid", [solid(row, *stretch) for stretch in self.model.tubes[row].stretches.tolist()]
        else:
            points = self.new("IfcCartesianPointList3D", vertices.tolist())
            faces = self.new("IfcTriangulatedFaceSet", points, None, False, (triangles + 1).tolist())
            name, form, items = "IfcBuildingElementProxy", "Tessellation", [faces]
        body = self.new("IfcShapeRepresentation", self.body, "Body", form, items)
        element = self.rooted(name, Name=f"{NAMES[kind]} {instance}", Tag=str(instance))
        element.ObjectPlacement = self.new("IfcLocalPlacement", site.ObjectPlacement, self.origin)
        element.Representation = self.new("IfcProductDefinitionShape", Representations=[body])
        self._colour(row, items)
        self._describe(row, element, measures)
        return element

    def _plates(self, row: int) -> list[Any]:
        """A scan does not show a thickness, so a plate is as thick as the tolerance, about its plane."""
        axes, thickness = self.model.charts.axes[row], self.model.tolerance
        position = self._axes(self.model.charts.shapes["centre"][row] - axes[2] * thickness / 2, axes)
        profiles = map(self._profile, shapely.get_parts(self.model.regions[row]))
        return [self.new("IfcExtrudedAreaSolid", profile, position, self.up, thickness) for profile in profiles]

    def _profile(self, polygon: shapely.Polygon) -> Any:
        curves = []
        for ring in shapely.get_rings(polygon):
            corners = shapely.get_coordinates(ring)[:-1].tolist()
            closed = self.new("IfcLineIndex", [*range(1, len(corners) + 1), 1])
            curves.append(self.new("IfcIndexedPolyCurve", self.new("IfcCartesianPointList2D", corners), [closed]))
        if len(curves) == 1:
            return self.new("IfcArbitraryClosedProfileDef", "AREA", None, curves[0])
        return self.new("IfcArbitraryProfileDefWithVoids", "AREA", None, curves[0], curves[1:])

    def _pipe(self, row: int, start: float, end: float) -> Any:
        shape, axes = self.model.charts.shapes[row], self.model.charts.axes[row]
        circle = self.new("IfcCircleProfileDef", "AREA", Radius=float(shape["radius"]))
        position = self._axes(shape["centre"] + start * shape["axis"], axes)
        return self.new("IfcExtrudedAreaSolid", circle, position, self.up, end - start)

    def _bend(self, row: int, start: float, end: float) -> Any:
        """A circle at the start of the bend, turned about the torus's axis, which is the solid's y."""
        shape, axes = self.model.charts.shapes[row], self.model.charts.axes[row]
        outward = math.cos(start) * axes[0] + math.sin(start) * axes[1]
        frame = np.array([outward, axes[2], np.cross(outward, axes[2])])
        position = self._axes(shape["centre"] + shape["radius"] * outward, frame)
        centre = self.new("IfcCartesianPoint", (-float(shape["radius"]), 0.0, 0.0))
        axis = self.new("IfcAxis1Placement", centre, self.new("IfcDirection", (0.0, 1.0, 0.0)))
        circle = self.new("IfcCircleProfileDef", "AREA", Radius=float(shape["second"]))
        return self.new("IfcRevolvedAreaSolid", circle, position, axis, min(end - start, math.tau))

    def _axes(self, place: np.ndarray, axes: np.ndarray | None = None) -> Any:
        directions = [] if axes is None else [self.new("IfcDirection", axes[i].tolist()) for i in (2, 0)]
        return self.new("IfcAxis2Placement3D", self.new("IfcCartesianPoint", place.tolist()), *directions)

    def _colour(self, row: int, items: list[Any]) -> None:
        colour = self.new("IfcColourRgb", None, *(instance_colours(np.array([row + 1]))[0] / 255).tolist())
        style = self.new("IfcSurfaceStyle", None, "BOTH", [self.new("IfcSurfaceStyleShading", colour)])
        for item in items:
            self.new("IfcStyledItem", item, [style])

    def _describe(self, row: int, element: Any, lengths: dict[str, float]) -> None:
        values = {name: self.new("IfcLengthMeasure", float(each)) for name, each in lengths.items() if each >= 0}
        if self.confidence[row] >= 0:
            values["Confidence"] = self.new("IfcNormalisedRatioMeasure", float(self.confidence[row]))
        values["Instance"] = self.new("IfcInteger", row + 1)
        values["Primitive"] = self.new("IfcLabel", NAMES[self.result.primitive[row]])
        properties = [self.new("IfcPropertySingleValue", name, None, value) for name, value in values.items()]
        described = self.rooted("IfcPropertySet", Name=PROPERTY_SET, HasProperties=properties)
        self.rooted("IfcRelDefinesByProperties", RelatedObjects=[element], RelatingPropertyDefinition=described)
