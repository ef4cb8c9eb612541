"""What a segmenter's file says about itself."""

from math import ceil
from pathlib import Path
from typing import Literal

from pydantic import Field

from screen.errors import InputError
from screen.frozen import Frozen
from screen.learning.model_file import Description, ModelFile, Width, read_model_file

VERSION = 1
"""Raise this with any change to an image's nuclei, so that stored ones are found again."""
SHIPPED = {2: Path(__file__).with_name("flat.safetensors"), 3: Path(__file__).with_name("stacks.safetensors")}
KINDS = {2: "flat images", 3: "stacks"}
NETWORK_REACH = 24
"""The farthest that an input voxel can lie from an output of the compact network that it affects."""


class GanSpec(Frozen):
    width: Width = 8
    """The maps at full size. There are twice as many at half size, and four times at a quarter."""
    blocks: int = Field(1, ge=0, le=16)
    """Residual blocks in the encoder, and again in the decoder."""
    kernel: Literal[3, 5, 7] = 3
    """Of the first and the last convolution."""
    critic_width: Width = 8
    critic_halvings: int = Field(2, ge=1, le=3)
    crop: int = Field(32, ge=16, le=256, multiple_of=8)
    """The side of the crops that it learns from, and so of the patches that it sees an image in."""
    masks: Literal["soft", "solid"] = "soft"
    """`soft` masks have edges finer than a voxel, and a dark line where nuclei touch."""

    @property
    def surface(self) -> float:
        """A mask runs from -1 to 1, and is a nucleus above this."""
        return 0.0 if self.masks == "soft" else -0.5


class SegmenterSpec(Description):
    task: Literal["segment"] = "segment"
    axes: Literal[2, 3]
    diameter: float = Field(ge=4, le=64)
    """The width in the xy plane, in voxels, to which nuclei are rescaled."""
    widths: tuple[Width, Width] = (16, 32)
    """The compact network's maps at a half and a quarter of the image's size."""
    gan: GanSpec | None = None
    """Set if the model is the GAN itself, and not the compact network."""
    evening: float = Field(0.0, ge=0, lt=2)
    """How much the GAN's images have their dim parts lifted."""
    bias: float = 0.25
    """Added to the compact network's logits, since averaging over voxels shrinks a convex surface."""
    saw_labels: bool = False

    @property
    def cell(self) -> int:
        """The side of the cells in which votes for a centre are counted."""
        return max(1, round(self.diameter / 4.5))

    @property
    def farthest(self) -> int:
        """The farthest that a voxel can be, along an axis, from the point that it votes for."""
        return ceil(1.75 * self.diameter)

    @property
    def snap(self) -> float:
        """How near to a centre a vote must fall to join it."""
        return 0.6 * self.diameter

    @property
    def stride(self) -> int:
        return 4 * self.cell if self.cell % 2 else max(4, 2 * self.cell)

    @property
    def halo(self) -> int:
        """A nucleus depends on rival centres, those on their voxels, and those on all the network saw."""
        return ceil(2 * self.snap) + 4 * self.cell + self.farthest + NETWORK_REACH


SegmenterFile = ModelFile[SegmenterSpec]


def read_segmenter(path: Path | None, axes: int) -> SegmenterFile:
    """Read the segmenter at `path`, or the shipped one for images with this many `axes`."""
    model = read_model_file(path or SHIPPED[axes], SegmenterSpec)
    if model.spec.axes != axes:
        raise InputError(
            f"{path}: the model is for {KINDS[model.spec.axes]}, and these are {KINDS[axes]}. "
            "Train one on them, or leave out --model."
        )
    return model
