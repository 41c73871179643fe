"""Fit the members of a judge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from tile_segment.merge.scene.judge import opinions

BATCH = 512


class Build(NamedTuple):
    members: int
    hidden: int
    outputs: int
    steps: int
    decay: float
    jitter: float  # noise on the inputs, so that the judge leans on no narrow trait of the simulator


def fit_judge(
    features: np.ndarray, truth: np.ndarray, loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor], build: Build
) -> dict[str, np.ndarray]:
    """Each member draws its own batches. `loss` takes their opinions and their rows of `truth`."""
    random, x, y = torch.Generator().manual_seed(0), torch.from_numpy(features), torch.from_numpy(truth)
    judge, widths = {}, [x.shape[1], build.hidden, build.hidden, build.outputs]
    for layer in range(3):
        start = torch.randn(build.members, *widths[layer : layer + 2], generator=random) / widths[layer] ** 0.5
        judge[f"weight{layer}"] = start.requires_grad_()
        judge[f"bias{layer}"] = torch.zeros(build.members, 1, widths[layer + 1], requires_grad=True)
    optimiser = torch.optim.AdamW(judge.values(), weight_decay=build.decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, build.steps)
    noise = build.jitter * torch.randn(64 * BATCH, x.shape[1], generator=random)  # drawing it anew takes most of a step
    for _ in range(build.steps):
        rows, shaken = (torch.randint(len(each), (build.members, BATCH), generator=random) for each in (x, noise))
        optimiser.zero_grad()
        loss(opinions(judge, x[rows] + noise[shaken]), y[rows]).backward()
        optimiser.step()
        schedule.step()
    return {name: tensor.detach().numpy() for name, tensor in judge.items()}
