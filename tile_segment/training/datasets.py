"""Where training crops come from: the simulator, or a folder of labelled files."""

import numpy as np

from tile_segment.configs.recipe import Recipe
from tile_segment.errors import TileSegmentError
from tile_segment.primitives import FREE_FORM, NONE
from tile_segment.storage.scans.las import read_dimensions
from tile_segment.storage.scans.scene import open_sources
from tile_segment.storage.weights import load_scale_weights
from tile_segment.training.examples import Crop, Example, cut_crops
from tile_segment.training.metrics import LEFT_OUT
from tile_segment.training.scenes import simulated_scans

LATTICES = 4  # a user has few scans, so each is cut into cells in several ways


def simulated_crops(recipe: Recipe) -> list[Crop]:
    crops = []
    for scan, random in simulated_scans(recipe):
        normal = scan.normal * (scan.instance >= 0)[:, None]
        example = Example(scan.xyz, scan.instance, scan.primitive, normal, ((scan.xyz - scan.clean) * normal).sum(1))
        crops += cut_crops(example, recipe.crops_per_scene, recipe, load_scale_weights(), random)
    return crops


def labelled_crops(folder: str, recipe: Recipe) -> list[Crop]:
    """Files carry `truth_instance` and `truth_type`. They have no true normals, so the geometry loss rests."""
    crops, random = [], np.random.default_rng(recipe.seed)
    for url in (source.url for source in open_sources([folder], None)):
        xyz, truth = read_dimensions(url, ["truth_instance", "truth_type"])
        instance, primitive = truth["truth_instance"].astype(np.int64), truth["truth_type"]
        if not np.isin(primitive, [*range(FREE_FORM + 1), LEFT_OUT]).all():
            raise TileSegmentError(f"{url} has a truth_type other than 0 to 6 and 255. Correct the labels.")
        primitive = np.where((primitive == NONE) & (instance >= 0), FREE_FORM, primitive).astype(np.uint8)
        example = Example(xyz, instance, primitive, np.zeros_like(xyz, np.float32), np.zeros(len(xyz)))
        count = recipe.crops_per_scene * (1 + len(xyz) // recipe.scene_points)
        for _ in range(LATTICES if len(xyz) else 0):
            crops += cut_crops(example, count, recipe, load_scale_weights(), random)
    if not crops:
        raise TileSegmentError(f"{folder} holds no labelled points to learn from.")
    return crops
