"""Whole-file operations on local paths and fsspec URLs."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem, make_path_posix
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile

from tile_segment.errors import TileSegmentError

PARTIAL = ".partial"  # in the name of every file that is still being written
_VERSION_FIELDS = ("mtime", "ETag", "etag", "LastModified", "last_modified", "updated")


class DamagedFileError(TileSegmentError):
    """A file in the work directory is missing or fails its checksum. Removing it makes its task run again."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.url = url

    def __str__(self) -> str:
        return f"{self.url} is damaged even when written afresh. Check the disk, or choose another with --work."


def locate(url: str) -> tuple[AbstractFileSystem, str]:
    """The file system of `url`, and the path within it. In a local name, `*`, `[` and `::` are taken literally."""
    if "://" not in url:
        return LocalFileSystem(), make_path_posix(os.path.abspath(os.path.expanduser(url)))
    try:
        return url_to_fs(url, use_listings_cache=False)  # a cached listing would hide what other workers write
    except (ImportError, ValueError) as error:
        raise TileSegmentError(f"{url} cannot be reached: {error}. Check the address or install its driver.") from None


@contextmanager
def naming_remote_faults() -> Iterator[None]:
    """The clients of object stores raise their own exceptions, as for missing credentials or no connection."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("botocore", "aiobotocore", "aiohttp", "gcsfs", "azure"):
            raise
        raise TileSegmentError(
            f"Object storage cannot be reached: {error}. Once that is mended, the same command continues."
        ) from None


def is_local(url: str) -> bool:
    return isinstance(locate(url)[0], LocalFileSystem)


def absolute(url: str | os.PathLike[str]) -> str:
    """A name for `url` that does not depend on the current folder."""
    fs, path = locate(os.fspath(url))
    return path if isinstance(fs, LocalFileSystem) else os.fspath(url).rstrip("/")


def exists(url: str) -> bool:
    fs, path = locate(url)
    return fs.exists(path)


def is_folder(url: str) -> bool:
    fs, path = locate(url)
    return fs.isdir(path)


def names_in(folder: str) -> set[str]:
    """The names in a folder; none if it is missing."""
    fs, path = locate(folder)
    return {name.rstrip("/").rpartition("/")[2] for name in fs.ls(path, detail=False)} if fs.isdir(path) else set()


def make_folder(url: str) -> None:
    fs, path = locate(url)
    try:
        fs.makedirs(path, exist_ok=True)
    except OSError as error:
        raise TileSegmentError(
            f"Cannot make the folder {url}: {error.strerror or error}. Choose another place."
        ) from None


def remove(url: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    fs, path = locate(url)
    if fs.isdir(path):
        fs.rm(path, recursive=True)
    elif fs.exists(path):
        fs.rm_file(path)


def rename(url: str, target: str) -> None:
    """Within one file system, or from a local file to any."""
    (fs, path), (target_fs, target_path) = locate(url), locate(target)
    if is_local(url) and not is_local(target):
        target_fs.put_file(path, target_path)
        fs.rm_file(path)
    else:
        (os.replace if is_local(url) else fs.mv)(path, target_path)


def copy(url: str, target: str) -> None:
    with replacing(target, durable=True) as temporary, open_file(url) as old, open_file(temporary, "wb") as new:
        shutil.copyfileobj(old, new, 1 << 24)


def size_of(url: str) -> int:
    """Bytes in a file or a whole folder; 0 if it is missing."""
    fs, path = locate(url)
    return fs.du(path) if fs.exists(path) else 0


def version_of(url: str) -> str:
    """Text that changes when the file does."""
    fs, path = locate(url)
    info = fs.info(path)
    return f"{info['size']}-{next((info[field] for field in _VERSION_FIELDS if field in info), '')}"


def open_file(url: str, mode: str = "rb") -> IO[bytes]:
    """Reading fetches only the bytes that are asked for."""
    fs, path = locate(url)
    if isinstance(fs, MemoryFileSystem) and mode == "rb":  # its own handles share one position among all threads
        return AbstractBufferedFile(fs, path, cache_type="none")
    return open(path, mode) if isinstance(fs, LocalFileSystem) else fs.open(path, mode, cache_type="none")


def read_bytes(url: str) -> bytes:
    fs, path = locate(url)
    return fs.cat_file(path)


def write_bytes(url: str, data: bytes) -> None:
    """Write a file so that a reader sees all of it or none."""
    if not is_local(url):  # an object store shows an object only once it is whole
        fs, path = locate(url)
        fs.pipe_file(path, data)
        return
    with replacing(url) as temporary, open_file(temporary, "wb") as file:
        file.write(data)


@contextmanager
def replacing(url: str, durable: bool = False) -> Iterator[str]:
    """Yield a unique hidden name with the extension of `url`, which becomes `url` if the block succeeds."""
    folder, slash, name = url.rpartition("/")
    temporary = f"{folder}{slash}.{name.lstrip('.')}.{uuid.uuid4().hex[:8]}{PARTIAL}{os.path.splitext(name)[1]}"
    try:
        yield temporary
        if durable and is_local(url):
            with open_file(temporary, "r+b") as file:
                os.fsync(file.fileno())
        rename(temporary, url)
    except BaseException:
        remove(temporary)
        raise
