"""Runs stages as Dask graphs, on threads, processes or a cluster, and skips what is already there."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import dask.threaded
from dask.task_spec import DataNode, Task, TaskRef

from tile_segment.pipeline.execution import handover
from tile_segment.pipeline.execution.pools import processes
from tile_segment.pipeline.execution.progress import Tracker
from tile_segment.pipeline.execution.resources import Resources
from tile_segment.storage import files
from tile_segment.storage.work.directory import WorkDir

if TYPE_CHECKING:
    from tile_segment.pipeline.execution.cluster import Cluster

Key = tuple[str, int]


@dataclass(frozen=True)
class Stage:
    """`task(i)` writes the files `results[i]`, each atomically. It returns nothing, and may run twice."""

    name: str
    task: Callable[[int], None]
    results: Sequence[Sequence[str]]
    points: Sequence[int]  # of each task, for the progress
    begun: Callable[[int], int] = lambda task: 0  # the points that an unfinished task need not do again
    for_gpu: bool = False

    def missing(self) -> list[int]:
        folders = {os.path.dirname(url) for urls in self.results for url in urls}
        present = {f"{folder.rstrip('/')}/{name}" for folder in folders for name in files.names_in(folder)}
        return [number for number, urls in enumerate(self.results) if not present.issuperset(urls)]


class Runner:
    def __init__(self, work: WorkDir, resources: Resources, tracker: Tracker, cluster: "Cluster | None") -> None:
        self.work, self.resources, self.tracker, self.cluster = work, resources, tracker, cluster
        self._saved, self._processes = 0.0, cast(Executor | None, None)

    @contextmanager
    def on_processes(self, task_bytes: int) -> Iterator[None]:
        """For stages whose tasks hold the interpreter lock. A cluster's workers are processes already."""
        count = self.resources.tasks_at_once(task_bytes)
        with processes(count) if count > 1 and not self.cluster else nullcontext() as self._processes:
            yield
        self._processes = None

    def threads_per_task(self, tasks: int) -> int:
        """Cores that would idle go to the tasks. A cluster's workers decide for themselves what runs at once."""
        return 1 if self.cluster else max(1, self.resources.cores // max(tasks, 1))

    def reach(self, stage: str, task: int, points: int) -> None:
        self.tracker.reach(stage, task, points)
        if time.monotonic() > self._saved + 1:
            self._save()

    def run(self, *stages: Stage, task_bytes: int) -> None:
        """Task i of each stage follows task i of the one before, so that the stages overlap."""
        token, started = uuid.uuid4().hex[:8], time.monotonic()
        admit = self.cluster.admit if self.cluster else None
        graph: dict[Any, Any] = {}
        owners: dict[Key, Stage] = {}
        latest: dict[int, Key] = {}
        for stage in stages:
            missing = stage.missing()
            kept = list(stage.points)
            for number in missing:
                kept[number] = stage.begun(number)
            self.tracker.begin(stage.name, sum(stage.points), kept)
            shared = f"{stage.name}-context-{token}"  # sent to each worker once, and not with every task
            graph[shared] = DataNode(shared, stage.task)
            for number in missing:
                key = (f"{stage.name}-{token}", number)
                before = TaskRef(latest[number]) if number in latest else None
                graph[key] = Task(key, _timed, admit, TaskRef(shared), number, before)
                owners[key], latest[number] = stage, key
        busy = dict.fromkeys((stage.name for stage in stages), 1e-9)

        def finished(key: Key, seconds: float) -> None:
            if stage := owners.get(key):
                busy[stage.name] += seconds
                self.reach(stage.name, key[1], stage.points[key[1]])

        self._save()
        if owners and self.cluster:
            self.cluster.run(graph, list(owners), [key for key, stage in owners.items() if stage.for_gpu], finished)
        elif owners and self._processes:
            from dask.multiprocessing import get

            options = {"pool": self._processes, "optimize_graph": False, "chunksize": 1}
            get(graph, list(owners), callbacks=_after_each(finished), **options)
        elif owners:
            self._on_threads(graph, list(owners), finished, self.resources.tasks_at_once(task_bytes))
        for name, seconds in busy.items():  # overlapping stages share the time by how busy each was
            self.tracker.finish(name, (time.monotonic() - started) * seconds / sum(busy.values()))
        self._save()

    def _on_threads(self, graph: dict, keys: list[Key], finished: Callable[[Key, float], None], threads: int) -> None:
        pool = ThreadPoolExecutor(threads)
        try:
            dask.threaded.get(graph, keys, pool=pool, callbacks=_after_each(finished))
        except Exception:
            self.tracker.stopped = True
            pool.shutdown(cancel_futures=True)  # no task may outlive the lock on the work directory
            self.tracker.stopped = False
            raise
        except KeyboardInterrupt:
            self.tracker.stopped = True
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            handover.clear()

    def _save(self) -> None:
        self._saved = time.monotonic()
        self.work.record(stages=self.tracker.as_json())


def _after_each(finished: Callable[[Key, float], None]) -> list[tuple]:
    return [(None, None, None, lambda key, seconds, *_: finished(key, seconds), None)]


def _timed(admit: Callable[[], None] | None, task: Callable[[int], None], number: int, before: object) -> float:
    if admit:
        admit()
    started = time.monotonic()
    task(number)
    return time.monotonic() - started
