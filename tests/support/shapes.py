"""Points on known shapes."""

import numpy as np
from scipy.spatial.transform import Rotation

TURN = Rotation.from_euler("xyz", [20, 35, 50], degrees=True).as_matrix()


def grid(counts, seed=0):
    """Jittered (u, v) in the unit square."""
    cells = np.mgrid[: counts[0], : counts[1]].reshape(2, -1)
    return (cells + np.random.default_rng(seed).uniform(0.2, 0.8, cells.shape)) / np.array(counts)[:, None]


def sheet(corner, along, across, spacing=0.02):
    u, v = grid([round(np.linalg.norm(side) / spacing) for side in (along, across)])
    return corner + u[:, None] * along + v[:, None] * across


def revolved(profile, counts, sweep=np.pi):
    u, v = grid(counts)
    radial, height = profile(v)
    return np.column_stack([radial * np.cos(sweep * u), radial * np.sin(sweep * u), height])


def noisy(*parts, noise=0.002):
    xyz = np.vstack(parts)
    return xyz + np.random.default_rng(1).normal(0, noise, xyz.shape)


def main_instances(labels, parts):
    """The instance of each part, which must hold nearly all of its points."""
    found = []
    for ids in np.split(labels.instance, np.cumsum([len(part) for part in parts])[:-1]):
        counts = np.bincount(ids)
        assert counts.argmax() > 0 and counts.max() > 0.9 * len(ids)
        found.append(counts.argmax())
    return found
