"""Muon for the matrices and Adam for the vectors.

torch's own Muon orthogonalises in bfloat16, which most CPUs emulate at a cost far above that of the whole network.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor


class Optimiser:
    PREFIXES = ("mean.", "square.")  # of its state in a checkpoint

    def __init__(self, weights: dict[str, Tensor], decay: float, saved: Mapping[str, np.ndarray]) -> None:
        self.weights, self.decay = weights, decay
        self.state = {
            key: torch.tensor(saved[key], device=weight.device) if key in saved else torch.zeros_like(weight)
            for name, weight in weights.items()
            for key in [prefix + name for prefix in self.PREFIXES[: 1 if weight.ndim == 2 else 2]]
        }

    @torch.no_grad()
    def step(self, rate: float, step: int) -> None:
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0, error_if_nonfinite=True)
        alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
        for name, weight in self.weights.items():
            gradient, weight.grad = weight.grad, None
            if gradient is None:
                continue
            mean = self.state[f"mean.{name}"].lerp_(gradient, 0.07)
            if weight.ndim == 2:
                alike.setdefault(weight.shape, []).append((weight, gradient.lerp(mean, 0.93)))
            else:
                square = self.state[f"square.{name}"].lerp_(gradient * gradient, 0.01)
                weight.sub_(mean / ((square / (1 - 0.99 ** (step + 1))).sqrt() + 1e-8), alpha=rate)
        for shape, pairs in alike.items():
            updates = _orthogonal(torch.stack([direction for _, direction in pairs]))
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - rate * self.decay).sub_(update, alpha=rate * 0.2 * min(max(shape), 128) ** 0.5)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Nearly the closest matrices whose singular values are all 1, by Newton-Schulz steps (Jordan et al., 2024)."""
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), beta=3.4445)
    return x
