"""The one exception that callers need to catch."""


class TileSegmentError(Exception):
    """A fault that the user can mend. The message is one line: the file, the cause and the way out."""
