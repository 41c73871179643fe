"""Free-form surfaces and vegetation. These meshes take no part in booleans."""

import numpy as np
from numpy.typing import ArrayLike

from tile_segment.objects.classes import TREE
from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.shapes import grid_triangles, lathe, rod, welded
from tile_segment.training.simulator.solids import Solid, gather
from tile_segment.training.simulator.surfaces import Surfaces, length, surface, unit


def sheet(grid: np.ndarray) -> Solid:
    """One free-form face through a (rows, columns, 3) grid of points."""
    triangles = grid_triangles(np.arange(grid.size // 3).reshape(grid.shape[:2]))
    return welded(grid.reshape(-1, 3), triangles, np.zeros(len(triangles), int), [surface(FREE_FORM)])


def _directions(rows: int) -> np.ndarray:
    azimuth, elevation = np.meshgrid(np.linspace(0, 2, 2 * rows), np.linspace(-0.5, 0.5, rows), indexing="ij")
    azimuth, elevation = np.pi * azimuth, np.pi * elevation
    return np.stack([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], -1)


def blob(dice: Dice, size: ArrayLike, squareness: float = 2, lumps: float = 0.15) -> Solid:
    """A lumpy superellipsoid that stands on the origin."""
    grid = _directions(22)
    points = grid.reshape(-1, 3)
    points /= np.linalg.norm(points, squareness, axis=1)[:, None]
    points *= np.exp(lumps * dice.waves(points, dice.uniform(1.5, 3.5)))[:, None]
    return sheet((grid + np.array([0, 0, 0.9])) * size / 2)


def pad(size: ArrayLike, squareness: float, bend: float = 0) -> Solid:
    """A cushion that stands on the origin. Its ends in x curve towards +y by `bend`."""
    grid = _directions(9)
    grid /= np.linalg.norm(grid, squareness, axis=2)[..., None]
    return sheet((grid + np.array([0, 0, 1])) * size / 2 + grid[..., :1] ** 2 * [0, bend, 0])


def car(dice: Dice) -> Solid:
    """A body along x with a cabin that rises smoothly from it."""
    grid = _directions(20)
    grid /= np.linalg.norm(grid, dice.uniform(3, 5), axis=2)[..., None]
    x, y, z = np.moveaxis(grid, -1, 0)
    cabin = np.exp(-(((x - dice.uniform(-0.4, 0)) / dice.uniform(0.5, 0.8)) ** 4))
    z = 0.55 + 0.35 * z + dice.uniform(0.45, 0.9) * cabin * np.maximum(z, 0)
    return sheet(np.stack([x * dice.uniform(1.8, 2.5), y * dice.uniform(0.85, 1) * (1.05 - 0.14 * z), z], -1))


def curtain(dice: Dice, width: float, height: float) -> Solid:
    """Folds that hang along x and face +y."""
    z, x = np.meshgrid(np.linspace(0, height, 8), np.linspace(0, width, 80), indexing="ij")
    wander = dice.waves(np.column_stack([x.ravel(), z.ravel() / 6]), 1).reshape(x.shape)
    return sheet(np.stack([x, dice.uniform(0.02, 0.05) * np.sin(x * dice.uniform(15, 35) + wander), z], -1))


def terrain(dice: Dice, extent: float, relief: float, wavelength: float) -> Solid:
    """Rolling ground around the origin."""
    steps = np.linspace(-extent / 2, extent / 2, 90)
    xy = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2)
    z = relief * (dice.waves(xy, wavelength) + dice.uniform(0.03, 0.2) * dice.waves(xy, wavelength / 4))
    return sheet(np.column_stack([xy, z]).reshape(90, 90, 3))


def foliage(dice: Dice, size: ArrayLike, leaves: int, squareness: float = 2, taper: float = 0) -> Solid:
    """Loose leaves in a crown that stands on the origin. The surface's radius is the size of a leaf."""
    half = np.divide(size, 2)
    centres = unit(dice.normal(size=(leaves, 3)))
    centres /= np.linalg.norm(centres, squareness, axis=1)[:, None]
    centres *= (dice.random(leaves) ** dice.size(0.08, 0.4) * np.exp(0.3 / squareness * dice.waves(centres, 1.5)))[
        :, None
    ]
    centres[:, :2] *= 1 - taper * (centres[:, 2:] + 0.5) / 1.6
    leaf = dice.uniform(1.2, 2.6) * half.prod() ** (1 / 3) / np.sqrt(leaves)
    vertices = ((centres + np.array([0, 0, 1])) * half)[:, None] + dice.normal(0, leaf, (leaves, 3, 3))
    surfaces = Surfaces(surface(NONE, radius=leaf)[None])
    return Solid.untagged(
        vertices.reshape(-1, 3), np.arange(3 * leaves).reshape(-1, 3), np.zeros(leaves, int), surfaces
    )


def thicket(dice: Dice, size: ArrayLike, squareness: float, lumps: float, leaf: float) -> Solid:
    """Foliage too dense to see into: one closed skin about the origin, with lumps of every size. It is no surface."""
    grid, wavelength = _directions(40), dice.uniform(0.8, 1.8)
    points = grid.reshape(-1, 3)
    points /= np.linalg.norm(points, squareness, axis=1)[:, None]
    stretch = np.divide(size, np.min(size))
    waves = sum(dice.waves(points * stretch, wavelength / 2**k) / dice.uniform(1.7, 2.6) ** k for k in range(4))
    points *= np.exp(lumps * np.reshape(waves, (-1, 1)) / stretch)
    skin = sheet(grid * size / 2)
    return Solid.untagged(skin.vertices, skin.triangles, skin.face, Surfaces(surface(NONE, radius=leaf)[None]))


def lumpy_crown(dice: Dice, height: float) -> Solid:
    """A tree as matching images gives it."""
    size = height * dice.uniform([0.44, 0.44, 0.6], [0.8, 0.8, 0.84])
    return thicket(dice, size, 2, dice.uniform(0.08, 0.2), height * dice.size(0.002, 0.02)).at(z=0.6 * height)


def cable(dice: Dice, start: ArrayLike, end: ArrayLike, radius: float) -> Solid:
    """A hose or a wire that sags and wanders between its ends."""
    along, turn = np.linspace(0, 1, 40)[:, None], np.linspace(0, 2 * np.pi, 11)[:, None, None]
    span = np.subtract(end, start)
    slack = np.column_stack([dice.waves(along, dice.uniform(0.7, 2)) / 2 - down for down in (0, 0, 1)])
    path = np.asarray(start) + along * span + 4 * along * (1 - along) * length(span) * dice.size(0.03, 0.25) * slack
    forward = unit(np.gradient(path, axis=0))
    side = unit(np.cross(forward, np.cross(span, dice.normal(size=3))))
    return sheet(path + radius * (np.cos(turn) * side + np.sin(turn) * np.cross(forward, side)))


def tree(dice: Dice, height: float, leaves: int) -> Solid:
    trunk, width, radius = (
        height * dice.uniform(0.15, 0.4),
        height * dice.uniform(0.35, 0.8),
        height * dice.size(0.01, 0.03),
    )
    crown = foliage(dice, (width, width, height - trunk), leaves, taper=dice.pick(0, 0, 0.8)).at(z=trunk)
    return gather([crown, lathe([(radius, -1), (radius * dice.pick(1, 0.7), trunk * 1.4)], segments=16)]).tagged(TREE)


def branched_tree(dice: Dice, height: float, leaves: int) -> Solid:
    """A trunk that forks into limbs, each with a crown of its own. Some are nearly bare."""
    trunk, spread, radius = height * dice.uniform([0.22, 0.1, 0.01], [0.42, 0.26, 0.025])
    fork, limbs = np.array([*dice.normal(0, 0.015 * height, 2), trunk]), dice.count(3, 6)
    parts, leaves = [rod((0, 0, -1), fork, radius)], int(leaves * dice.pick(1, 0.3, weights=(5, 1)) / limbs)
    for angle in 2 * np.pi * (np.arange(limbs) + dice.random(limbs)) / limbs:
        size = (height - trunk) * dice.uniform(0.5, 0.8)
        out, up = spread * dice.uniform(0.3, 1), dice.uniform(trunk + size / 2, height - size / 2)
        tip = np.array([out * np.cos(angle), out * np.sin(angle), up])
        crown = foliage(dice, (0.85 * size, 0.85 * size, size), leaves)
        parts += [rod(fork, tip, radius / 2), crown.at(*tip).at(z=-size / 2)]
    return gather(parts).tagged(TREE)
