"""The compact segmenter's network. It has no normalisation, so a tile sees what the whole image would."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from screen.segmentation.volume import evened


def convolution(axes: int, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> Any:
    return (nn.Conv2d if axes == 2 else nn.Conv3d)(inputs, outputs, kernel, stride, (kernel - 1) // 2)


def channels_last(axes: int) -> torch.memory_format:
    return torch.channels_last if axes == 2 else torch.channels_last_3d


class Compact(nn.Module):
    """For each voxel: the logit of being in a nucleus, and then the way to its centre, in diameters.

    It does no arithmetic at full size. Each position at half size predicts its own block of voxels.
    """

    def __init__(self, axes: int, widths: tuple[int, int]) -> None:
        super().__init__()
        (half, quarter), relu, self.axes = widths, nn.ReLU(inplace=True), axes
        self.fine = nn.Sequential(convolution(axes, 1, half, 4, 2), relu, convolution(axes, half, half), relu)
        self.coarse = nn.Sequential(
            *(convolution(axes, half, quarter, 3, 2), relu),
            *(convolution(axes, quarter, quarter), relu),
            *(convolution(axes, quarter, quarter), relu),
            *(convolution(axes, quarter, quarter), relu),
            convolution(axes, quarter, half, 1),
        )
        self.merge = nn.Sequential(
            convolution(axes, half, half), relu, convolution(axes, half, 2 * half, 1), relu
        )
        self.head = convolution(axes, 2 * half, (1 + axes) * 2**axes, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Conv3d) and layer is not self.head:
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(evened(images).contiguous(memory_format=channels_last(self.axes)))
        blocks = self.head(self.merge(F.interpolate(self.coarse(fine), scale_factor=2.0).add_(fine)))
        # A pixel shuffle, for any number of axes.
        order = [axis for n in range(2, 2 + self.axes) for axis in (n + self.axes, n)]
        blocks = blocks.unflatten(1, (1 + self.axes, *[2] * self.axes)).permute(0, 1, *order)
        return blocks.reshape(len(images), 1 + self.axes, *images.shape[2:])
