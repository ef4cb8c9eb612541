"""What a model file says about itself. Reading it needs no torch and runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from screen.errors import InputError
from screen.frozen import Frozen

FORMAT_VERSION = 1
METADATA_KEY, CHECKSUM_KEY = "platescreen", "weights_sha256"
SHIPPED = Path(__file__).with_name("cells.safetensors")
NETWORK_DIAMETER = 8.0
"""The cell width, in pixels, to which images are rescaled."""
SAME_SCALE = 1.2
"""Cells within this factor of `NETWORK_DIAMETER` are seen unscaled. Training covers a wider range."""

Width = Annotated[int, Field(ge=1, le=512)]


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


class ModelSpec(Frozen):
    format_version: int = FORMAT_VERSION
    task: Literal["detect"] = "detect"
    network: NetworkSpec = NetworkSpec()
    peaks: PeakSpec = PeakSpec()
    transmitted: bool = False
    """Whether it may have learnt from transmitted light, and so is trusted to count cells there."""
    credit: str = ""
    """Whose data and labels the model learnt from."""
    training: dict[str, object] = Field(default_factory=dict)
    """The settings that it was trained with."""
    scores: dict[str, float] = Field(default_factory=dict)
    """F1, precision and recall on the images held out of training."""

    @property
    def halo(self) -> int:
        return self.network.reach + self.peaks.window // 2 + 1


class ModelFile(Frozen):
    """A checked model, as bytes, so that it reaches workers that share no disk with the client."""

    name: str
    spec: ModelSpec
    digest: str
    content: bytes = Field(repr=False)

    def __hash__(self) -> int:
        return hash(self.digest)


def checksum(content: bytes) -> str:
    """Digest the weights of a safetensors file: all that follows its header, whose length comes first."""
    return hashlib.sha256(content[8 + int.from_bytes(content[:8], "little") :]).hexdigest()


def read_model(path: Path | None) -> ModelFile:
    """Read the model at `path`, or the shipped one. A path that is not a model is an error."""
    from safetensors import SafetensorError, safe_open

    path = path or SHIPPED
    advice = "Give a file written by `platescreen train`, or leave out --model to use the shipped model."
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file. {advice}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        described = json.loads(metadata[METADATA_KEY])
        if described["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: the model has format {described['format_version']}, and this platescreen reads "
                f"up to {FORMAT_VERSION}. Upgrade platescreen."
            )
        spec = ModelSpec.model_validate(described)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: the file is damaged, or is not safetensors ({error}). {advice}") from error
    except (KeyError, TypeError, json.JSONDecodeError, ValidationError) as error:
        raise InputError(f"{path}: this is not a platescreen detector. {advice}") from error
    content = path.read_bytes()
    if metadata.get(CHECKSUM_KEY, checksum(content)) != checksum(content):
        raise InputError(
            f"{path}: the file is damaged: its weights do not match their checksum. Copy it again."
        )
    return ModelFile(name=str(path), spec=spec, digest=hashlib.sha256(content).hexdigest(), content=content)
