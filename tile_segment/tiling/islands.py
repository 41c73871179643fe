"""Islands: the parts of a scene that lie far from each other. Each is planned and labelled as if it were alone."""

import numpy as np

from tile_segment.tiling.job import EVERYWHERE

MOST_SAMPLES = 200_000  # of a sample, which is in random order
ISLAND_SAMPLES = 32  # on each side of a gap, unless the gap is most of the scene
NARROWEST = 1 / 64  # of the scene's width. It bounds how many islands there can be in a row
SPACINGS = 16  # a gap is at least this wide, in the spacing that the points would have on a square


def find_islands(sample: np.ndarray, rate: float, box: np.ndarray = EVERYWHERE) -> list[np.ndarray]:
    """Boxes that fill `box`. They part where a gap right across the scene is wider than what lies on one side of it."""
    if len(sample) > MOST_SAMPLES:
        sample, rate = sample[:MOST_SAMPLES], rate * MOST_SAMPLES / len(sample)
    if len(sample) < 2:
        return [box]
    columns = np.sort(sample.T, axis=1)
    gaps, width = np.diff(columns, axis=1), (columns[:, -1] - columns[:, 0]).max()
    least = width * np.clip(SPACINGS * (rate / len(sample)) ** 0.5, NARROWEST, 0.9)
    for axis, row in sorted(zip(*np.nonzero(gaps > least), strict=True), key=lambda at: -gaps[at]):
        cut = columns[axis, row] + gaps[axis, row] / 2
        sides = sample[sample[:, axis] < cut], sample[sample[:, axis] >= cut]
        is_sure = min(map(len, sides)) >= ISLAND_SAMPLES or gaps[axis, row] > width / 2
        if is_sure and gaps[axis, row] > min(np.ptp(side, axis=0).max() for side in sides):
            lower, upper = box.copy(), box.copy()
            lower[1, axis] = upper[0, axis] = cut
            return find_islands(sides[0], rate, lower) + find_islands(sides[1], rate, upper)
    return [box]
