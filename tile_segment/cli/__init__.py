"""The `tile-segment` command. Heavy imports come after the arguments are parsed."""

from tile_segment.cli.entry import main

__all__ = ["main"]
