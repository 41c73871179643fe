"""Training the object network, on the CPU."""

import json
from dataclasses import replace

import numpy as np
from scipy.special import softmax
from torch import Tensor

from tile_segment.configs.recipe import ObjectRecipe, load_recipe
from tile_segment.objects.graph import Graph
from tile_segment.objects.network import predict, weight_shapes
from tile_segment.objects.operations import CpuOperations
from tile_segment.storage.weights import OBJECT_PREFIX, Weights, load_object_weights, read_weights
from tile_segment.training.descent import Report, descend, initial_weights, read_checkpoint, save_model
from tile_segment.training.objects.datasets import Dataset, labelled_views, simulated_views
from tile_segment.training.objects.examples import Truth, make_batch
from tile_segment.training.objects.losses import losses
from tile_segment.training.objects.operations import TorchOperations

WARM_UP = 0.03  # of the steps: until then a new network's fragments are too many to be worth grouping
CLASS_PROBES = 30  # batches
CAUTION = (0.5, 2.6)  # varied, so that grouping meets both coarse and fine fragments


def train_objects(
    output: str,
    recipe: str | None = None,
    data: str | None = None,
    start_from: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    report: Report = lambda step, steps, loss: None,
) -> None:
    """Train on simulated scans, or fine-tune on the labelled files in the folder `data`, and save as `output`."""
    plan, path = (
        load_recipe(ObjectRecipe, recipe, steps=steps, seed=seed),
        None if start_from == "shipped" else start_from,
    )
    start = load_object_weights(path) if start_from or data else Weights({}, {})
    if data and not steps:
        plan = plan.model_copy(update={"steps": plan.fine_tuning_steps})
    about = {"recipe": plan.model_dump_json(), "data": "user" if data else "simulated", "start": start.digest}
    state = read_checkpoint(output, about)
    dataset = labelled_views(data, plan) if data else simulated_views(plan)
    about["classes"] = json.dumps(dataset.classes)
    state = (state and read_checkpoint(output, about)) or Weights(_first_weights(start, dataset, plan), about)

    def step(weights: dict[str, Tensor], number: int, random: np.random.Generator) -> dict[str, Tensor]:
        graph, truth = _batch(dataset, plan, random)
        cautions = random.uniform(*CAUTION, random.integers(1, 3)).tolist()
        cautions *= bool(start.tensors) or number >= WARM_UP * plan.steps
        return losses(TorchOperations(weights), graph, truth, len(dataset.classes), cautions)

    trained = descend(output, state, plan, step, "cpu", bool(start.tensors), report)
    surfaces = read_weights(path).part(objects=False).tensors if path else {}
    save_model(output, surfaces | {OBJECT_PREFIX + name: tensor for name, tensor in trained.items()}, about)


def _first_weights(start: Weights, dataset: Dataset, plan: ObjectRecipe) -> dict[str, np.ndarray]:
    """Each of a user's classes starts as the mixture of a trained model's classes that it is taken for."""
    shapes = weight_shapes(len(dataset.classes))
    if not start.tensors:
        return {name: x / 2 if ".out." in name else x for name, x in initial_weights(shapes, plan.seed).items()}
    if start.classes == dataset.classes:
        return start.tensors
    taken = np.zeros((*shapes["semantic.out.bias"], len(start.classes)))
    for seed in range(CLASS_PROBES):
        graph, truth = _batch(dataset, plan, np.random.default_rng(seed))
        odds = softmax(predict(CpuOperations(start.tensors), graph).classes[:, : len(start.classes)], axis=1)
        np.add.at(taken, truth.object_class[truth.object >= 0], odds[truth.object >= 0])
    mixture = (taken / (taken.sum(axis=1, keepdims=True) + 1e-6)).T.astype(np.float32)
    names = "semantic.out.weight", "semantic.out.bias"
    return start.tensors | {name: start.tensors[name][..., : len(mixture)] @ mixture for name in names}


def _batch(dataset: Dataset, plan: ObjectRecipe, random: np.random.Generator) -> tuple[Graph, Truth]:
    """With classes as the numbers of the network's outputs."""
    graph, truth = make_batch(dataset.views, plan.batch_patches, dataset.optional, random)
    return graph, replace(truth, object_class=np.searchsorted([*dataset.classes], truth.object_class))
