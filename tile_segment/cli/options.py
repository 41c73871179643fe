"""Options that several commands have."""

from typing import Annotated

from typer import Option

Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where the network runs. Default: a GPU if any.")]
