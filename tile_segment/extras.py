"""The optional parts of the install."""

from importlib.util import find_spec

from tile_segment.errors import TileSegmentError


def install_command(extra: str) -> str:
    return f"pip install 'tile-segment[{extra}]'"


def require(module: str, extra: str, subject: str) -> None:
    """`subject` is what needs the module, as the start of a sentence."""
    if not find_spec(module):
        raise TileSegmentError(f"{subject} needs an extra. Run: {install_command(extra)}")
