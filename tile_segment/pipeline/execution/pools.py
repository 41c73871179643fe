"""Runs the tasks of one object on threads or on processes.

Half of the work on a small instance holds the interpreter lock, so a large scene needs processes. They are loky's:
those of multiprocessing and Dask would run the caller's script again.
"""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from tile_segment.errors import TileSegmentError

Mapper = Callable[[Callable[..., Any], Iterable], Iterator]  # gives task(context, item) for each item, in order
_IDLE_SECONDS = 60  # after which a process ends, as it must if its parent was killed
_context: Any = None  # in a worker process


@contextmanager
def on_threads(context: object, count: int) -> Iterator[Mapper]:
    pool = ThreadPoolExecutor(count)
    try:
        yield lambda task, items: pool.map(partial(task, context), items)
    finally:
        pool.shutdown(cancel_futures=True)  # no task may outlive the files that it reads


@contextmanager
def on_processes(context: object, count: int) -> Iterator[Mapper]:
    import loky

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    pool = loky.ProcessPoolExecutor(
        count, timeout=_IDLE_SECONDS, initializer=_begin, initargs=(context,), env=one_thread
    )
    pending: deque[Future] = deque()

    def run(task: Callable[..., Any], items: Iterable) -> Iterator:
        pending.extend(pool.submit(_call, task, item) for item in items)
        while pending:
            yield pending.popleft().result()

    try:
        yield run
    except BrokenExecutor:
        raise TileSegmentError("A worker died, most likely out of memory. Use fewer --workers.") from None
    finally:
        for future in pending:
            future.cancel()
        pool.shutdown()


def _begin(context: object) -> None:
    global _context
    _context = context
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the run


def _call(task: Callable[..., Any], item: object) -> Any:
    return task(_context, item)
