"""Options that several commands have."""

from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

from typer import Option

Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
DeviceOption = Annotated[
    str | None, Option(metavar="auto|cpu|cuda", help="Where the network runs. Default: a GPU if any.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or its .json file.")]


def connected(scheduler: str | None) -> AbstractContextManager[Any]:
    """Gives a client, or None without a scheduler."""
    if not scheduler:
        return nullcontext()
    from tile_segment.pipeline.execution.cluster import connect

    return connect(scheduler)
