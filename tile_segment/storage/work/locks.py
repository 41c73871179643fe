"""One run at a time in a work directory: the system's lock on a disk, and a lease in object storage."""

import json
import threading
import time
import uuid
from contextlib import suppress

from filelock import FileLock, Timeout

from tile_segment.storage import files

LEASE_SECONDS = 30.0
_RENEWALS = 10  # within one lease


class DiskLock:
    """The system drops it when its process dies, however it dies."""

    lost = False

    def __init__(self, url: str) -> None:
        self.url, self._lock = url, FileLock(url)

    def acquire(self, timeout: float = 0.5) -> bool:
        """It waits a moment, because `is_held` takes the lock for an instant."""
        try:
            self._lock.acquire(timeout=timeout)
        except Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()

    def is_held(self) -> bool:
        if files.exists(self.url) and not self.acquire(timeout=0):
            return True
        self.release()
        return False


class Lease:
    """An object that its holder keeps renewing. One that is no longer renewed may be taken over.

    A holder that was only stalled then finds another owner's name in it, and sets `lost`.
    """

    def __init__(self, url: str) -> None:
        self.url, self.owner, self.lost = url, uuid.uuid4().hex, False
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self) -> bool:
        if seen := self._read():
            deadline = min(seen["renewed"], time.time()) + LEASE_SECONDS
            while time.time() < deadline and self._read() == seen:
                time.sleep(LEASE_SECONDS / _RENEWALS / 3)
            if self._read() not in (seen, {}):
                return False
            files.remove(self.url)
        try:
            self._write("create")
        except OSError:  # stores differ in how they say that it exists
            if not (found := self._read()):
                raise
            if found["owner"] != self.owner:  # a request that was sent twice meets its own object
                return False
        self._renewer.start()
        return True

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(OSError):
            if self._read().get("owner") == self.owner:
                files.remove(self.url)

    def is_held(self) -> bool:
        return time.time() < self._read().get("renewed", 0) + LEASE_SECONDS

    def _renew(self) -> None:
        while not self.lost and not self._released.wait(LEASE_SECONDS / _RENEWALS):
            with suppress(OSError):  # the next renewal may get through
                self.lost = self._read().get("owner") != self.owner
                if not self.lost:
                    self._write("overwrite")

    def _read(self) -> dict:
        try:
            return json.loads(files.read_bytes(self.url))
        except FileNotFoundError:
            return {}

    def _write(self, mode: str) -> None:
        fs, path = files.locate(self.url)
        fs.pipe_file(path, json.dumps({"owner": self.owner, "renewed": time.time()}).encode(), mode=mode)


def lock_at(url: str) -> DiskLock | Lease:
    return DiskLock(url) if files.is_local(url) else Lease(url)
