"""The compact network in 8-bit integers, which an x86 core multiplies at least twice as fast as floats.

Each map is counted in 255ths of its ceiling, which training measures. The first convolution and the head
stay in float32: one sees faint cells, and the other places peaks to a fraction of a pixel.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from screen.detection.networks import Compact

LARGEST_WEIGHT = 63
"""AVX2 adds pairs of products in 16 bits, which larger weights would overflow."""
SIGNED_ZERO = 128
USUAL_CROPS, HEADROOM = 0.98, 1.5
"""A ceiling is so many times what a map reaches in that share of crops. The rest hold dust or hot pixels."""


def has_int8() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx2")) and hasattr(torch.ops.onednn, "qconv_pointwise")


@torch.no_grad()
def calibrate(network: Compact, batches: Iterable[Tensor]) -> None:
    """Set the network's ceilings from batches of its inputs."""
    seen: dict[nn.Module, list[Tensor]] = {layer: [] for layer in network.hidden}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, maps: seen[layer].append(maps[0].abs().amax((2, 3))))
        for layer in seen
    ]
    for images in batches:
        network(images)
    for hook in hooks:
        hook.remove()
    ceilings = [HEADROOM * torch.cat(tops).quantile(USUAL_CROPS, dim=0) for tops in seen.values()]
    # A map that was silent in these crops need not be in every image.
    network.ceilings.copy_(torch.cat([each.clamp(min=0.1 * each.mean() + 1e-6) for each in ceilings]))


class _Convolution:
    """Takes maps in `units`, one a map, and gives them in `then`."""

    def __init__(self, layer: nn.Conv2d, units: Tensor, then: Tensor, zero: int = 0) -> None:
        weight = layer.weight * units[:, None, None] / then[:, None, None, None]
        steps = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / LARGEST_WEIGHT
        # Each weight's rounding error is carried to the next, so that they cancel on a bright, even ground.
        sums = (weight.flatten(1) / steps[:, None]).cumsum(dim=1).round()
        whole = F.pad(sums, (1, 0)).diff().to(torch.int8).view(weight.shape)
        self.zero, self.bias = zero, layer.get_parameter("bias") / then
        self.geometry = list(layer.stride), list(layer.padding), [1, 1], 1
        packed = torch.ops.onednn.qconv_prepack(whole, steps, 1.0, zero, *self.geometry, None)
        self.weights = packed, steps, torch.zeros(len(steps), dtype=torch.long)

    def relu(self, maps: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        inputs = maps, 1.0, self.zero, *self.weights, self.bias, *self.geometry
        return torch.ops.onednn.qconv_pointwise(*inputs, 1.0, 0, dtype, "relu", [], "")

    def plus(self, maps: Tensor, skipped: Tensor) -> Tensor:
        """The sum has a sign, so its unit is twice that of `skipped`, which it overwrites."""
        inputs = maps, 1.0, self.zero, *self.weights, skipped, self.bias, *self.geometry
        return torch.ops.onednn.qconv2d_pointwise.binary(
            *inputs, 2.0, SIGNED_ZERO, None, 1.0, 0, "sum", 1.0, "none", [], ""
        )


class Int8Compact:
    """Gives the belief's logits, as the network's own `forward` does."""

    @torch.no_grad()
    def __init__(self, network: Compact) -> None:
        self.network, hidden = network, network.hidden
        units = list((network.ceilings / 255).split([layer.in_channels for layer in hidden]))
        # The skipped maps and the sum that they join must be counted alike.
        units[2] = torch.maximum(units[2], units[6])
        units[6] = 2 * units[2]
        then = [*units[1:6], units[2], units[7], torch.ones_like(units[7])]
        self.layers = [
            _Convolution(*each, SIGNED_ZERO * (n == 6))
            for n, each in enumerate(zip(hidden, units, then, strict=True))
        ]
        stem = network.fine[0]
        # Converting to an integer rounds down, so the bias takes a half.
        weight = stem.get_parameter("weight") / units[0][:, None, None, None]
        self.stem = weight, stem.get_parameter("bias") / units[0] + 0.5, stem.stride, stem.padding

    def __call__(self, images: Tensor) -> Tensor:
        down, skip, *coarser, narrow, merge, last = self.layers
        maps = F.conv2d(self.network.evened(images), *self.stem).clamp_(0, 255)  # type: ignore[call-overload]
        # torch vectorises these two conversions, and not the direct one.
        maps = maps.to(torch.int16).to(torch.uint8)
        maps = fine = skip.relu(down.relu(maps))
        for layer in coarser:
            maps = layer.relu(maps)
        merged = merge.relu(narrow.plus(F.interpolate(maps, scale_factor=2.0), fine))
        return self.network.belief(last.relu(merged, torch.float32))
