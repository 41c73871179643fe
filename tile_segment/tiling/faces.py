"""From a mesh's triangles to points, and from the points' labels back to the triangles."""

import numpy as np
from scipy.spatial import KDTree

from tile_segment.tiling.frame import FARTHEST

LEAST_SAMPLES = 300_000
SAMPLES_PER_FACE = 4
_GOLDEN = (5**0.5 - 1) / 2


def sample_faces(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points spread evenly by area, the same on every call, and the face of each."""
    sound = _sound_faces(vertices, faces)
    a, b, c = vertices[faces[sound].T]
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    ends = np.cumsum(area)
    count = max(LEAST_SAMPLES, SAMPLES_PER_FACE * len(faces)) if area.any() else 0
    along = (np.arange(count) + 0.5) * (area.sum() / max(count, 1))
    face = np.searchsorted(ends, along)
    # Within a face, a golden-ratio lattice leaves neither clumps nor holes.
    depth = np.sqrt(np.clip(1 - (ends[face] - along) / area[face], 0, 1))[:, None]
    across = (np.arange(count) * _GOLDEN % 1)[:, None]
    return a[face] + depth * ((b - a)[face] + across * (c - b)[face]), sound[face]


def speaking_samples(vertices: np.ndarray, faces: np.ndarray, instance: np.ndarray) -> np.ndarray:
    """For each face, a sample with the instance that most of its samples have, or else the nearest; -1 if none."""
    xyz, face = sample_faces(vertices, faces)
    _, first, votes = np.unique(face << 32 | instance, return_index=True, return_counts=True)
    winners = first[np.lexsort((-votes, face[first]))]
    sampled, best = np.unique(face[winners], return_index=True)
    speaker = np.full(len(faces), -1)
    speaker[sampled] = winners[best]
    missed = np.setdiff1d(_sound_faces(vertices, faces), sampled)
    if len(missed) and len(xyz):
        speaker[missed] = KDTree(xyz, balanced_tree=False).query(vertices[faces[missed]].mean(axis=1))[1]
    return speaker


def _sound_faces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return np.flatnonzero((np.abs(vertices) < FARTHEST).all(axis=1)[faces].all(axis=1))
