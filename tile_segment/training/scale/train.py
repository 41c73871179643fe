"""Train the scale network: `python -m tile_segment.training.scale.train OUTPUT.safetensors`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from tile_segment.configs.recipe import Recipe, ScaleRecipe, load_recipe
from tile_segment.geometry.cloud import sort_points
from tile_segment.geometry.pyramid import Level
from tile_segment.inference.scale.features import Survey, survey
from tile_segment.inference.scale.network import predict_scale, weight_shapes
from tile_segment.inference.tensors import TorchEngine
from tile_segment.storage.weights import Weights
from tile_segment.training.descent import Report, descend, initial_weights, read_checkpoint, save_model
from tile_segment.training.scale.truth import true_scale
from tile_segment.training.scenes import simulated_scans
from tile_segment.training.simulator import Scan

CROP_POINTS = (5_000, 90_000)
# The quantile that each output learns. A cell that is too coarse costs more than one that is too fine.
QUANTILES = (0.5, 0.5, 0.6, 0.3, 0.5)
FOLIAGE_WEIGHTS = (0.5, 0.15, 0.15, 1.0, 0.5)  # foliage has no noise of its own


@dataclass(frozen=True)
class ScaleExample:
    survey: Survey
    logs: np.ndarray  # (v, 5) what the network should say of each of the finest voxels
    weight: np.ndarray  # (v, 5)


def cut_examples(scan: Scan, count: int, random: np.random.Generator) -> Iterator[ScaleExample]:
    for _ in range(min(count, 1 + len(scan.xyz) // CROP_POINTS[0])):
        sizes = np.bincount(scan.instance + 1)[scan.instance + 1] ** random.uniform(-0.6, 0)
        distance = np.abs(scan.xyz - random.choice(scan.xyz, p=sizes / sizes.sum())).max(axis=1)
        most = min(int(np.exp(random.uniform(*np.log(CROP_POINTS)))), len(distance) - 1)
        rows = np.flatnonzero(distance <= np.partition(distance, most)[most])
        columns: dict[str, Any] = {
            name: each[rows] for name, each in vars(scan).items() if isinstance(each, np.ndarray)
        }
        crop = replace(scan, **columns)
        if (crop.instance >= 0).sum() > 50:
            yield _example(crop, random)


def _example(scan: Scan, random: np.random.Generator) -> ScaleExample:
    truth = true_scale(scan, random)
    turn = Rotation.random(None, random).as_matrix() if not scan.rounding and random.random() < 0.5 else np.eye(3)
    cloud = sort_points(scan.xyz @ turn, random.uniform(1, 2))
    seen = survey(cloud)
    voxel = cloud.unsorted(np.repeat(np.arange(len(seen.unit)), np.diff(seen.first)))[truth.rows]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(voxel, values, len(seen.unit)) / np.maximum(np.bincount(voxel, None, len(seen.unit)), 1)

    logs = np.column_stack([*map(mean, truth.logs.T)])
    np.minimum.at(logs[:, 3], voxel, truth.logs[:, 3])
    # Labels are won and lost near edges, and a large crop is not worth more than a few small ones.
    weight = np.exp((logs[:, 0] - logs[:, 3]) / 2) * mean(np.ones(len(voxel)))
    weight = weight[:, None] * np.where(mean(truth.on_surface)[:, None] > 0.5, 1, FOLIAGE_WEIGHTS)
    weight *= len(weight) ** 0.25 / weight.sum()
    seen = replace(seen, pyramid=[Level(np.zeros(0, np.int32), np.zeros((0, 27), np.int32)), *seen.pyramid[1:]])
    return ScaleExample(seen, (logs - np.log(seen.unit)[:, None]).astype(np.float32), weight.astype(np.float32))


def batch_loss(weights: dict[str, Tensor], examples: list[ScaleExample]) -> Tensor:
    def joined(arrays: Iterator[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.concatenate(list(arrays)))

    surveys, pyramid = [each.survey for each in examples], []
    for levels in zip(*(each.pyramid for each in surveys), strict=True):
        shifted = list(zip(levels, np.cumsum([0, *(len(level.table) for level in levels)]), strict=False))
        parent = joined(level.parent + first for level, first in shifted)
        pyramid.append(Level(parent, joined(np.where(v.table < 0, -1, v.table + first) for v, first in shifted)))
    features = [joined(iter(arrays)) for arrays in zip(*(each.features for each in surveys), strict=True)]
    found = predict_scale(TorchEngine(weights), replace(surveys[0], pyramid=pyramid, features=features))
    error, weight = joined(each.logs for each in examples) - found, joined(each.weight for each in examples)
    pinball = 2 * torch.maximum(error * torch.tensor(QUANTILES), error * (torch.tensor(QUANTILES) - 1))
    return (pinball * weight).sum() / weight.sum()


def simulated_examples(recipe: Recipe) -> list[ScaleExample]:
    return [
        each for scan, random in simulated_scans(recipe) for each in cut_examples(scan, recipe.crops_per_scene, random)
    ]


def train_scale(output: str, recipe: Recipe, report: Report = lambda step, steps, loss: None) -> None:
    about = {"recipe": recipe.model_dump_json()}
    state = read_checkpoint(output, about) or Weights(initial_weights(weight_shapes(), recipe.seed), about)
    examples = simulated_examples(recipe)

    def step(weights: dict[str, Tensor], _: int, random: np.random.Generator) -> dict[str, Tensor]:
        return {
            "scale": batch_loss(
                weights, [examples[i] for i in random.integers(len(examples), size=recipe.crops_per_step)]
            )
        }

    save_model(output, descend(output, state, recipe, step, "cpu", False, report), about)


if __name__ == "__main__":
    train_scale(sys.argv[1], load_recipe(ScaleRecipe))
