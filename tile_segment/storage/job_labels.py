import numpy as np

from tile_segment.storage.labels import StoredLabels
from tile_segment.storage.shards import read_shard


def read_all_labels(url: str, range_count: int, geometry: bool) -> tuple[np.ndarray, StoredLabels]:
    """What `write_labels` was given, without the geometry."""
    chunks = {
        n: rows.reshape(4 if geometry else 2, -1) for n, rows in read_shard(url, range_count, np.arange(range_count))
    }
    ranges = np.repeat(np.array([*chunks], np.int32), [rows.shape[1] for rows in chunks.values()])
    parts = ([np.cumsum(rows[0]), rows[1]] for rows in chunks.values())
    places, piece = np.hstack([np.zeros((2, 0), np.int32), *parts]).astype(np.int32)
    return ranges, StoredLabels(places, piece, None, None)
