"""The training loop. Step n depends only on the recipe and n, so a resumed run ends as an undisturbed one does."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tile_segment.configs.recipe import Schedule
from tile_segment.errors import TileSegmentError
from tile_segment.storage.weights import Weights, read_weights, save_weights
from tile_segment.training.optimiser import Optimiser

CHECKPOINT_SECONDS = 30
FINE_TUNING = 0.25  # of the learning rate, when starting from a trained model

Report = Callable[[int, int, float], None]  # the step, the number of steps, and the loss
Losses = Callable[[dict[str, Tensor], int, np.random.Generator], dict[str, Tensor]]  # from the weights, at a step


def read_checkpoint(output: str, about: dict[str, str]) -> Weights | None:
    """What an interrupted run left. Call it before the slow making of data, so that faults show at once."""
    if not Path(output).absolute().parent.is_dir():
        raise TileSegmentError(f"The folder of {output} does not exist. Create it first.")
    checkpoint = _checkpoint(output)
    state = read_weights(str(checkpoint)) if checkpoint.exists() else None
    if state and any(state.metadata.get(key) != value for key, value in about.items()):
        raise TileSegmentError(f"{checkpoint} is from another recipe. Delete it, or choose another output.")
    return state


def descend(
    output: str, state: Weights, plan: Schedule, losses: Losses, device: str, fine_tuning: bool, report: Report
) -> dict[str, np.ndarray]:
    """Train from `state`, which may be a checkpoint, and return the weights."""
    names = [name for name in state.tensors if not name.startswith(Optimiser.PREFIXES)]
    weights = {name: torch.tensor(state.tensors[name], device=device, requires_grad=True) for name in sorted(names)}
    optimiser, saved = Optimiser(weights, plan.weight_decay, state.tensors), time.monotonic()
    for step in range(int(state.metadata.get("step", 0)), plan.steps):
        loss = torch.stack([*losses(weights, step, np.random.default_rng([plan.seed, step])).values()]).sum()
        loss.backward()
        optimiser.step(_rate(plan, step) * (FINE_TUNING if fine_tuning else 1), step)
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            metadata = state.metadata | {"step": str(step + 1)}
            save_weights(str(_checkpoint(output)), _arrays(weights | optimiser.state), metadata)
            saved = time.monotonic()
        report(step + 1, plan.steps, loss.item())
    return _arrays(weights)


def save_model(output: str, tensors: dict[str, np.ndarray], metadata: dict[str, str]) -> None:
    save_weights(output, tensors, metadata)
    _checkpoint(output).unlink(missing_ok=True)


def initial_weights(shapes: Mapping[str, tuple[int, ...]], seed: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    gain = {name: 0.0 if name.endswith("bias") else 0.7 / shape[0] ** 0.5 for name, shape in shapes.items()}
    return {name: (gain[name] * random.normal(size=shape)).astype(np.float32) for name, shape in shapes.items()}


def _checkpoint(output: str) -> Path:
    return Path(f"{output}.checkpoint")


def _arrays(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}


def _rate(plan: Schedule, step: int) -> float:
    """A short warm-up, a plateau, then a straight fall to zero."""
    done = step / plan.steps
    return plan.learning_rate * min((step + 1) / min(50, plan.steps), 1, (1 - done) / 0.7)
