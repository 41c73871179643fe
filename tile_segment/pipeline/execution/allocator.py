"""Settings that let a process use freed memory again. Fresh pages cost more than much of the work done on them."""

import ctypes
import os
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h
LARGEST_KEPT = 32 << 20  # bytes of one array; glibc allows no more
CORES_PER_ARENA = 2  # fewer arenas would make threads wait for each other


def share_freed_memory() -> None:
    """For a process of our own, before it imports pyarrow or starts a thread: each stage reuses the last one's."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    arenas = max((os.cpu_count() or 1) // CORES_PER_ARENA, 1)
    _tune({_M_ARENA_MAX: arenas, _M_MMAP_THRESHOLD: LARGEST_KEPT, _M_TRIM_THRESHOLD: 8 * LARGEST_KEPT})


@cache
def reuse_freed_memory() -> None:
    """For a Dask worker. Its nanny has glibc take fresh pages for every array, which doubles the time of some tasks.

    These are the thresholds that glibc reaches by itself in any other process.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ:
        _tune({_M_MMAP_THRESHOLD: LARGEST_KEPT, _M_TRIM_THRESHOLD: 2 * LARGEST_KEPT})


def _tune(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in settings.items():
            ctypes.CDLL(None).mallopt(parameter, value)
