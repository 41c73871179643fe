"""Fit the members of a judge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from tile_segment.merge.scene.judge import opinions

BATCH, HIDDEN = 512, 64


class Build(NamedTuple):
    members: int
    outputs: int
    steps: int
    decay: float
    jitter: float  # noise on the inputs, so that the judge leans on no narrow trait of the simulator


def fit_judge(
    features: np.ndarray, truth: np.ndarray, loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor], build: Build
) -> dict[str, np.ndarray]:
    """`features` are (examples, views, f), and `truth` (examples, views, t). Each member draws its own batches.

    `loss` takes the opinions and the truth, both as (members, batch, views, ...).
    """
    random, x, y = torch.Generator().manual_seed(0), torch.from_numpy(features), torch.from_numpy(truth)
    judge, widths = {}, [x.shape[-1], HIDDEN, HIDDEN, build.outputs]
    for layer in range(3):
        start = torch.randn(build.members, *widths[layer : layer + 2], generator=random) / widths[layer] ** 0.5
        judge[f"weight{layer}"] = start.requires_grad_()
        judge[f"bias{layer}"] = torch.zeros(build.members, 1, widths[layer + 1], requires_grad=True)
    optimiser = torch.optim.AdamW(judge.values(), weight_decay=build.decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, build.steps)
    noise = build.jitter * torch.randn(64 * BATCH, 1, x.shape[-1], generator=random)  # drawn once, as that is slow
    batch = build.members, BATCH // x.shape[1]
    for _ in range(build.steps):
        rows, shaken = (torch.randint(len(each), batch, generator=random) for each in (x, noise))
        optimiser.zero_grad()
        loss(
            opinions(judge, (x[rows] + noise[shaken]).flatten(1, 2)).unflatten(1, (-1, x.shape[1])), y[rows]
        ).backward()
        optimiser.step()
        schedule.step()
    return {name: tensor.detach().numpy() for name, tensor in judge.items()}
