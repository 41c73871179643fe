"""Training examples: scans as patches with their truth, and batches of crops from them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from tile_segment.configs.settings import Settings
from tile_segment.geometry.arrays import concatenate, take
from tile_segment.objects.graph import Graph, make_graph
from tile_segment.objects.grouping import best_rows
from tile_segment.objects.patches import Patches, make_patches, patch_size
from tile_segment.pipeline.execution.progress import Reporter
from tile_segment.pipeline.points import label_array

VIEWS = 4  # of each scan, with different headings and patch sizes
APART = 4000  # patch sizes between the crops of a batch


@dataclass(frozen=True)
class Surfaced:
    """A scan with object truth, and the surfaces that we find in it."""

    xyz: np.ndarray
    object: np.ndarray  # from 0; -1: not labelled
    object_class: np.ndarray  # an index into the model's classes
    instance: np.ndarray
    primitives: np.ndarray  # of each instance
    areas: np.ndarray
    spacing: float


@dataclass(frozen=True)
class Truth:
    """A row for each patch: what most of its points have."""

    object: np.ndarray  # -1: not labelled
    object_class: np.ndarray
    metres: np.ndarray  # the patch size


@dataclass(frozen=True)
class View:
    patches: Patches
    truth: Truth


def find_surfaces(xyz: np.ndarray, objects: np.ndarray, classes: np.ndarray) -> Surfaced:
    found, values, _ = label_array(xyz, Settings(workers=1, device="cpu"), Reporter())
    surfaces = found.surfaces
    return Surfaced(xyz, objects, classes, values["surface"], surfaces.primitive, surfaces.area, found.scale.spacing)


def make_views(scan: Surfaced, random: np.random.Generator) -> list[View]:
    """Patches are up to as coarse as they would be if the scan were part of a much larger one."""
    usual, coarsest = patch_size(scan.spacing, scan.areas.sum()), patch_size(scan.spacing, 36 * scan.areas.sum())
    views = []
    for share in (np.arange(VIEWS) + random.random(VIEWS)) / VIEWS:
        size = 0.75 * usual * (max(coarsest / usual, 1.35) / 0.75) ** share
        xyz = (scan.xyz - scan.xyz[0]) @ Rotation.from_euler("z", random.uniform(0, 7)).as_matrix() / size
        patches, patch = make_patches(xyz, scan.instance, scan.primitives, scan.areas / size**2)
        point = commonest(patch, scan.object, np.ones(len(patch)))
        if (scan.object[point] >= 0).any():
            views.append(View(patches, Truth(scan.object[point], scan.object_class[point], np.full(len(point), size))))
    return views


def commonest(group: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each group, a row that has the label with the most weight in it."""
    keys, rows, pair = np.unique(group.astype(np.int64) << 32 | label + 1, return_index=True, return_inverse=True)
    return rows[best_rows(keys >> 32, np.bincount(pair, weight))]


def make_batch(views: list[View], size: int, optional: list[int], random: np.random.Generator) -> tuple[Graph, Truth]:
    """Crops of `size` patches in all, far apart in one graph. The `optional` classes are sometimes taken out."""
    crops: list[View] = []
    while (room := size - sum(len(crop.patches) for crop in crops)) > size // 8 and len(crops) < 12:
        wanted = min(room, int(size * random.uniform(0.2, 0.6)) + 1)
        crop = _crop(views[random.integers(len(views))], wanted, optional, random)
        crops.append(_moved(crop, len(crops), random))
    truth = concatenate([crop.truth for crop in crops])
    labelled = truth.object >= 0
    truth.object[labelled] = np.unique(truth.object[labelled], return_inverse=True)[1]
    return make_graph(concatenate([crop.patches for crop in crops]), truth.metres), truth


def _crop(view: View, size: int, optional: list[int], random: np.random.Generator) -> View:
    """A column round a random object. Users often remove the ground or the walls from a scan."""
    truth, xyz = view.truth, view.patches.xyz
    removed = [number for number in optional if random.random() < 0.6] if random.random() < 0.3 else []
    kept = ~np.isin(truth.object_class, removed)
    rows = np.flatnonzero(kept if (truth.object[kept] >= 0).any() else truth.metres)
    interest = (np.bincount(truth.object + 1)[truth.object[rows] + 1] + 10.0) ** -0.8 * (truth.object[rows] >= 0)
    centre = xyz[random.choice(rows, p=interest / interest.sum())]
    rows = np.sort(rows[np.argsort(np.square(xyz[rows, :2] - centre[:2]).sum(axis=1))[:size]])
    return View(replace(take(view.patches, rows), xyz=xyz[rows] - centre), take(truth, rows))


def _moved(crop: View, slot: int, random: np.random.Generator) -> View:
    """Turned, mirrored and stretched a little, with some surfaces cut in two, as real ones often are."""
    patches, truth = crop.patches, crop.truth
    matrix = Rotation.from_euler("z", random.uniform(0, 7)).as_matrix() * np.exp(random.normal(0, 0.06, 3))
    matrix[:, 0] *= random.choice([-1, 1])
    instance = np.unique(patches.instance, return_inverse=True)[1]
    knives = random.normal(size=(instance.max() + 1, 3)) * (random.random((instance.max() + 1, 1)) < 0.12)
    through = np.empty_like(knives)
    shuffled = random.permutation(len(instance))
    through[instance[shuffled]] = patches.xyz[shuffled]
    halves = 2 * instance + (((patches.xyz - through[instance]) * knives[instance]).sum(axis=1) > 0)
    patches = replace(
        patches,
        xyz=patches.xyz @ matrix.T + random.uniform(0, 24, 3) + np.array([slot % 4, slot // 4, 0]) * APART,
        covariance=(matrix @ patches.covariance.reshape(-1, 3, 3) @ matrix.T).reshape(-1, 9),
        instance=(halves + 1 + (slot << 24)) * (patches.instance > 0),
    )
    objects = np.where(truth.object >= 0, truth.object + (slot << 24), -1)
    return View(patches, Truth(objects, truth.object_class, truth.metres * np.exp(random.normal(0, 0.1))))
