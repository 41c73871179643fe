"""How many cores and how much memory a run may use, and how large its jobs may be."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from dask.system import CPU_COUNT

from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError

BASE_BYTES = 400_000_000  # the interpreter, the libraries and the compiled kernels
JOB_BYTES_PER_POINT = 700
RANGE_BYTES_PER_POINT = 100
WORK_BYTES_PER_POINT = 6  # on disk, at the least
LEAST_MEMORY = 700_000_000
_WITH_HALO = 1.5


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: int  # bytes, for the tasks
    job_points: int

    def tasks_at_once(self, task_bytes: int) -> int:
        return max(1, min(self.cores, self.memory // max(task_bytes, 1)))


def choose_resources(settings: Settings) -> Resources:
    """Memory limits how many jobs run at once. Jobs shrink only when a single one would not fit."""
    if settings.memory_limit and settings.memory_limit < LEAST_MEMORY:
        raise TileSegmentError(
            f"A memory limit of {settings.memory_limit:,} bytes is too little. Allow {LEAST_MEMORY // 10**6}MB or more."
        )
    memory = (settings.memory_limit or max(_installed_memory() * 3 // 4, LEAST_MEMORY)) - BASE_BYTES
    fitting = int(memory / (JOB_BYTES_PER_POINT * _WITH_HALO))
    return Resources(settings.workers or CPU_COUNT, memory, min(settings.job_points, fitting))


def _installed_memory() -> int:
    """The machine's memory, or the container's if that is less."""
    memory = psutil.virtual_memory().total
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            memory = min(memory, int(Path(limit).read_text()))
    return memory
