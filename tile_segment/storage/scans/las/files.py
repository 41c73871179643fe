"""Opening local and remote files, and naming them in errors."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from tile_segment.errors import TileSegmentError
from tile_segment.storage.files import is_local, locate
from tile_segment.storage.space import NO_ROOM

COPY_AGAIN = "Copy or export it again."
_READ_AHEAD = 1 << 20  # bytes, from a remote file


class FileFault(Exception):
    """What is wrong with the open file, worded to follow its name."""


def damaged(cause: str) -> FileFault:
    return FileFault(f"is damaged: {cause}. {COPY_AGAIN}")


def name_of(url: str) -> str:
    return os.path.basename((url.partition("?")[0] if url.startswith(("http://", "https://")) else url).rstrip("/"))


@contextmanager
def naming(url: str) -> Iterator[None]:
    try:
        yield
    except FileFault as fault:
        raise TileSegmentError(f"{name_of(url)} {fault}") from None


@contextmanager
def reading(url: str) -> Iterator[BinaryIO]:
    system, path = locate(url)
    try:
        with naming(url), system.open(path, "rb", block_size=_READ_AHEAD) as file:
            yield file
    except FileNotFoundError:
        raise TileSegmentError(f"{url} does not exist. Check the path.") from None
    except OSError as error:
        cause = error.strerror or error
        raise TileSegmentError(f"{url} cannot be read: {cause}. Check the path and its permissions.") from None


@contextmanager
def writing(url: str, keep: bool = False) -> Iterator[BinaryIO]:
    """A seekable file, emptied unless `keep`. Object stores cannot seek, so a remote one is built locally first."""
    system, path = locate(url)
    try:
        if is_local(url):
            with open(path, "r+b" if keep and os.path.exists(path) else "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        else:
            with tempfile.TemporaryFile() as file:
                yield file
                file.seek(0)
                with system.open(path, "wb") as remote:
                    shutil.copyfileobj(file, remote, 1 << 24)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise
        cause = error.strerror or error
        raise TileSegmentError(f"{url} cannot be written: {cause}. Check the folder and its permissions.") from None


def read_at(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    data = file.read(size)
    if len(data) < size:
        raise FileFault(f"ends before byte {start + size:,}, which it needs. {COPY_AGAIN}")
    return data
