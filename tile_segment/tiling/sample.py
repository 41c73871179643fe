"""A sample of the scene that depends on the points' positions alone, and not on their order or their files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel

SAMPLE_POINTS = 100_000  # a scene up to this size is its own sample
SAMPLES_PER_JOB = 1000  # which knows a job's size to about 3%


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
