"""The work directory: a manifest, a lock, and a folder for each stage, named by a hash of all that it depends on."""

import hashlib
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import tile_segment
from tile_segment.errors import TileSegmentError
from tile_segment.storage import files
from tile_segment.storage.space import naming_a_full_disk
from tile_segment.storage.work.locks import DiskLock, Lease, lock_at

FORMAT_VERSION = 3  # of the manifest and the tile store, which later versions must go on reading
METHOD = 3  # raise it whenever a stage after tiling stores or computes something else: those stages are then redone
MANIFEST = "tile-segment.json"
LOCK = "tile-segment.lock"
_OWN_FOLDER = re.compile(r"[a-z]+-[0-9a-f]{12}")


def key_of(*inputs: object) -> str:
    return hashlib.sha256(json.dumps([tile_segment.__version__, *inputs], sort_keys=True).encode()).hexdigest()[:12]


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


def is_in_use(url: str) -> bool:
    """Whether a live run holds the directory."""
    return lock_at(f"{url}/{LOCK}").is_held()


class WorkDir:
    """Only the process that started the run writes the manifest. Tasks get the folders' names."""

    def __init__(self, url: str, lock: DiskLock | Lease, is_kept: bool) -> None:
        self.url, self.lock, self.is_kept = url, lock, is_kept
        earlier = read_manifest(url) or {}
        self.manifest: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "version": tile_segment.__version__,
            "folders": earlier.get("folders", {}),
            "publishing": earlier.get("publishing", []),
            "finished": False,
            "stages": {},
        }
        self.is_new, self.discarded = not earlier, False

    def record(self, **entries: Any) -> None:
        if self.lock.lost:
            raise TileSegmentError(f"Another run has taken over {self.url}, as this one stalled. Let it finish.")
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

    def size(self) -> int:
        """Bytes that runs have stored here."""
        return sum(files.size_of(f"{self.url}/{name}") for name in self.manifest["folders"].values())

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
def open_work(url: str, keep: bool = False) -> Iterator[WorkDir]:
    """Hold the directory for one run. `keep` says that it is to outlive the run."""
    files.make_folder(url)
    lock = lock_at(f"{url}/{LOCK}")
    if not lock.acquire():
        raise TileSegmentError(f"Another run is using {url}. Wait for it, or choose another with --work.")
    work = None
    try:
        yield (work := WorkDir(url, lock, keep))
    finally:
        lock.release()
        if work and work.discarded:
            with suppress(OSError):
                files.remove(f"{url}/{LOCK}")
                if files.is_local(url):  # in object storage it would remove an empty bucket
                    os.rmdir(url)
                elif url.startswith("memory://") and not files.names_in(url):
                    files.remove(url)


@contextmanager
def passing_work(beside: str | None) -> Iterator[WorkDir]:
    """A hidden directory for one run, beside a local file: the temporary folder is often small or held in memory."""
    parent = os.path.dirname(beside) if beside and files.is_local(beside) else tempfile.gettempdir()
    with (
        naming_a_full_disk(parent),
        tempfile.TemporaryDirectory(files.PARTIAL, ".tile-segment-", parent) as folder,
        open_work(files.absolute(folder)) as work,
    ):
        work.record()
        yield work
