"""The `segmenter` section of the settings: how a segmenter is trained."""

from pydantic import Field

from screen.frozen import Frozen
from screen.learning.budget import Course
from screen.learning.model_file import Width
from screen.segmentation.spec import GanSpec

DIAMETER, CROP, BATCH = {2: 14.0, 3: 9.0}, {2: 80, 3: 40}, {2: 10, 3: 2}
WIDTHS = {2: (24, 48), 3: (16, 48)}
GAN = {2: GanSpec(width=12, critic_width=16, crop=64), 3: GanSpec(crop=24)}
"""The defaults, by the images' number of axes."""


class GanRecipe(Frozen):
    network: GanSpec | None = None
    """By default, one that is small enough for a CPU."""
    share: float = Field(0.5, gt=0, lt=1)
    """Its share of the minutes, or of the steps. The rest is for distilling."""
    batch: int = Field(2, ge=1)
    learning_rate: float = Field(1e-3, gt=0)
    guided: float = Field(0.4, ge=0, le=1)
    """The share of its training over which a threshold's masks, fading out, also guide the encoder."""


class SegmenterRecipe(Course):
    minutes: float = Field(20, gt=0)
    network_diameter: float | None = Field(None, ge=4, le=64)
    """The width in voxels to which nuclei are rescaled. Given this or `widths`, training starts afresh."""
    widths: tuple[Width, Width] | None = None
    batch: int | None = Field(None, ge=1)
    learning_rate: float = Field(5e-3, gt=0)
    distil: bool = True
    """Without masks, go on from the GAN to a compact segmenter. Otherwise the model is the GAN itself."""
    gan: GanRecipe = GanRecipe()
