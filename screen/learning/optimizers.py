"""Muon for convolutions. The one in torch takes only 2D weights, and works in bfloat16 on any CPU."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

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


def muon_and_adam(network: nn.Module, rate: float) -> list[Optimizer]:
    """Return Muon for the kernels, and Adam for the biases."""
    kernels, biases = ([p for p in network.parameters() if (p.ndim > 1) == wide] for wide in (True, False))
    return [Muon(kernels, rate), torch.optim.Adam(biases, rate, fused=True)]


def warm_then_cool(progress: float) -> float:
    """Return the share of the full learning rate, when the share `progress` of the training is done."""
    return min(0.05 + progress / 0.02, 1.0, 0.01 + (1 - progress) / 0.7)


def descend(loss: Tensor, optimizers: Iterable[Optimizer], rate: float) -> None:
    loss.backward()
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()
