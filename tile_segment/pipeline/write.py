"""The write stage: stream each input to its output with the labels added, then write the instance table."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from tile_segment.pipeline.labels import Labeller, dimensions
from tile_segment.pipeline.runner import Runner, Stage
from tile_segment.pipeline.tile import range_bytes
from tile_segment.storage import files, las
from tile_segment.storage.instances import instance_table, write_instance_table
from tile_segment.storage.outputs import Outputs
from tile_segment.storage.work import key_of

T = TypeVar("T")
MOST_READERS = 6  # more only wait for the one writer, and hold memory meanwhile


def write_staged(labeller: Labeller, sources: list[las.Source], outputs: Outputs, runner: Runner) -> list[str]:
    """Returns the hidden names of the complete outputs."""
    staged = outputs.stage(key_of(labeller.stitched_url))
    memory = range_bytes(labeller.scene) * (3 if labeller.tasks.settings.geometry else 1)
    readers = min(runner.threads_per_task(len(sources)), runner.resources.tasks_at_once(2 * memory), MOST_READERS)
    writer = _Writer(labeller, sources, staged, readers, None if runner.client else partial(runner.reach, "write"))
    sizes = [*(source.points for source in sources), 0]
    runner.run(Stage("write", writer.write, [[url] for url in staged], sizes), task_bytes=(readers + 1) * memory)
    return staged


def table_of(labeller: Labeller) -> pa.Table:
    jobs = labeller.tasks.jobs
    return instance_table(labeller.stitched.instances, labeller.scene, jobs.tiles.frame, jobs.scale.voxel)


def read_ahead(read: Callable[[int], T], numbers: Iterable[int], threads: int) -> Iterator[T]:
    """`read` of each number in order, with up to `threads` more under way while the caller works."""
    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for number in numbers:
            pending.append(pool.submit(read, number))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@dataclass(frozen=True)
class _Writer:
    labeller: Labeller
    sources: list[las.Source]
    targets: list[str]  # one for each source, and then the table
    readers: int
    reach: Callable[[int, int], None] | None

    def write(self, task: int) -> None:
        if task == len(self.sources):
            write_instance_table(self.targets[task], table_of(self.labeller))
            return
        added = dimensions(self.labeller.tasks.settings.geometry)
        with files.replacing(self.targets[task], durable=True) as temporary:
            las.write_labelled(self.sources[task], temporary, added, self._batches(task))

    def _batches(self, source: int) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        ranges = self.labeller.scene.ranges
        numbers = [number for number, part in enumerate(ranges) if part.source == source]
        for number, batch in zip(numbers, read_ahead(self._batch, numbers, self.readers), strict=True):
            yield batch
            if self.reach:
                self.reach(source, ranges[number].stop)

    def _batch(self, number: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        part = self.labeller.scene.ranges[number]
        return las.read_records(self.sources[part.source], part.start, part.stop), self.labeller.label(number)
