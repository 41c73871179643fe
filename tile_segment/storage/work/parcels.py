"""Python objects that the tasks of one run hand to each other, in a folder that does not outlive the run."""

import pickle
from typing import Any

from tile_segment.storage.files import read_bytes, write_bytes
from tile_segment.storage.work.shards import seal, unseal


def pack(url: str, value: object) -> None:
    write_bytes(url, seal(pickle.dumps(value)))


def unpack(url: str) -> Any:
    return pickle.loads(unseal(read_bytes(url), url))
