"""Training the surface network."""

import json

import numpy as np
from torch import Tensor

from tile_segment.configs.recipe import Recipe, load_recipe
from tile_segment.inference.devices import pick_device
from tile_segment.inference.network import predict, weight_shapes
from tile_segment.inference.tensors import TorchEngine
from tile_segment.storage.weights import OBJECT_PREFIX, Weights, load_weights, read_weights
from tile_segment.training.datasets import labelled_crops, simulated_crops
from tile_segment.training.descent import Report, descend, initial_weights, read_checkpoint, save_model
from tile_segment.training.engine import TrainingEngine
from tile_segment.training.examples import Crop, make_batch
from tile_segment.training.losses import losses


def train(
    output: str,
    recipe: str | None = None,
    data: str | None = None,
    start_from: str | None = None,
    device: str = "auto",
    steps: int | None = None,
    seed: int | None = None,
    report: Report = lambda step, steps, loss: None,
) -> None:
    """Train on simulated scans, or on the labelled files in the folder `data`, and save the model as `output`."""
    plan, path = load_recipe(Recipe, recipe, steps=steps, seed=seed), None if start_from == "shipped" else start_from
    start = load_weights(path) if start_from else Weights(initial_weights(weight_shapes(), plan.seed), {})
    other = read_weights(path).part(objects=True) if path else Weights({}, {})
    about = {"recipe": plan.model_dump_json(), "data": "user" if data else "simulated", "start": start.digest}
    where = pick_device(device).kind
    state = read_checkpoint(output, about) or Weights(start.tensors, about)
    crops = labelled_crops(data, plan) if data else simulated_crops(plan)

    def step(weights: dict[str, Tensor], _: int, random: np.random.Generator) -> dict[str, Tensor]:
        return batch_losses(weights, crops, plan, random)

    tensors = descend(output, state, plan, step, where, bool(start_from), report)
    tensors |= {OBJECT_PREFIX + name: tensor for name, tensor in other.tensors.items()}
    save_model(output, tensors, about | {"classes": json.dumps(other.classes)})


def batch_losses(
    weights: dict[str, Tensor], crops: list[Crop], plan: Recipe, random: np.random.Generator
) -> dict[str, Tensor]:
    graph, truth = make_batch([crops[i] for i in random.integers(len(crops), size=plan.crops_per_step)], random)
    engine = TrainingEngine(weights, graph) if weights["type.bias"].is_cpu else TorchEngine(weights)
    graph = engine.upload(graph)
    return losses(graph, predict(engine, graph), truth, plan.boundary_weight)
