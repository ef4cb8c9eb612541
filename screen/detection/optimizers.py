"""Muon for convolutions. The one in torch takes only 2D weights, and works in bfloat16 on any CPU."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from screen.detection.recipe import Recipe

MOMENTUM = 0.95
WEIGHT_DECAY = 0.03


class Muon(Optimizer):
    """Momentum whose matrix is made orthogonal before each step (Jordan et al., 2024).

    The step is scaled to the size of Adam's, so that one learning rate serves both.
    """

    def __init__(self, kernels: Iterable[Tensor], lr: float) -> None:
        super().__init__(kernels, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is None:
                    continue
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - MOMENTUM)
                direction = _orthogonal(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
                kernel.mul_(1 - group["lr"] * WEIGHT_DECAY)
                kernel.sub_(
                    direction.view(kernel.shape), alpha=0.2 * group["lr"] * max(direction.shape) ** 0.5
                )


def _orthogonal(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by five Newton-Schulz steps."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


def build_optimizers(network: nn.Module, recipe: Recipe) -> list[Optimizer]:
    parameters = list(network.parameters())
    if recipe.optimizer == "adam":
        return [torch.optim.Adam(parameters, recipe.learning_rate)]
    kernels = [p for p in parameters if p.ndim > 1]
    biases = [p for p in parameters if p.ndim == 1]
    return [Muon(kernels, recipe.learning_rate), torch.optim.Adam(biases, recipe.learning_rate, fused=True)]


def learning_rate(recipe: Recipe, progress: float) -> float:
    """Return the rate when the share `progress` of the training is done."""
    if recipe.optimizer == "adam":
        return recipe.learning_rate
    return recipe.learning_rate * min(0.05 + progress / 0.02, 1.0, 0.01 + (1 - progress) / 0.7)
