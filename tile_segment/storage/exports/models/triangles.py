"""The model's triangles as glTF, PLY and OBJ."""

import json
import struct
from typing import IO, Any

import numpy as np

import tile_segment
from tile_segment import primitives
from tile_segment.meshing.assembly import Model
from tile_segment.report.palette import instance_colours
from tile_segment.storage.exports.results import StoredResult
from tile_segment.storage.scans.foreign import ply
from tile_segment.storage.scans.las.extra_bytes import OUR_DESCRIPTION

NODE_TOLERANCES = 2**16  # along the side of a glTF node, within which float32 errs by a 500th of the tolerance
_Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_COMPONENTS = {"f": 5126, "I": 5125, "H": 5123}
_VERTICES, _INDICES = 34962, 34963


def write_ply(file: IO[bytes], model: Model, result: StoredResult) -> None:
    labels = {"instance": model.instance, "primitive": result.primitive[model.instance - 1]}
    colours = dict(zip(ply.COLOURS, instance_colours(model.instance).T, strict=True))
    ply.write_ply(file, result.to_file(model.vertices), model.triangles, {}, colours | labels)


def write_obj(file: IO[bytes], model: Model, result: StoredResult) -> None:
    """An object for each instance. Colours are those of the vertices, so that no second file is needed."""
    file.write(b"# " + OUR_DESCRIPTION + b"\n")
    written = 1
    for instance, vertices, triangles in model.by_instance():
        colour = " ".join(f"{value / 255:.3f}" for value in instance_colours(np.array([instance]))[0])
        lines = [f"o {primitives.NAMES[result.primitive[instance - 1]]}_{instance}"]
        lines += [f"v {x!r} {y!r} {z!r} {colour}" for x, y, z in result.to_file(vertices).tolist()]
        lines += [f"f {a} {b} {c}" for a, b, c in (triangles + written).tolist()]
        file.write("\n".join([*lines, ""]).encode())
        written += len(vertices)


def write_glb(file: IO[bytes], model: Model, result: StoredResult) -> None:
    """In metres with y up. Each node's translation is a double, and its vertices are small offsets from that."""
    source, content = result.sources[0], _Content()
    origin = result.origin * result.metres_per_unit
    if source.geographic or source.web_mercator:  # no multiple of these is a place in metres
        origin[:2] = 0
    cell = np.rint(model.vertices[model.triangles[:, 0]] / (NODE_TOLERANCES * model.tolerance)).astype(np.int64)
    order = np.lexsort(cell.T)
    for faces in np.split(order, np.flatnonzero(np.diff(cell[order], axis=0).any(axis=1)) + 1) if len(order) else ():
        content.add_node(model, faces, origin)
    place = {"origin": (result.origin - origin / result.metres_per_unit).tolist(), "crs": source.crs}
    extras = {"format": OUR_DESCRIPTION.decode(), "metres_per_unit": result.metres_per_unit.tolist(), **place}
    text = json.dumps(content.document(extras), separators=(",", ":")).encode()
    chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", bytes(content.data))][: 2 if content.data else 1]
    file.write(struct.pack("<4sII", b"glTF", 2, 12 + sum(8 + len(data) for _, data in chunks)))
    for kind, data in chunks:
        file.write(struct.pack("<I4s", len(data), kind))
        file.write(data)


class _Content:
    """A glTF document as it grows."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.lists: dict[str, list[dict]] = {name: [] for name in ("nodes", "meshes", "accessors", "bufferViews")}

    def add_node(self, model: Model, faces: np.ndarray, origin: np.ndarray) -> None:
        """glTF has no data per face, so each instance gets vertices of its own, with its id and its colour."""
        keys = model.instance[faces, None].astype(np.int64) << 32 | model.triangles[faces]
        keys, indices = np.unique(keys, return_inverse=True)
        instance, xyz = keys >> 32, model.vertices[keys & 0xFFFFFFFF]
        centre = (xyz.min(axis=0) + xyz.max(axis=0)) / 2
        linear = np.column_stack([(instance_colours(instance) / 255) ** 2.2, np.ones(len(keys))])
        position = ((xyz - centre) @ _Y_UP).astype(np.float32)
        attributes = {
            "POSITION": self._store(position, min=position.min(axis=0).tolist(), max=position.max(axis=0).tolist()),
            "COLOR_0": self._store(np.rint(linear * 0xFFFF).astype(np.uint16), normalized=True),
            "_FEATURE_ID_0": self._store(instance.astype(np.float32)),
        }
        features = {"featureCount": len(np.unique(instance)), "attribute": 0, "label": "instance"}
        primitive = {
            "attributes": attributes,
            "indices": self._store(indices.ravel().astype(np.uint32), _INDICES),
            "material": 0,
            "extensions": {"EXT_mesh_features": {"featureIds": [features]}},
        }
        translation = ((centre + origin) @ _Y_UP).tolist()
        self.lists["nodes"].append({"mesh": len(self.lists["meshes"]), "translation": translation})
        self.lists["meshes"].append({"primitives": [primitive]})

    def document(self, extras: dict) -> dict:
        asset = {"version": "2.0", "generator": f"tile-segment {tile_segment.__version__}", "extras": extras}
        if not self.data:  # glTF allows no empty list
            return {"asset": asset, "scene": 0, "scenes": [{}]}
        return self.lists | {
            "asset": asset,
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self.lists["nodes"])))}],
            "materials": [{"doubleSided": True, "pbrMetallicRoughness": {"metallicFactor": 0}}],
            "buffers": [{"byteLength": len(self.data)}],
            "extensionsUsed": ["EXT_mesh_features"],
        }

    def _store(self, values: np.ndarray, target: int = _VERTICES, **more: Any) -> int:
        views, kind = self.lists["bufferViews"], "SCALAR" if values.ndim == 1 else f"VEC{values.shape[1]}"
        accessor = {"componentType": _COMPONENTS[values.dtype.char], "count": len(values), "type": kind}
        self.lists["accessors"].append({"bufferView": len(views), **accessor, **more})
        views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": values.nbytes, "target": target})
        self.data += values.tobytes()
        return len(views) - 1
