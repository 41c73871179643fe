"""A sample of the scene that depends on the points' positions alone, and not on their order or their files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel

SAMPLE_POINTS = 300_000  # a scene up to this size is its own sample
SAMPLES_PER_JOB = 1000  # which knows a job's size to about 3%
PATCHES = 64
PATCH_POINTS = 3000
_FEWEST_NEIGHBOURS = 6  # fewer say too little about the density


@dataclass(frozen=True)
class Sample:
    """Each position hashes to a draw in [0, 1). A sample at some rate holds the points whose draws are below it."""

    xyz: np.ndarray  # (n, 3) float64 metres

    @classmethod
    def join(cls, parts: Sequence["Sample"]) -> "Sample":
        """The parts as one sample, in the order of the draws."""
        xyz = np.vstack([np.empty((0, 3)), *(part.xyz for part in parts)])
        return cls(xyz.take(np.argsort(_draws(xyz)), axis=0))


def sampling_rate(points: int, job_points: int) -> float:
    return min(1.0, max(SAMPLE_POINTS / max(points, 1), SAMPLES_PER_JOB / job_points))


def take_sample(xyz: np.ndarray, rate: float) -> Sample:
    return Sample(xyz[np.flatnonzero(_draws(xyz) < rate)])


def patch_boxes(sample: Sample, points: int) -> list[np.ndarray]:
    """Cubes that hold PATCH_POINTS or more, round evenly drawn points of a scene larger than SAMPLE_POINTS."""
    rate = SAMPLE_POINTS / points  # whatever the jobs' size, so that it has no say in the scale
    draws, rows = np.unique(_draws(sample.xyz), return_index=True)
    columns = np.ascontiguousarray(sample.xyz.take(rows[draws < rate], axis=0).T)
    neighbours = min(max(_FEWEST_NEIGHBOURS, round(PATCH_POINTS * rate)), columns.shape[1] - 1)
    boxes = []
    for centre in columns.T[:PATCHES]:
        bound = _reach(columns[:, : 30 * (neighbours + 1)], centre, neighbours)  # a part gives an upper bound
        near = columns.take(np.flatnonzero(np.abs(columns[0] - centre[0]) <= bound), axis=1)
        reach = _reach(near, centre, neighbours) + 1e-7
        boxes.append(np.array([centre - reach, centre + reach]))
    return boxes


def _reach(columns: np.ndarray, centre: np.ndarray, neighbours: int) -> float:
    return np.partition(_distances(columns, centre), neighbours)[neighbours]


def _distances(columns: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.abs(columns - centre[:, None]).max(axis=0)


def read_patch(box: np.ndarray, read: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The points in the middle of a cube, about PATCH_POINTS of them, in an order of their own."""
    xyz = read(box)
    if len(xyz) > PATCH_POINTS:
        distance = _distances(np.ascontiguousarray(xyz.T), box.mean(axis=0))
        xyz = xyz[distance <= np.partition(distance, PATCH_POINTS)[PATCH_POINTS]]
    return xyz[np.argsort(_draws(xyz))]


@kernel
def _draws(xyz: np.ndarray) -> np.ndarray:
    draws = np.empty(len(xyz))
    for i in range(len(xyz)):
        state = np.uint64(0x9E3779B97F4A7C15)
        for axis in range(3):  # SplitMix64's mixer, over tenths of a micrometre
            state += np.uint64(np.int64(xyz[i, axis] * 1e7 + 0.5))
            state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        draws[i] = (state >> np.uint64(11)) * 2.0**-53
    return draws
