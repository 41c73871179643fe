"""One local frame for all files of a scene, anchored at the least corner of its points.

A position is `(integer * ratio + shift) * gain`. The bracket counts steps of the finest file from the corner,
and is exact. So a point gets the same position, bit for bit, whichever file holds it and wherever the scene lies.
"""

from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel

FARTHEST = 1e9  # metres: the widest scene. A larger coordinate in an array is a scanner's mark for "no return"
# Of points that say where they are stored: the file's X, Y and Z, the range, and the place in its shard.
TRACED_ROWS = 5


@dataclass(frozen=True)
class Frame:
    ratio: np.ndarray  # (sources, 3)
    shift: np.ndarray  # (sources, 3)
    gain: np.ndarray  # (3,)
    step: np.ndarray  # (3,) the finest scale, in the files' units
    corner: np.ndarray  # (3,) in the files' coordinates

    def place(self, source: int | np.ndarray, integers: np.ndarray) -> np.ndarray:
        """Positions in this frame of a source's stored integers."""
        xyz = integers * self.ratio[source]  # the rest is in place, as a range has millions of points
        return np.multiply(np.add(xyz, self.shift[source], out=xyz), self.gain, out=xyz)

    def place_steps(self, steps: np.ndarray) -> np.ndarray:
        return steps * self.gain

    def in_file_coordinates(self, xyz: np.ndarray) -> np.ndarray:
        return xyz / self.gain * self.step + self.corner

    def select(
        self, source: np.ndarray, chunk: np.ndarray, box: np.ndarray, xyz: np.ndarray, traced: np.ndarray, count: int
    ) -> int:
        """Append a traced chunk's points within a half-open box to the `count` in `xyz` and `traced`.

        The chunk's ranges must rise, and `source` has each range's. Returns the new count.
        """
        return _select(chunk, source, self.ratio, self.shift, self.gain, box, xyz, traced, count)

    def box_in_steps(self, source: np.ndarray, chunk: np.ndarray) -> np.ndarray:
        """(2, 3): the least and greatest steps in a traced chunk."""
        steps = _steps(chunk, source, self.ratio, self.shift)
        return np.array([steps.min(axis=1), steps.max(axis=1)])


def anchor_frame(scales: np.ndarray, offsets: np.ndarray, corner: np.ndarray, metres_per_unit: np.ndarray) -> Frame:
    """The frame in metres. `scales` and `offsets` have a row per source; `corner` is in the files' coordinates."""
    step = np.abs(scales).min(axis=0)
    # Rounding removes the float errors of map coordinates, and still keeps files on different grids in register.
    shift = np.round((offsets - corner) / step * 64) / 64
    return Frame(np.round(scales / step, 9), shift, step * metres_per_unit, step, corner)


@kernel
def _select(
    chunk: np.ndarray,
    source: np.ndarray,
    ratio: np.ndarray,
    shift: np.ndarray,
    gain: np.ndarray,
    box: np.ndarray,
    xyz: np.ndarray,
    traced: np.ndarray,
    count: int,
) -> int:
    # Positions first and the choice after: loops that vectorise beat one that cannot.
    size = chunk.shape[1]
    position, inside = _steps(chunk, source, ratio, shift), np.ones(size, np.bool_)
    for axis in range(3):
        a, low, high = gain[axis], box[0, axis], box[1, axis]
        for i in range(size):
            value = position[axis, i] * a
            position[axis, i] = value
            inside[i] &= (value >= low) & (value < high)
    for i in range(size):
        if inside[i]:
            at = np.uint64(count)
            xyz[at, 0], xyz[at, 1], xyz[at, 2] = position[0, i], position[1, i], position[2, i]
            for row in range(TRACED_ROWS):
                traced[row, at] = chunk[row, i]
            count += 1
    return count


@kernel
def _steps(chunk: np.ndarray, source: np.ndarray, ratio: np.ndarray, shift: np.ndarray) -> np.ndarray:
    steps, start = np.empty((3, chunk.shape[1])), 0
    while start < chunk.shape[1]:
        stop = chunk.shape[1] if chunk[3, start] == chunk[3, -1] else start
        while stop < chunk.shape[1] and chunk[3, stop] == chunk[3, start]:
            stop += 1
        for axis in range(3):
            a, b = ratio[source[chunk[3, start]], axis], shift[source[chunk[3, start]], axis]
            for i in range(np.uint64(start), np.uint64(stop)):
                steps[axis, i] = chunk[axis, i] * a + b
        start = stop
    return steps
