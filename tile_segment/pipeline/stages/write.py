"""The write stage: stream each input to its output with the labels added."""

import os
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TypeVar

import numpy as np
import pyarrow as pa

from tile_segment.configs.settings import Settings
from tile_segment.pipeline.execution.runner import Runner, Stage
from tile_segment.pipeline.stages.labels import dimensions
from tile_segment.pipeline.stages.sampling import Sampler
from tile_segment.pipeline.stages.tile import range_bytes
from tile_segment.report.palette import instance_colours
from tile_segment.storage import files
from tile_segment.storage.exports.instances import write_table
from tile_segment.storage.exports.outputs import Outputs, is_mesh, unfinished
from tile_segment.storage.scans import las
from tile_segment.storage.scans.scene import Scene

T = TypeVar("T")
MOST_READERS = 6  # more only wait for the one writer, and hold memory meanwhile


def write_staged(
    sampler: Sampler,
    sources: list[las.Source],
    object_table: pa.Table | None,
    outputs: Outputs,
    targets: list[str],
    settings: Settings,
    runner: Runner,
) -> None:
    """`targets` are the hidden names of all outputs but the table of instances and the report."""
    scene = sampler.labeller.scene
    memory = range_bytes(scene) * (3 if settings.geometry else 1)
    readers = min(runner.threads_per_task(len(sources)), runner.resources.tasks_at_once(2 * memory), MOST_READERS)
    reach = None if runner.cluster else partial(runner.reach, "write")
    writer = _Writer(
        scene, settings, sampler.label, sources, object_table, outputs, targets, sampler.folder, readers, reach
    )
    sizes = [source.points for source in sources] + [0] * (len(targets) - len(sources))
    stage = Stage("write", writer.write, [[url] for url in targets], sizes, writer.begun)
    runner.run(stage, task_bytes=(readers + 1) * memory)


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
    scene: Scene
    settings: Settings
    label: Callable[[int], dict[str, np.ndarray]]  # a range
    sources: list[las.Source]
    object_table: pa.Table | None
    outputs: Outputs
    targets: list[str]  # the hidden names of the outputs
    folder: str  # in the work directory
    readers: int
    reach: Callable[[int, int], None] | None

    def write(self, task: int) -> None:
        output, target = self.outputs.all[task], self.targets[task]
        if output == self.outputs.object_table:
            write_table(target, self.object_table)
        elif output in self.outputs.waveforms:
            files.copy(self.outputs.waveforms[output], target)
        elif is_mesh(output):
            self._write_mesh(task)
        else:
            self._write_scan(task)

    def _write_mesh(self, task: int) -> None:
        from tile_segment.storage.scans.foreign.meshes import read_mesh, write_mesh
        from tile_segment.tiling.faces import speaking_samples

        mesh, parts = read_mesh(self.outputs.inputs[task]), [*map(self.label, self._ranges_of(task))]
        # A last 0 serves the faces that no sample speaks for.
        kinds = dimensions(self.settings)
        labels = {name: np.hstack([*(part[name] for part in parts), kind.type(0)]) for name, kind in kinds.items()}
        speaker = speaking_samples(mesh.vertices, mesh.faces, labels["instance"][:-1])
        of_face = {name: values[speaker] for name, values in labels.items()}
        if self.settings.colour:
            of_face |= zip(("red", "green", "blue"), instance_colours(of_face["instance"]).T, strict=True)
        write_mesh(self.targets[task], mesh, of_face)

    def _write_scan(self, task: int) -> None:
        settings, journal = self.settings, self._journal(task)
        added, batches = dimensions(settings), partial(self._batches, task)
        target = journal.output if journal else self.targets[task]
        las.write_labelled(self.sources[task], target, added, batches, journal, settings.colour)
        if journal:
            with suppress(FileNotFoundError):  # the same task on a worker that was given up for dead came first
                files.rename(target, self.targets[task])

    def begun(self, task: int) -> int:
        journal = self._journal(task) if task < len(self.sources) else None
        done = self._ranges_of(task)[: journal.read().batches] if journal else []
        return sum(len(self.scene.ranges[number]) for number in done)

    def _journal(self, task: int) -> las.Journal | None:
        """Only a file on a disk can be continued, so a remote output grows in the work directory if that is on one."""
        for url in (self.targets[task], f"{self.folder}/{os.path.basename(self.targets[task])}"):
            if files.is_local(url):
                return las.Journal(f"{self.folder}/file-{task:05}.journal", unfinished(url))
        return None

    def _ranges_of(self, source: int) -> range:
        ranges, key = self.scene.ranges, attrgetter("source")
        return range(bisect_left(ranges, source, key=key), bisect_right(ranges, source, key=key))

    def _batches(self, source: int, skip: int) -> Iterator[las.Batch]:
        ranges, numbers = self.scene.ranges, self._ranges_of(source)[skip:]
        for number, batch in zip(numbers, read_ahead(self._batch, numbers, self.readers), strict=True):
            yield batch
            if self.reach:
                self.reach(source, ranges[number].stop)

    def _batch(self, number: int) -> las.Batch:
        scene, part = self.scene, self.scene.ranges[number]
        records, values = las.read_records(self.sources[part.source], part.start, part.stop), self.label(number)
        if self.settings.colour:
            values[las.RGB] = instance_colours(values["instance"])
        if not scene.bounds:
            return records, values
        inside = scene.in_bounds(part, las.coordinates(records))
        return records[inside], {name: column[inside] for name, column in values.items()}
