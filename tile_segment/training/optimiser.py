"""Muon for the matrices and Adam for the vectors.

torch's own Muon orthogonalises in bfloat16, which most CPUs emulate at a cost far above that of the whole network.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor


class Optimiser:
    def __init__(self, weights: dict[str, Tensor], decay: float, saved: Mapping[str, np.ndarray]) -> None:
        self.weights, self.decay = weights, decay
        self.state = {
            key: torch.tensor(saved[key], device=weight.device) if key in saved else torch.zeros_like(weight)
            for name, weight in weights.items()
            for key in [f"mean.{name}", f"square.{name}"][: 1 if weight.ndim == 2 else 2]
        }

    @torch.no_grad()
    def step(self, rate: float, step: int) -> None:
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0, error_if_nonfinite=True)
        for name, weight in self.weights.items():
            gradient, weight.grad = weight.grad, None
            assert gradient is not None
            mean = self.state[f"mean.{name}"].lerp_(gradient, 0.07)
            if weight.ndim == 2:
                update = _orthogonal(gradient.lerp(mean, 0.93)) * 0.2 * min(max(weight.shape), 128) ** 0.5
                weight.mul_(1 - rate * self.decay)
            else:
                square = self.state[f"square.{name}"].lerp_(gradient * gradient, 0.01)
                update = mean / ((square / (1 - 0.99 ** (step + 1))).sqrt() + 1e-8)
            weight.sub_(update, alpha=rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Nearly the closest matrix whose singular values are all 1, by Newton-Schulz steps (Jordan et al., 2024)."""
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x.T @ x
        x = torch.addmm(x, x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), beta=3.4445)
    return x
