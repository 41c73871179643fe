"""Binary PLY. It is written here because trimesh rounds vertices to float32, which ruins map coordinates."""

from typing import IO

import numpy as np

from tile_segment.storage.scans.las.extra_bytes import OUR_DESCRIPTION

PLY_TYPES = dict(zip("bBhHiIfd", ("char", "uchar", "short", "ushort", "int", "uint", "float", "double"), strict=True))
COLOURS = ("red", "green", "blue")

Columns = dict[str, np.ndarray]


def write_ply(file: IO[bytes], vertices: np.ndarray, faces: np.ndarray, of_vertex: Columns, of_face: Columns) -> None:
    vertex = dict(zip("xyz", vertices.T, strict=True)) | of_vertex
    lines = ["ply", "format binary_little_endian 1.0", f"comment {OUR_DESCRIPTION.decode()}"]
    lines += [f"element vertex {len(vertices)}", *_properties(vertex), f"element face {len(faces)}"]
    lines += ["property list uchar int vertex_indices", *_properties(of_face), "end_header", ""]
    corners = [np.full(len(faces), 3, np.uint8), *faces.T.astype(np.int32)]
    file.write("\n".join(lines).encode())
    for columns in ([*vertex.values()], [*corners, *of_face.values()]):
        file.write(np.rec.fromarrays(columns).tobytes())


def _properties(columns: Columns) -> list[str]:
    return [f"property {PLY_TYPES.get(each.dtype.char, 'double')} {name}" for name, each in columns.items()]
