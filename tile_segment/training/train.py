"""The training loop. Step n depends only on the recipe and n, so a resumed run ends as an undisturbed one does."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from tile_segment.configs.recipe import Recipe, load_recipe
from tile_segment.errors import TileSegmentError
from tile_segment.inference.devices import pick_device
from tile_segment.inference.network import predict, weight_shapes
from tile_segment.inference.tensors import TorchEngine
from tile_segment.storage.weights import Weights, load_weights, save_weights
from tile_segment.training.datasets import labelled_crops, simulated_crops
from tile_segment.training.examples import make_batch
from tile_segment.training.losses import losses
from tile_segment.training.optimiser import Optimiser

CHECKPOINT_SECONDS = 30
FINE_TUNING = 0.25  # of the learning rate, when starting from a trained model


def train(
    output: str,
    recipe: str | None = None,
    data: str | None = None,
    start_from: str | None = None,
    device: str = "auto",
    steps: int | None = None,
    seed: int | None = None,
    report: Callable[[int, int, float], None] = lambda step, steps, loss: None,
) -> None:
    """Train on simulated scans, or on the labelled files in the folder `data`, and save the model as `output`."""
    plan = load_recipe(recipe, steps=steps, seed=seed)
    start = Weights(initial_weights(plan.seed), {})
    if start_from:
        start = load_weights(None if start_from == "shipped" else start_from)
    about = {"recipe": plan.model_dump_json(), "data": "user" if data else "simulated", "start": start.digest}
    where = pick_device(device).kind
    if not Path(output).absolute().parent.is_dir():
        raise TileSegmentError(f"The folder of {output} does not exist. Create it first.")
    checkpoint = Path(f"{output}.checkpoint")
    state = load_weights(str(checkpoint)) if checkpoint.exists() else Weights(start.tensors, about)
    if any(state.metadata.get(key) != value for key, value in about.items()):
        raise TileSegmentError(f"{checkpoint} is from another recipe. Delete it, or choose another output.")

    crops = labelled_crops(data, plan) if data else simulated_crops(plan)
    weights = {name: torch.tensor(state.tensors[name], device=where, requires_grad=True) for name in weight_shapes()}
    engine, optimiser = TorchEngine(weights), Optimiser(weights, plan.weight_decay, state.tensors)
    saved = time.monotonic()
    for step in range(int(state.metadata.get("step", 0)), plan.steps):
        random = np.random.default_rng([plan.seed, step])
        graph, truth = make_batch([crops[i] for i in random.integers(len(crops), size=plan.crops_per_step)], random)
        graph = engine.upload(graph)
        loss = torch.stack([*losses(graph, predict(engine, graph), truth, plan.boundary_weight).values()]).sum()
        loss.backward()
        optimiser.step(_rate(plan, step) * (FINE_TUNING if start_from else 1), step)
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            tensors = {name: engine.to_host(tensor) for name, tensor in (weights | optimiser.state).items()}
            save_weights(str(checkpoint), tensors, about | {"step": str(step + 1)})
            saved = time.monotonic()
        report(step + 1, plan.steps, loss.item())
    save_weights(output, {name: engine.to_host(tensor) for name, tensor in weights.items()}, about)
    checkpoint.unlink(missing_ok=True)


def initial_weights(seed: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    gain = {name: 0.0 if name.endswith("bias") else 0.7 / shape[0] ** 0.5 for name, shape in weight_shapes().items()}
    return {
        name: (gain[name] * random.normal(size=shape)).astype(np.float32) for name, shape in weight_shapes().items()
    }


def _rate(plan: Recipe, step: int) -> float:
    """A short warm-up, a plateau, then a straight fall to zero."""
    done = step / plan.steps
    return plan.learning_rate * min((step + 1) / min(50, plan.steps), 1, (1 - done) / 0.7)
