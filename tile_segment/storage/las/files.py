"""Opening local and remote files, and naming them in errors."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from tile_segment.errors import TileSegmentError

COPY_AGAIN = "Copy or export it again."


class FileFault(Exception):
    """What is wrong with the open file, worded to follow its name."""


def damaged(cause: str) -> FileFault:
    return FileFault(f"is damaged: {cause}. {COPY_AGAIN}")


def absolute(url: str) -> str:
    return url if "://" in url else os.path.abspath(os.path.expanduser(url))


def name_of(url: str) -> str:
    return os.path.basename((url.partition("?")[0] if url.startswith(("http://", "https://")) else url).rstrip("/"))


def locate(url: str) -> tuple[Any, str]:
    """The fsspec file system and path. Unlike `fsspec.open`, this takes `*`, `[` and `::` in local names literally."""
    if "://" not in url:
        return LocalFileSystem(), absolute(url)
    try:
        return fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise TileSegmentError(f"{url} cannot be reached: {error}. Check the address or install its driver.") from None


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
        with naming(url), system.open(path, "rb") as file:
            yield file
    except FileNotFoundError:
        raise TileSegmentError(f"{url} does not exist. Check the path.") from None
    except OSError as error:
        cause = error.strerror or error
        raise TileSegmentError(f"{url} cannot be read: {cause}. Check the path and its permissions.") from None


@contextmanager
def writing(url: str) -> Iterator[BinaryIO]:
    """A seekable file. Object stores cannot seek, so a remote file is built locally and then uploaded."""
    system, path = locate(url)
    try:
        if isinstance(system, LocalFileSystem):
            with system.open(path, "wb") as file:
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
        cause = error.strerror or error
        raise TileSegmentError(f"{url} cannot be written: {cause}. Check the folder and its free space.") from None


def read_at(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    data = file.read(size)
    if len(data) < size:
        raise FileFault(f"ends before byte {start + size:,}, which it needs. {COPY_AGAIN}")
    return data
