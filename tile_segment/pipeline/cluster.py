"""Connecting to a dask.distributed cluster, and checking it before the work starts."""

from collections import Counter
from typing import TYPE_CHECKING

from tile_segment.errors import TileSegmentError
from tile_segment.storage import files

if TYPE_CHECKING:
    from distributed import Client


def connect(scheduler: str) -> "Client":
    """`scheduler` is an address or a scheduler file."""
    from distributed import Client

    is_file = scheduler.endswith(".json")
    if is_file and not files.exists(scheduler):
        raise TileSegmentError(f"The scheduler file {scheduler} does not exist. Start the scheduler first.")
    try:
        return Client(scheduler_file=scheduler) if is_file else Client(scheduler)
    except (OSError, ValueError):
        raise TileSegmentError(f"No Dask scheduler answers at {scheduler}. Check the address.") from None


def describe_workers(client: "Client", device: str, shared: list[str]) -> str:
    """The devices of the workers that are there now, each of which must see the `shared` files."""
    answers = client.run(_inspect, device, shared, on_error="return")
    for worker, answer in answers.items():
        if isinstance(answer, BaseException):
            raise TileSegmentError(f"The worker {worker} cannot take part: {answer}")
    kinds = [f"{count} on {name}" for name, count in Counter(answers.values()).items()]
    return f"Dask workers: {', '.join(kinds) or 'none yet, so the run waits for them'}"


def _inspect(device: str, shared: list[str]) -> str:
    from tile_segment.inference.devices import pick_device

    for url in shared:
        if not files.exists(url):
            raise TileSegmentError(f"it does not see {url}. Use a shared file system or object storage.")
    return pick_device(device).description
