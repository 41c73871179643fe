"""Which files are foreign, and what each becomes."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from tile_segment.errors import TileSegmentError
from tile_segment.extras import require
from tile_segment.storage.scans.las.files import reading

LIBRARIES = {".e57": "pye57", ".ply": "trimesh", ".obj": "trimesh", ".stl": "trimesh"}
_PLY_HEADER_BYTES = 1 << 20


def extension_of(url: str) -> str:
    return os.path.splitext(url)[1].lower()


def is_foreign(url: str) -> bool:
    return extension_of(url) in LIBRARIES


def output_extension(url: str) -> str:
    """.ply for a mesh, and .laz for points."""
    extension = extension_of(url)
    require(LIBRARIES[extension], "formats", url)
    with reading(url) as file:
        header = file.read(_PLY_HEADER_BYTES).partition(b"end_header")[0]
    has_faces = re.search(rb"^element\s+face\s+0*[1-9]", header, re.MULTILINE)
    return ".laz" if extension == ".e57" or (extension == ".ply" and not has_faces) else ".ply"


@contextmanager
def parsing(url: str) -> Iterator[None]:
    """The libraries meet a damaged file with any kind of exception."""
    try:
        yield
    except TileSegmentError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")[:200] or type(error).__name__
        raise TileSegmentError(
            f"{os.path.basename(url)} cannot be read as {extension_of(url)[1:].upper()}: {cause}. Export it again."
        ) from None
