"""What a detector's file says about itself."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from screen.frozen import Frozen
from screen.learning.model_file import Description, ModelFile, Width, read_model_file

SHIPPED = Path(__file__).with_name("cells.safetensors")
NETWORK_DIAMETER = 8.0
"""The cell width, in pixels, to which images are rescaled."""
SAME_SCALE = 1.2
"""Cells within this factor of `NETWORK_DIAMETER` are seen unscaled. Training covers a wider range."""


class NetworkSpec(Frozen):
    architecture: Literal["compact", "unet", "resnet"] = "compact"
    """`unet` is the published network, and `resnet` its variant with residual blocks on the way down."""
    widths: tuple[Width, Width, Width] = (16, 32, 48)
    """The compact network's maps at a half, a quarter and an eighth of the image's size."""
    maps: Width = 48
    """The published networks' maps at every level."""
    scaling: Literal["levels", "12-bit"] = "levels"
    """`levels` adapts to each image. `12-bit` divides by 4,095, as published."""

    @property
    def rescales(self) -> bool:
        """Whether images are resized by cell diameter. The published networks see them as they are."""
        return self.architecture == "compact"

    @property
    def stride(self) -> int:
        return 8 if self.architecture == "compact" else 16

    @property
    def reach(self) -> int:
        """The farthest that an input pixel can lie from an output pixel that it affects."""
        return 44 if self.architecture == "compact" else 79

    def scale(self, diameter: float | None) -> float:
        """Return the factor by which an image with cells of this width is resized."""
        scale = NETWORK_DIAMETER / diameter if diameter and self.rescales else 1.0
        return 1.0 if 1 / SAME_SCALE <= scale <= SAME_SCALE else scale


class PeakSpec(Frozen):
    threshold: float = Field(0.4, gt=0, lt=1)
    """The belief that a peak must exceed."""
    relative: bool = False
    """Take the threshold as a share of the image's highest belief, as published."""
    window: Literal[3, 5, 7] = 5
    """A peak is the highest pixel in a square of this side."""
    refine: bool = True
    """Give one point a plateau, to a fraction of a pixel. Otherwise every maximal pixel is a cell."""


class ModelSpec(Description):
    task: Literal["detect"] = "detect"
    network: NetworkSpec = NetworkSpec()
    peaks: PeakSpec = PeakSpec()
    transmitted: bool = False
    """Whether it may have learnt from transmitted light, and so is trusted to count cells there."""
    unsure_widening: float = Field(1.0, ge=1, le=2)
    """How much wider cells are than the size head says, in images where the network is unsure of them."""

    @property
    def halo(self) -> int:
        return self.network.reach + self.peaks.window // 2 + 1


DetectorFile = ModelFile[ModelSpec]


def read_model(path: Path | None) -> DetectorFile:
    """Read the detector at `path`, or the shipped one."""
    return read_model_file(path or SHIPPED, ModelSpec)
