"""What a task leaves in its process's memory for the task that follows it.

That one may run elsewhere, or in a later run, so it must be able to make the same from the work directory.
"""

import threading
from typing import Any

KEPT = 2  # for each thread. A Dask worker may have its next task in hand before the follower of the last arrives

_lock = threading.Lock()
_left: dict[str, tuple[int, Any]] = {}  # oldest first, with the thread that left it


def leave(name: str, value: Any) -> None:
    thread = threading.get_ident()
    with _lock:
        _left[name] = thread, value
        for old in [key for key, (owner, _) in _left.items() if owner == thread][:-KEPT]:
            del _left[old]


def take(name: str) -> Any:
    """None if it is not here."""
    with _lock:
        return _left.pop(name, (0, None))[1]


def clear() -> None:
    with _lock:
        _left.clear()
