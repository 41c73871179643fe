"""Whether the disks have room for a run."""

import errno
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tile_segment.errors import TileSegmentError
from tile_segment.storage import files

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_room(needs: Mapping[str, int]) -> None:
    """`needs` has the bytes that each folder is still to take. Folders on one disk share its room."""
    disks = defaultdict(list)
    for folder in filter(files.is_local, needs):
        disks[os.stat(folder).st_dev].append(folder)
    for folders in disks.values():
        need, free = sum(needs[folder] for folder in folders), shutil.disk_usage(folders[0]).free
        if need > free:
            raise TileSegmentError(
                f"The run needs at least {need / 1e6:,.1f} MB more in {' and '.join(folders)}, where {free / 1e6:,.1f} "
                "MB are free. Free some space, or choose another disk with -o or --work."
            )


@contextmanager
def naming_a_full_disk(*folders: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise TileSegmentError(
            f"Cannot write more to {' or '.join(dict.fromkeys(folders))}: {os.strerror(error.errno)}. "
            "Make room there, and the same command continues."
        ) from None
