"""A microscope's faults, applied at random to square or cubic crops whose cells are about 1 bright."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F


def vary_as_published(images: Tensor, rng: Generator) -> Tensor:
    """Multiply each crop by 0.5 to 1.3, or else subtract up to 0.2 either way."""
    multiplied = _uniform(images, rng, 0, 1) < 0.5
    return torch.where(
        multiplied, images * _uniform(images, rng, 0.5, 1.3), images - _uniform(images, rng, -0.2, 0.2)
    )


def degrade(images: Tensor, rng: Generator, faults: Sequence[tuple[float, Callable]]) -> Tensor:
    """Apply each fault to its own random share of the crops."""
    for share, fault in faults:
        chosen = torch.from_numpy(np.flatnonzero(rng.random(len(images)) < share))
        if len(chosen):
            images[chosen] = fault(images[chosen], rng)
    return images


def _uniform(images: Tensor, rng: Generator, low: float, high: float) -> Tensor:
    """Return one number for each crop."""
    return torch.from_numpy(
        rng.uniform(low, high, (len(images), *[1] * (images.ndim - 1))).astype(np.float32)
    )


def _log_uniform(images: Tensor, rng: Generator, low: float, high: float) -> Tensor:
    return _uniform(images, rng, np.log(low), np.log(high)).exp()


def _noise(images: Tensor, rng: Generator, grain: float = 1) -> Tensor:
    """Return normal noise that varies over `grain` pixels."""
    side = max(2, round(images.shape[-1] / grain))
    return _enlarged(torch.from_numpy(rng.standard_normal(_shape(images, side), np.float32)), images)


def _shape(images: Tensor, side: int) -> tuple[int, ...]:
    return len(images), 1, *[side] * (images.ndim - 2)


def _enlarged(coarse: Tensor, images: Tensor) -> Tensor:
    mode = "bilinear" if images.ndim == 4 else "trilinear"
    return coarse if coarse.shape == images.shape else F.interpolate(coarse, images.shape[2:], mode=mode)


def _mean(images: Tensor) -> Tensor:
    return images.mean(dim=tuple(range(2, images.ndim)), keepdim=True)


def _gamma(images: Tensor, rng: Generator) -> Tensor:
    return images * (images.abs() + 0.03) ** (_log_uniform(images, rng, 0.65, 1.5) - 1)


def _blur(images: Tensor, rng: Generator) -> Tensor:
    steps = torch.arange(images.shape[-1])
    kernel = torch.exp(
        -0.5 * ((steps[:, None] - steps) / _uniform(images, rng, 0.4, 1.2)).square().clamp(max=40)
    )
    kernel /= kernel.sum(dim=-1, keepdim=True)
    return kernel @ images @ kernel.mT


def _shade(images: Tensor, rng: Generator) -> Tensor:
    return images * torch.exp(_uniform(images, rng, 0, 0.5) * _noise(images, rng, rng.uniform(12, 40)))


def _haze(images: Tensor, rng: Generator) -> Tensor:
    glow = _log_uniform(images, rng, 0.01, 0.2) * _noise(images, rng, rng.uniform(20, 40))
    return images + glow + _log_uniform(images, rng, 0.03, 1.5) * _uniform(images, rng, -0.7, 1)


def _fibre(images: Tensor, rng: Generator) -> Tensor:
    """Lay a long, curved thread across the crop."""
    steps = torch.arange(images.shape[-1]) - images.shape[-1] / 2
    turn = _uniform(images, rng, 0, 2 * np.pi)
    along, across = (
        steps[:, None] * turn.cos() + steps * turn.sin(),
        steps * turn.cos() - steps[:, None] * turn.sin(),
    )
    off = across - _uniform(images, rng, -24, 24) - _uniform(images, rng, -0.012, 0.012) * along**2
    width = _log_uniform(images, rng, 0.8, 7)
    profile = torch.sigmoid(((width - off.abs()) * _log_uniform(images, rng, 0.8, 4)).clamp(min=-20))
    return images + profile * _log_uniform(images, rng, 0.3, 8) * torch.exp(0.1 * _noise(images, rng, 6))


def tubes(images: Tensor, rng: Generator) -> Tensor:
    """Lay glowing fibres about as thick as a nucleus through the crop, behind whatever is brighter."""
    axes, side = images.ndim - 2, images.shape[-1]
    # They pass near one point, since a crossing looks most like a nucleus.
    through, brightness = rng.uniform(0, side, axes), _log_uniform(images, rng, 0.1, 0.9)
    for _ in range(rng.integers(1, 5)):
        way = rng.standard_normal(axes) * [0.15, 1, 1][-axes:]
        way /= np.linalg.norm(way)
        at = torch.meshgrid(*(torch.arange(side) - rng.normal(each, 7) for each in through), indexing="ij")
        along = sum(part * share for part, share in zip(at, way.tolist(), strict=True))
        off = (torch.stack(at).square().sum(dim=0) - along**2).relu().sqrt()
        profile = torch.sigmoid(
            ((_uniform(images, rng, 2, 6.5) - off) * _uniform(images, rng, 1, 3)).clamp(min=-20)
        )
        glow = profile * brightness * torch.exp(0.2 * _noise(images, rng, 10))
        images = (images.relu() ** 3 + glow**3) ** (1 / 3) + images.clamp(max=0)
    return images


def _saturate(images: Tensor, rng: Generator) -> Tensor:
    ceiling = _mean(images) + _uniform(images, rng, 0.35, 0.9)
    return torch.minimum(images, ceiling) * _uniform(images, rng, 1, 1.5)


def _gain(images: Tensor, rng: Generator) -> Tensor:
    return images * _log_uniform(images, rng, 0.55, 1.8) * _log_uniform(images, rng, 0.55, 1.8)


def _grain(images: Tensor, rng: Generator) -> Tensor:
    grain = rng.choice((1, 1, 1, 1.5, 2))
    deviation = (
        _log_uniform(images, rng, 0.008, 0.11) * (1 + _uniform(images, rng, 0, 1) * images.abs()).sqrt()
    )
    return images + deviation * _noise(images, rng, grain)


def _hot_pixels(images: Tensor, rng: Generator) -> Tensor:
    side = round(images.shape[-1] / rng.choice((1, 1, 1, 1.3, 1.6, 2)))
    hot = torch.from_numpy(rng.random(_shape(images, side), np.float32)) < _log_uniform(
        images, rng, 2e-4, 5e-3
    )
    return images + _enlarged(hot * _log_uniform(images, rng, 0.3, 300), images)


def _black_point(images: Tensor, rng: Generator) -> Tensor:
    return (images - _uniform(images, rng, 0, 0.1) * _mean(images).clamp(0, 0.2) * 5).relu()


FOR_CENTRES = (
    (0.4, _gamma),
    (0.25, _blur),
    (0.35, _shade),
    (0.06, _fibre),
    (0.12, _saturate),
    (0.3, _haze),
    (1.0, _gain),
    (0.45, _grain),
    (0.06, _black_point),
    (0.1, _hot_pixels),
)
"""Each fault and the share of crops that get it, in the order in which light meets them."""
FOR_OUTLINES = (
    (0.25, _gamma),
    (0.3, tubes),
    (0.15, _blur),
    (0.5, _shade),
    (0.1, _saturate),
    (0.25, _haze),
    (1.0, _gain),
    (0.6, _grain),
    (0.08, _black_point),
    (0.03, _hot_pixels),
)
"""Fewer of the faults that move an edge."""
