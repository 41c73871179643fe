"""PLY, OBJ and STL files, read whole: triangle meshes, and PLY point clouds as meshes without faces."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import trimesh

from tile_segment.storage import files
from tile_segment.storage.scans import las
from tile_segment.storage.scans.foreign.formats import extension_of, parsing
from tile_segment.storage.scans.foreign.ply import COLOURS, PLY_TYPES, Columns, write_ply
from tile_segment.storage.scans.las.extra_bytes import OUR_MARK, free_name
from tile_segment.storage.scans.las.files import reading
from tile_segment.tiling.faces import sample_faces


@dataclass(frozen=True)
class StoredMesh:
    vertices: np.ndarray  # (v, 3) float64
    faces: np.ndarray  # (f, 3) int
    of_vertex: Columns  # a PLY file's other properties
    of_face: Columns

    def points(self) -> las.Block:
        """Samples of the faces, or the vertices if there are none."""
        if len(self.faces):
            return las.Block(sample_faces(self.vertices, self.faces)[0], {}, {})
        extra, standard = dict(self.of_vertex), {}
        for name in COLOURS:
            if name in extra and extra[name].dtype in (np.uint8, np.uint16):
                standard[name] = extra[name].astype(np.uint16) * (0xFFFF // np.iinfo(extra.pop(name).dtype).max)
        if "classification" in extra and np.isin(extra["classification"], range(256)).all():
            standard["classification"] = extra.pop("classification")
        return las.Block(self.vertices, extra, standard)


def read_mesh(url: str) -> StoredMesh:
    with reading(url) as file, parsing(url), np.errstate(all="ignore"):
        if extension_of(url) == ".ply":
            mesh = _read_ply(file)
        else:
            kind = extension_of(url)[1:]
            found = trimesh.load_mesh(file, kind, process=False, skip_materials=True, group_material=False)
            if not len(found.faces):
                raise ValueError("it has no faces")
            mesh = StoredMesh(np.asarray(found.vertices), np.asarray(found.faces), {}, {})
        if mesh.vertices.shape[1:] != (3,) or not ((mesh.faces >= 0) & (mesh.faces < len(mesh.vertices))).all():
            raise ValueError("a face uses a vertex that is not there")
        return mesh


def write_mesh(url: str, mesh: StoredMesh, labels: Columns) -> None:
    """As PLY, with the labels added to each face."""
    taken = {name.lower() for name in (*labels, *mesh.of_face)}
    kept = {free_name(name, taken) if name.lower() in labels else name: each for name, each in mesh.of_face.items()}
    with files.replacing(url, durable=True) as temporary, files.open_file(temporary, "wb") as file:
        write_ply(file, mesh.vertices, mesh.faces, mesh.of_vertex, kept | labels)


def _read_ply(file: Any) -> StoredMesh:
    ours = OUR_MARK in file.read(200)
    file.seek(0)
    found = trimesh.exchange.ply.load_ply(file, fix_texture=False, skip_materials=True)
    elements = found["metadata"]["_ply_raw"]
    of_vertex, of_face = (_columns(elements, name) for name in ("vertex", "face"))
    vertices = np.column_stack([of_vertex.pop(axis, np.empty(0)) for axis in "xyz"]).astype(float)
    polygons, declared = found.get("faces", []), elements.get("face", {}).get("length", 0)
    faces = trimesh.geometry.triangulate_quads(polygons).reshape(-1, 3).astype(np.int64)
    if len(faces) < declared:
        raise ValueError(f"it has {len(faces):,} of the {declared:,} faces that its header declares")
    dropped = ("instance", "primitive") if ours else ()
    of_face = {name: each for name, each in of_face.items() if len(each) == len(faces) and name not in dropped}
    return StoredMesh(vertices, faces, of_vertex, of_face)


def _columns(elements: dict, name: str) -> Columns:
    """The properties of an element that are single numbers."""
    element = elements.get(name, {"length": 0})
    if not element["length"]:
        return {}
    columns = {}
    for field, kind in element["properties"].items():
        if "," not in kind:  # which marks a list
            values = np.asarray(element["data"][field]).reshape(-1)
            if len(values) != element["length"]:
                raise ValueError(f"it has {len(values):,} of the {element['length']:,} {name} rows that it declares")
            code = np.dtype(kind).char
            columns[field] = values.astype(code if code in PLY_TYPES else float)
    return columns
