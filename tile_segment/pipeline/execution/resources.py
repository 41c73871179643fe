"""How many cores and how much memory a run may use."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from dask.system import CPU_COUNT

from tile_segment.configs.settings import Settings
from tile_segment.errors import TileSegmentError

BASE_BYTES = 400_000_000  # the interpreter, the libraries and the compiled kernels
JOB_BYTES_PER_POINT = 1000
DISTRICT_BYTES_PER_POINT = 40
RANGE_BYTES_PER_POINT = 100
SORT_BYTES_PER_POINT = 120
COLLECT_BYTES_PER_POINT = 70
WORK_BYTES_PER_POINT = 6  # on disk, at the least
_WITH_HALO = 1.5


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: int  # bytes, for the tasks

    def tasks_at_once(self, task_bytes: int) -> int:
        return max(1, min(self.cores, self.memory // max(task_bytes, 1)))


def choose_resources(settings: Settings) -> Resources:
    """Memory limits how many jobs run at once. It never changes the jobs, so it has no say in the labels."""
    least = BASE_BYTES + int(settings.job_points * JOB_BYTES_PER_POINT * _WITH_HALO)
    if settings.memory_limit and settings.memory_limit < least:
        raise TileSegmentError(
            f"A memory limit of {settings.memory_limit:,} bytes is too little for one job. "
            f"Allow {-(-least // 10**6)}MB or more, or lower job_points."
        )
    memory = (settings.memory_limit or _installed_memory() * 3 // 4) - BASE_BYTES
    return Resources(settings.workers or CPU_COUNT, memory)


def _installed_memory() -> int:
    """The machine's memory, or the container's if that is less."""
    memory = psutil.virtual_memory().total
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            memory = min(memory, int(Path(limit).read_text()))
    return memory
