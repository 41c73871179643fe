"""Processes, for stages whose tasks hold the interpreter lock.

They are loky's: those of multiprocessing and Dask would run the caller's script again.
"""

import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager

from tile_segment.errors import TileSegmentError

_IDLE_SECONDS = 60  # after which a process ends, as it must if its parent was killed


@contextmanager
def processes(count: int) -> Iterator[Executor]:
    import loky

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    # The parent ends the run on Ctrl-C.
    ignoring = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    with loky.ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, env=one_thread, **ignoring) as pool:
        try:
            yield pool
        except BrokenExecutor:
            raise TileSegmentError("A worker died, most likely out of memory. Use fewer --workers.") from None
