"""Putting colours into point records, in a point format that has room for them."""

import numpy as np

from tile_segment.storage.scans.las.header import RECORD_SIZES
from tile_segment.storage.scans.las.reader import byte_columns

RGB = "rgb"  # among a batch's values: (n, 3) uint8
_WITH_RGB = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}  # format 10 also brings a near-infrared field, which stays 0
_RGB_START = {2: 20, 3: 28, 5: 28, 7: 30, 8: 30, 10: 30}


def format_with_rgb(point_format: int) -> int:
    return _WITH_RGB.get(point_format, point_format)


def paint(records: np.ndarray, point_format: int, rgb: np.ndarray) -> np.ndarray:
    """The records in `format_with_rgb`, with these colours and all else as it was."""
    new_format = format_with_rgb(point_format)
    at, growth = _RGB_START[new_format], RECORD_SIZES[new_format] - RECORD_SIZES[point_format]
    painted = np.zeros((len(records), records.shape[1] + growth), np.uint8)
    byte_columns(painted, 0, at)[:] = byte_columns(records, 0, at)
    painted[:, at + growth :] = records[:, at:]
    painted[:, at : at + 6] = rgb.repeat(2, axis=1)  # a byte twice is its value in 16 bits
    return painted
