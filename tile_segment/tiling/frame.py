"""One local frame for all files of a scene, anchored at the least corner of its points.

A position is `(integer * ratio + shift) * gain + bias`. The bracket counts steps of the finest file from the corner,
and is exact. So a point gets the same position, bit for bit, whichever file holds it and wherever the scene lies.
"""

from dataclasses import dataclass, replace

import numpy as np

from tile_segment.kernels import kernel

FARTHEST = 1e9  # metres: the widest scene. A larger coordinate in an array is a scanner's mark for "no return"
# Where the corner lies in its voxel. Irrational, so that points on a regular grid miss the voxels' borders.
CORNER_IN_VOXEL = np.sqrt([2.0, 3.0, 5.0]) % 1 * 0.5 + 0.25


@dataclass(frozen=True)
class Frame:
    ratio: np.ndarray  # (sources, 3)
    shift: np.ndarray  # (sources, 3)
    gain: np.ndarray  # (3,)
    bias: np.ndarray  # (3,)
    step: np.ndarray  # (3,) the finest scale, in the files' units
    corner: np.ndarray  # (3,) in the files' coordinates

    def in_voxels(self, voxel: float) -> "Frame":
        """The scene's lattice, from its frame in metres."""
        return replace(self, gain=self.gain / voxel, bias=CORNER_IN_VOXEL)

    def place(self, source: int | np.ndarray, integers: np.ndarray) -> np.ndarray:
        """Positions in this frame of a source's stored integers."""
        return (integers * self.ratio[source] + self.shift[source]) * self.gain + self.bias

    def in_file_coordinates(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - self.bias) / self.gain * self.step + self.corner

    def select(
        self, source: int, chunk: np.ndarray, slot: int, box: np.ndarray, xyz: np.ndarray, places: np.ndarray
    ) -> int:
        """Fill `xyz` and `places` with the points of a stored chunk that lie in a half-open box, and count them."""
        return _select(chunk, slot, self.ratio[source], self.shift[source], self.gain, self.bias, box, xyz, places)


def anchor_frame(scales: np.ndarray, offsets: np.ndarray, corner: np.ndarray, metres_per_unit: np.ndarray) -> Frame:
    """The frame in metres. `scales` and `offsets` have a row per source; `corner` is in the files' coordinates."""
    step = np.abs(scales).min(axis=0)
    # Rounding removes the float errors of map coordinates, and still keeps files on different grids in register.
    shift = np.round((offsets - corner) / step * 64) / 64
    return Frame(np.round(scales / step, 9), shift, step * metres_per_unit, np.zeros(3), step, corner)


@kernel
def _select(
    chunk: np.ndarray,
    slot: int,
    ratio: np.ndarray,
    shift: np.ndarray,
    gain: np.ndarray,
    bias: np.ndarray,
    box: np.ndarray,
    xyz: np.ndarray,
    places: np.ndarray,
) -> int:
    # Positions first and the choice after: two loops that vectorise beat one that cannot.
    size = chunk.shape[1]
    position, inside = np.empty((3, size)), chunk[3] >= 0
    for axis in range(3):
        a, b, c, d, low, high = ratio[axis], shift[axis], gain[axis], bias[axis], box[0, axis], box[1, axis]
        for i in range(size):
            value = (chunk[axis, i] * a + b) * c + d
            position[axis, i] = value
            inside[i] &= (value >= low) & (value < high)
    count = 0
    for i in range(size):
        if inside[i]:
            xyz[count, 0], xyz[count, 1], xyz[count, 2] = position[0, i], position[1, i], position[2, i]
            places[count] = slot * size + i
            count += 1
    return count
