"""AD-GAN (Yao et al.): one encoder and one decoder, which translate between images and masks."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from screen.segmentation.compact import channels_last, convolution
from screen.segmentation.spec import GanSpec
from screen.segmentation.volume import evened

IMAGE, MASK = 0, 1
BRIGHTEST = 1.2
"""What, after `evened`, is scaled to 1."""
STYLE_WIDTH = 32


def to_domain(images: Tensor, evening: float) -> Tensor:
    """Bring images whose nuclei are about 1 bright into the range of tanh."""
    return (evened(images, evening) * (1.8 / BRIGHTEST) - 0.8).clamp(-1, 1)


def from_domain(image: NDArray, evening: float) -> NDArray:
    brightness = np.linspace(-0.2, 2, 256)
    return np.interp((image + 0.8) * (BRIGHTEST / 1.8), evened(brightness, evening), brightness).astype(
        np.float32
    )


class _Styled(nn.Module):
    """Convolutions, each followed by instance normalisation, whose scales and shifts an MLP takes from the
    domain. Between `before` and `after` stand the residual blocks."""

    def __init__(self, before: list[nn.Module], blocks: list[nn.Module], after: list[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(before + blocks + after)
        self.residual = range(len(before), len(before) + len(blocks))
        self.sizes = [2 * int(layer.out_channels) for layer in self.layers]  # type: ignore[arg-type]
        self.style = nn.Sequential(
            nn.Linear(2, STYLE_WIDTH), nn.ReLU(), nn.Linear(STYLE_WIDTH, sum(self.sizes))
        )

    def forward(self, maps: Tensor, domain: int) -> Tensor:
        styles = self.style(torch.eye(2, device=maps.device)[domain]).split(self.sizes)
        skipped = maps
        for n, (layer, style) in enumerate(zip(self.layers, styles, strict=True)):
            scale, shift = style.chunk(2)
            normal = F.group_norm(layer(maps), len(scale), 1 + scale, shift)
            if n in self.residual and (n - self.residual.start) % 2:
                skipped = maps = skipped + normal
            else:
                maps = normal.relu()
                skipped = skipped if n in self.residual else maps
        return maps


class Translator(nn.Module):
    def __init__(self, axes: int, spec: GanSpec) -> None:
        super().__init__()
        widths, doubling = (
            [spec.width, 2 * spec.width, 4 * spec.width],
            nn.ConvTranspose2d if axes == 2 else nn.ConvTranspose3d,
        )

        def blocks() -> list[nn.Module]:
            return [convolution(axes, widths[-1], widths[-1]) for _ in range(2 * spec.blocks)]

        down = [convolution(axes, narrow, wide, 3, 2) for narrow, wide in pairwise(widths)]
        up: list[nn.Module] = [doubling(wide, narrow, 3, 2, 1, 1) for wide, narrow in pairwise(widths[::-1])]
        self.encoder = _Styled([convolution(axes, 1, spec.width, spec.kernel), *down], blocks(), [])
        self.decoder = nn.ModuleList(
            [_Styled([], blocks(), up), convolution(axes, spec.width, 1, spec.kernel)]
        )
        self.to(memory_format=channels_last(axes))  # type: ignore[call-overload]

    def encode(self, inputs: Tensor, source: int) -> Tensor:
        return self.encoder(inputs, source)

    def decode(self, content: Tensor, target: int) -> Tensor:
        return self.decoder[1](self.decoder[0](content, target)).tanh()

    def forward(self, inputs: Tensor, source: int = IMAGE) -> Tensor:
        """Translate into the other domain."""
        return self.decode(self.encode(inputs, source), 1 - source)


class Critic(nn.Module):
    """A PatchGAN, with an output for each domain."""

    def __init__(self, axes: int, spec: GanSpec) -> None:
        super().__init__()
        widths = [spec.critic_width * 2**n for n in range(spec.critic_halvings + 1)]
        layers = [convolution(axes, 1, widths[0], 4, 2), nn.LeakyReLU(0.2)]
        for narrow, wide in pairwise(widths):
            stride = 1 if wide == widths[-1] else 2
            layers += [
                convolution(axes, narrow, wide, 4, stride),
                nn.GroupNorm(wide, wide, affine=False),
                nn.LeakyReLU(0.2),
            ]
        self.layers = nn.Sequential(*layers, convolution(axes, widths[-1], 2, 4))
        self.to(memory_format=channels_last(axes))  # type: ignore[call-overload]

    def forward(self, inputs: Tensor, domain: int) -> Tensor:
        return self.layers(inputs)[:, domain]


@contextmanager
def frozen(*modules: nn.Module) -> Iterator[None]:
    """What is computed in the block passes its gradient through these modules, and teaches them nothing."""
    for module in modules:
        module.requires_grad_(False)
    try:
        yield
    finally:
        for module in modules:
            module.requires_grad_(True)


def translator_losses(
    translator: Translator, critic: Critic, pair: tuple[Tensor, Tensor]
) -> tuple[dict[str, Tensor], list[Tensor], list[Tensor]]:
    """Return the four weighted losses, and by domain the reconstructions and the fakes.

    `pair` is a batch of images and an unrelated batch of masks.
    """
    losses = {name: pair[0].new_zeros(()) for name in ("reconstruction", "cycle", "content", "adversarial")}
    rebuilt, fakes = [], []
    for source, inputs in enumerate(pair):
        content, target = translator.encode(inputs, source), 1 - source
        rebuilt.append(translator.decode(content, source))
        losses["reconstruction"] += 20 * F.l1_loss(rebuilt[-1], inputs)
        with frozen(translator.decoder, critic):
            fakes.append(fake := translator.decode(content, target))
            again = translator.encode(fake, target)
            losses["cycle"] += 20 * F.l1_loss(translator.decode(again, source), inputs)
            losses["content"] += F.l1_loss(again, content)
            losses["adversarial"] += (critic(fake, target) - 1).square().mean() / 2
    return losses, rebuilt, fakes[::-1]


def critic_loss(critic: Critic, rebuilt: list[Tensor], fakes: list[Tensor]) -> Tensor:
    """Least squares. What it takes for real is a reconstruction, never a raw input."""
    errors = [
        (critic(inputs.detach(), domain) - truth).square().mean()
        for truth, batches in enumerate((fakes, rebuilt))
        for domain, inputs in enumerate(batches)
    ]
    return torch.stack(errors).mean()
