"""Networks that turn (batch, 1, y, x) images into belief maps of the same size."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from screen.detection.spec import DetectorFile, NetworkSpec
from screen.learning.weights import with_weights

SIZE_OCTAVES = torch.linspace(-2, 2, 9)
"""The size head's classes: log2 of the cells' width over the network's own. The ends mean "or beyond"."""


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2)


class Compact(nn.Module):
    """A U-Net that does no arithmetic at full size. It outputs the logit of the belief.

    Each position at quarter size predicts its own 4 x 4 pixels. A second head, used only to estimate
    the diameter, classifies how wide the cells are.
    """

    logits = True
    ceilings: Tensor
    """For each map that a `hidden` layer takes, the largest value to expect. 0 until it is trained."""

    def __init__(self, widths: tuple[int, int, int]) -> None:
        super().__init__()
        half, quarter, eighth = widths
        relu = nn.ReLU(inplace=True)
        self.fine = nn.Sequential(
            *(_convolution(1, half, 6, 2), relu),
            *(_convolution(half, quarter, 3, 2), relu),
            *(_convolution(quarter, quarter), relu),
        )
        self.coarse = nn.Sequential(
            *(_convolution(quarter, eighth, 3, 2), relu),
            *(_convolution(eighth, eighth), relu),
            *(_convolution(eighth, eighth), relu),
        )
        self.narrow = _convolution(eighth, quarter, 1)
        self.merge = nn.Sequential(_convolution(quarter, quarter), relu, _convolution(quarter, quarter), relu)
        self.head = _convolution(quarter, 16, 1)
        self.sizer = nn.Sequential(
            *(_convolution(eighth, eighth), relu),
            *(_convolution(eighth, eighth), relu),
            _convolution(eighth, len(SIZE_OCTAVES), 1),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer is not self.head:
                nn.init.kaiming_normal_(layer.weight)
        nn.init.constant_(self.head.get_parameter("bias"), -3.0)
        self.register_buffer("ceilings", torch.zeros(sum(layer.in_channels for layer in self.hidden)))

    @property
    def hidden(self) -> list[nn.Conv2d]:
        """The convolutions between the first and the head, in the order in which they run."""
        layers = [*self.fine, *self.coarse, self.narrow, *self.merge][1:]
        return [layer for layer in layers if isinstance(layer, nn.Conv2d)]

    def forward(self, images: Tensor) -> Tensor:
        return self._decode(*self._encode(images))

    def with_sizes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the belief's logits, and logits over `SIZE_OCTAVES` at an eighth of the size."""
        fine, coarse = self._encode(images)
        return self._decode(fine, coarse), self.sizer(coarse).float()

    @staticmethod
    def evened(images: Tensor) -> Tensor:
        """A signed square root: dim cells beside bright ones, or on a high ground, keep their contrast."""
        return images.abs().add_(0.25).rsqrt_().mul_(images)

    def _encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(self.evened(images))
        return fine, self.coarse(fine)

    def _decode(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.belief(self.merge(F.interpolate(self.narrow(coarse), scale_factor=2.0).add_(fine)))

    def belief(self, merged: Tensor) -> Tensor:
        # Reduced precision here would round neighbouring pixels to ties, and blunt sub-pixel positions.
        with torch.autocast(merged.device.type, enabled=False):
            blocks = self.head(merged.float()).permute(0, 2, 3, 1).unflatten(3, (4, 4))
        # A pixel shuffle, at half the cost of the library's.
        return blocks.transpose(2, 3).reshape(len(blocks), 1, 4 * blocks.shape[1], 4 * blocks.shape[2])


class _Block(nn.Module):
    def __init__(self, inputs: int, maps: int, residual: bool = False) -> None:
        super().__init__()
        self.first, self.second, self.residual = (
            _convolution(inputs, maps),
            _convolution(maps, maps),
            residual,
        )

    def forward(self, maps: Tensor) -> Tensor:
        change = self.second(F.leaky_relu(self.first(maps), 0.1))
        return F.leaky_relu(maps + change if self.residual else change, 0.1)


class Published(nn.Module):
    """The U-Net of Javer, Rittscher and Sailem (2020). It outputs the belief itself."""

    logits = False

    def __init__(self, maps: int, residual: bool) -> None:
        super().__init__()
        self.stem = _convolution(1, maps, 7)
        self.down = nn.ModuleList(_Block(maps, maps, residual) for _ in range(4))
        self.up = nn.ModuleList(_Block(2 * maps, maps) for _ in range(4))
        self.head = _convolution(maps, 1)

    def forward(self, images: Tensor) -> Tensor:
        maps, skips = F.leaky_relu(self.stem(images), 0.1), []
        for block in self.down:
            skips.append(block(maps))
            maps = F.max_pool2d(skips[-1], 2)
        for block in self.up:
            maps = block(torch.cat([F.interpolate(maps, scale_factor=2.0), skips.pop()], dim=1))
        return self.head(maps).float()


Network = Compact | Published


def build_network(spec: NetworkSpec) -> Network:
    if spec.architecture == "compact":
        return Compact(spec.widths)
    return Published(spec.maps, residual=spec.architecture == "resnet")


def load_network(model: DetectorFile) -> Network:
    return with_weights(build_network(model.spec.network), model)
