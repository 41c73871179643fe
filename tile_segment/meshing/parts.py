"""The steps that build a model, and what they hand on."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import shapely

from tile_segment.meshing.charts import Charts
from tile_segment.meshing.faces import Faces, tessellate
from tile_segment.meshing.outlines import Outline, join_patches, trace_outline, trace_patch
from tile_segment.meshing.patches import Batches
from tile_segment.meshing.reliefs import mesh_free_form
from tile_segment.meshing.rings import Rings
from tile_segment.meshing.tubes import Tube
from tile_segment.primitives import CYLINDER, FREE_FORM, PLANE, TORUS


@dataclass
class Parts:
    """The keys are the instances' rows."""

    outlines: dict[int, Outline] = field(default_factory=dict)
    patches: dict[int, list[shapely.Geometry]] = field(default_factory=dict)
    faces: list[Faces] = field(default_factory=list)
    regions: dict[int, shapely.Geometry] = field(default_factory=dict)
    tubes: dict[int, Tube] = field(default_factory=dict)

    def add(self, others: Iterable["Parts"]) -> None:
        for other in others:
            self.outlines |= other.outlines
            for row, patches in other.patches.items():
                self.patches.setdefault(row, []).extend(patches)
            self.faces += other.faces
            self.regions |= other.regions
            self.tubes |= other.tubes


@dataclass(frozen=True)
class Mesher:
    charts: Charts
    batches: Batches
    tolerance: float
    spacing: float

    def trace(self, chunks: Iterable[np.ndarray]) -> Parts:
        """From the points of one batch."""
        parts = Parts()
        for patch in self.batches.patches(chunks):
            row, xyz = patch.row, patch.xyz
            if self.charts.kind[row] == FREE_FORM:
                parts.faces += mesh_free_form(row, xyz, patch.core, self.tolerance, self.spacing)
            elif patch.is_whole:
                parts.outlines[row] = trace_outline(self.charts, row, xyz, self.tolerance)
            elif patch.core.any():
                parts.patches.setdefault(row, []).append(trace_patch(self.charts, row, xyz, self.tolerance))
        return parts

    def join(self, patches: tuple[int, list[shapely.Geometry]]) -> Parts:
        return Parts(outlines={patches[0]: join_patches(self.charts, *patches, self.tolerance)})

    def fill(self, finished: list[tuple[int, Outline, Rings]]) -> Parts:
        """From each instance's row, its outline, and its corners among its neighbours."""
        parts, charts = Parts(), self.charts
        for row, outline, corners in finished:
            region = corners.region().simplify(self.tolerance / 1e4)  # CAD kernels refuse a repeated corner
            if region.area < outline.region.area / 2:  # a sliver that lay across a crease
                region = outline.region
            if region.is_empty:
                continue
            parts.faces.append(tessellate(charts, row, region, outline.seam))
            if charts.kind[row] == PLANE:
                parts.regions[row] = region
            elif charts.kind[row] in (CYLINDER, TORUS) and len(parts.faces[-1].triangles):
                parts.tubes[row] = Tube.of(charts, row, region, outline.seam)
        return parts
