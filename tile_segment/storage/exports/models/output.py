"""Which writer a model's name calls for, and whether that name may be written."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from tile_segment.errors import TileSegmentError
from tile_segment.extras import require
from tile_segment.meshing.assembly import Model
from tile_segment.storage import files
from tile_segment.storage.exports.objects import FORMAT_KEY
from tile_segment.storage.exports.outputs import check_replaceable
from tile_segment.storage.exports.results import StoredResult
from tile_segment.storage.scans.foreign.formats import extension_of
from tile_segment.storage.scans.las.files import reading
from tile_segment.storage.space import naming_a_full_disk

TABLE_EXTENSION = ".csv"  # the one format that needs no model
_MODULES = {".glb": "triangles", ".ply": "triangles", ".obj": "triangles", ".dxf": "dxf", ".ifc": "ifc"}
_MODULES |= {".parquet": "tables", TABLE_EXTENSION: "tables"}
_EXTRAS = {".dxf": "ezdxf", ".ifc": "ifcopenshell"}


def check_output(url: str, result: StoredResult, overwrite: bool) -> None:
    extension = extension_of(url)
    if extension not in _MODULES:
        raise TileSegmentError(f"Cannot write {url}. End its name with one of {', '.join(_MODULES)}.")
    if extension in _EXTRAS:
        require(_EXTRAS[extension], "cad", url)
    if extension == ".parquet" and _is_kept_for_a_result(url, result):
        raise TileSegmentError(
            f"{url} is the name of a result's table, which is never replaced. Choose another with -o."
        )
    check_replaceable(url, overwrite)


def writer_of(url: str) -> Callable[[IO[bytes], Model, StoredResult], None]:
    extension = extension_of(url)
    return getattr(import_module(f"{__package__}.{_MODULES[extension]}"), f"write_{extension[1:]}")


@contextmanager
def writing_whole(url: str) -> Iterator[IO[bytes]]:
    """The file gets its name only once it is complete."""
    with (
        naming_a_full_disk(os.path.dirname(url)),
        files.replacing(url, durable=True) as temporary,
        files.open_file(temporary, "wb") as file,
    ):
        yield file


def _is_kept_for_a_result(url: str, result: StoredResult) -> bool:
    """The name beside one of the scans, or any table that a run wrote, under whatever name or link."""
    if os.path.splitext(url)[0] in {os.path.splitext(source.url)[0] for source in result.sources}:
        return True
    if files.exists(url) and not files.is_folder(url):
        with reading(url) as file, suppress(OSError, pa.ArrowException):
            return any(key in (pq.read_schema(file).metadata or {}) for key in (b"tile_segment_format", FORMAT_KEY))
    return False
