"""How far an output file is, so that an interrupted writer can continue it in place."""

import io
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import BinaryIO

import numpy as np

from tile_segment.storage import files
from tile_segment.storage.work.shards import seal, unseal


@dataclass
class Written:
    """All that a writer knows after a whole number of batches."""

    batches: int = 0
    size: int = 0  # of the file, in bytes
    extremes: np.ndarray = field(default_factory=lambda: np.array([[-(2**31), 2**31]] * 3))  # the maximum first
    returns: np.ndarray = field(default_factory=lambda: np.zeros(16, np.int64))  # points by return number
    chunks: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))  # LAZ: points and bytes of each
    held: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))  # LAZ: records short of a whole chunk


@dataclass(frozen=True)
class Journal:
    url: str
    output: str  # a local file

    def read(self) -> Written:
        """The start, if the journal is missing or damaged or the output has less than it says."""
        with suppress(FileNotFoundError, files.DamagedFileError):
            stored = np.load(io.BytesIO(unseal(files.read_bytes(self.url), self.url)))
            written = Written(**{name: value if value.ndim else int(value) for name, value in stored.items()})  # type: ignore[arg-type]
            if written.size <= os.path.getsize(self.output):
                return written
        return Written()

    @contextmanager
    def keeping(self, file: BinaryIO) -> Iterator[Callable[[Written], None]]:
        """Yields a function to call after each batch. It never waits: while the disk is busy, it skips the entry."""
        with ThreadPoolExecutor(1) as pool:
            pending: Future[None] = Future()
            pending.set_result(None)

            def note(written: Written) -> None:
                nonlocal pending
                if pending.done():
                    pending.result()
                    file.flush()
                    pending = pool.submit(self._save, file.fileno(), asdict(written))

            yield note
            pending.result()

    def _save(self, descriptor: int, written: dict) -> None:
        os.fsync(descriptor)  # the journal must not vouch for bytes that a power cut would lose
        np.savez(buffer := io.BytesIO(), **written)
        files.write_bytes(self.url, seal(buffer.getvalue()))
