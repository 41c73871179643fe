"""The work directory: a manifest, a lock, and a folder for each stage, named by a hash of all that it depends on."""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout

from tile_segment.errors import TileSegmentError
from tile_segment.storage import files

FORMAT_VERSION = 1  # raise it whenever a stage stores something else, or would compute something else
MANIFEST = "tile-segment.json"
LOCK = "tile-segment.lock"
_OWN_FOLDER = re.compile(r"[a-z]+-[0-9a-f]{12}")


def key_of(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:12]


def read_manifest(url: str) -> dict[str, Any] | None:
    """None if `url` has no readable manifest."""
    try:
        manifest = json.loads(files.read_bytes(f"{url}/{MANIFEST}"))
        version = manifest["format"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None
    if version != FORMAT_VERSION:
        raise TileSegmentError(
            f"{url} has work in format {version}, and this version uses format {FORMAT_VERSION}. "
            "Remove it, or choose another folder with --work."
        )
    return manifest


def is_in_use(url: str) -> bool | None:
    """Whether a live run holds the directory. None in object storage, which has no locks."""
    if not files.is_local(url):
        return None
    if not files.exists(f"{url}/{LOCK}"):
        return False
    try:
        with FileLock(f"{url}/{LOCK}", timeout=0):
            return False
    except Timeout:
        return True


class WorkDir:
    """Only the process that started the run writes the manifest. Tasks get the folders' names."""

    def __init__(self, url: str) -> None:
        self.url = url
        earlier = read_manifest(url) or {}
        self.manifest: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "folders": earlier.get("folders", {}),
            "publishing": earlier.get("publishing", []),
            "finished": False,
            "stages": {},
        }
        self.discarded = False

    def record(self, **entries: Any) -> None:
        self.manifest |= entries | {"updated": time.time()}
        files.write_bytes(f"{self.url}/{MANIFEST}", json.dumps(self.manifest, indent=1).encode())

    def folder(self, stage: str, *inputs: object) -> str:
        """The folder for a stage's results from these inputs. Results from other inputs are removed."""
        name = f"{stage}-{key_of(*(each.removeprefix(self.url) if isinstance(each, str) else each for each in inputs))}"
        if (earlier := self.manifest["folders"].get(stage, name)) != name:
            self._remove_folder(earlier)
        self.record(folders=self.manifest["folders"] | {stage: name})
        url = f"{self.url}/{name}"
        files.make_folder(url)
        for leftover in files.names_in(url):
            if files.PARTIAL in leftover:
                files.remove(f"{url}/{leftover}")
        return url

    def discard(self) -> None:
        """Remove what runs have made here, and nothing else."""
        for name in self.manifest["folders"].values():
            self._remove_folder(name)
        for name in files.names_in(self.url):
            if name == MANIFEST or name.startswith(f".{MANIFEST}."):
                files.remove(f"{self.url}/{name}")
        self.discarded = True

    def _remove_folder(self, name: str) -> None:
        if _OWN_FOLDER.fullmatch(name):
            files.remove(f"{self.url}/{name}")


@contextmanager
def open_work(url: str) -> Iterator[WorkDir]:
    """Hold the directory for one run. The system drops the lock when its process dies, however it dies."""
    files.make_folder(url)
    lock = FileLock(f"{url}/{LOCK}") if files.is_local(url) else None
    try:
        if lock:
            lock.acquire(timeout=0.5)  # `status` takes the lock for an instant
    except Timeout:
        raise TileSegmentError(f"Another run is using {url}. Wait for it, or choose another with --work.") from None
    work = None
    try:
        yield (work := WorkDir(url))
    finally:
        if lock:
            lock.release()
        if work and work.discarded:
            with suppress(OSError):
                files.remove(f"{url}/{LOCK}")
                if not files.names_in(url):
                    fs, path = files.locate(url)
                    fs.rmdir(path)
