"""A dask.distributed cluster: checking its workers, and running a graph so that its GPUs do the inference."""

import asyncio
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
from distributed import Client, KilledWorker, Worker, WorkerPlugin, as_completed, get_worker

import tile_segment
from tile_segment.errors import TileSegmentError
from tile_segment.inference.devices import keep_to_one_gpu, pick_device
from tile_segment.pipeline.execution import handover
from tile_segment.pipeline.execution.allocator import reuse_freed_memory
from tile_segment.storage import files

GPU = "tile-segment-gpu"  # a worker resource


def connect(scheduler: str) -> Client:
    """`scheduler` is an address or a scheduler file."""
    is_file = scheduler.endswith(".json")
    if is_file and not files.exists(scheduler):
        raise TileSegmentError(f"The scheduler file {scheduler} does not exist. Start the scheduler first.")
    try:
        return Client(scheduler_file=scheduler) if is_file else Client(scheduler)
    except (OSError, ValueError):
        raise TileSegmentError(f"No Dask scheduler answers at {scheduler}. Check the address.") from None


class Cluster:
    def __init__(self, client: Client, device: str, shared: Sequence[str]) -> None:
        """Every worker must see the `shared` files, of which the first is the run's manifest."""
        self.client, self.device, self.shared = client, device, shared
        self.admit = partial(_admit, tile_segment.__version__, shared[:1])  # for workers that join later

    def describe(self) -> str:
        """Checks the workers that are there now, and names their devices."""
        # A lambda travels as code, so that a worker of any version can run it.
        for worker, version in self._ask(lambda: __import__("tile_segment").__version__).items():
            _check_version(worker, version, tile_segment.__version__)
        self._ask(partial(_check_sight, self.shared))
        devices = Counter(self._ask(partial(_device_name, self.device)).values())
        text = ", ".join(f"{count} on {name}" for name, count in devices.items())
        if self.device == "cuda" and devices and all(name.startswith("CPU") for name in devices):
            text += "; inference waits for one with a GPU"
        return f"Dask workers: {text or 'none yet, so the run waits for them'}"

    def run(self, graph: dict, keys: list, for_gpu: Collection, finished: Callable[[Any, float], None]) -> None:
        with self._placing(keys, for_gpu):
            futures = self.client.get(graph, keys, sync=False)
            try:
                for future, seconds in as_completed(futures, with_results=True):
                    finished(future.key, seconds)
            except KilledWorker:
                raise TileSegmentError(
                    "Several workers died on the same task, most likely out of memory. "
                    "Give each more memory or fewer threads, or lower job_points."
                ) from None
            finally:
                self.client.cancel(futures)
        if for_gpu:
            self._ask(handover.clear)

    @contextmanager
    def _placing(self, keys: list, for_gpu: Collection[Hashable]) -> Iterator[None]:
        """If there are GPUs, the tasks `for_gpu` need one, and the others prefer a worker without."""
        has_gpu = self._ask(_has_gpu) if for_gpu and self.device != "cpu" else {}
        if not (any(has_gpu.values()) or (for_gpu and self.device == "cuda")):
            yield
            return
        others = [worker for worker, has in has_gpu.items() if not has]
        needs = defaultdict(dict, {key: {GPU: 1} for key in for_gpu})
        prefers = defaultdict(list, {key: others for key in keys if key not in needs})
        loose = defaultdict(bool, {key: bool(others) for key in prefers})
        name = f"{GPU}-{uuid.uuid4().hex[:8]}"
        self.client.register_plugin(_OfferGpu(), name)
        try:
            with dask.annotate(
                resources=needs.__getitem__, workers=prefers.__getitem__, allow_other_workers=loose.__getitem__
            ):
                yield
        finally:
            self.client.unregister_worker_plugin(name)

    def _ask(self, question: Callable[[], Any]) -> dict[str, Any]:
        """Each worker's answer. One that leaves meanwhile gives none."""
        answers = self.client.run(question, on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise TileSegmentError(f"The worker {worker} cannot take part: {answer}")
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}


class _OfferGpu(WorkerPlugin):
    """Runs on each worker, also on those that join later."""

    async def setup(self, worker: Worker) -> None:
        # dask-cuda shows each worker all GPUs, with its own first.
        if any(preload.name == "dask_cuda.initialize" for preload in worker.preloads):
            keep_to_one_gpu()
        if await asyncio.to_thread(_has_gpu):
            await worker.set_resources(**{GPU: worker.state.nthreads})


def _has_gpu() -> bool:
    return pick_device("auto").kind == "cuda"


def _device_name(device: str) -> str:
    return pick_device("cpu" if device == "cpu" else "auto").description


def _check_version(worker: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise TileSegmentError(f"The worker {worker} has tile-segment {found}, and this run {wanted}. Make them equal.")


def _check_sight(shared: Sequence[str]) -> None:
    for url in shared:
        if not files.exists(url):
            raise TileSegmentError(f"it does not see {url}. Use a shared file system or object storage.")


def _admit(version: str, shared: Sequence[str]) -> None:
    reuse_freed_memory()
    worker = get_worker().address
    _check_version(worker, tile_segment.__version__, version)
    try:
        _check_sight(shared)
    except TileSegmentError as error:
        raise TileSegmentError(f"The worker {worker} cannot take part: {error}") from None
