"""The settings of training."""

from typing import Literal

from pydantic import Field

from screen.detection.spec import NetworkSpec, PeakSpec
from screen.learning.budget import Course


class Recipe(Course):
    network: NetworkSpec | None = None
    """Train this network from scratch. By default, fine-tune `model`, or the shipped model."""
    peaks: PeakSpec | None = None
    """How peaks are found; by default as in the starting model. The threshold is tuned on held-out images."""
    sigma: float = Field(1.3, gt=0, le=8)
    """The deviation of a cell's Gaussian in the belief map, in the network's pixels."""
    loss: Literal["cross-entropy", "squared"] = "cross-entropy"
    optimizer: Literal["muon", "adam"] = "muon"
    """`muon` warms up and then decays. `adam` keeps one learning rate, as published."""
    learning_rate: float = Field(3e-3, gt=0)
    batch: int = Field(32, ge=1)
    crop: int = Field(64, ge=16, multiple_of=16)
    on_cell: float = Field(0.8, ge=0, le=1)
    """The share of crops chosen to hold a cell. The rest fall anywhere."""
    augmentation: Literal["full", "published"] = "full"
    best_by: Literal["f1", "loss"] = "f1"
    """What chooses among the epochs, on the held-out images."""
    emphasis: dict[str, float] = Field(default_factory=dict)
    """For a stain whose centres are uncertain, how many times more a missed centre costs than a false one.
    It lifts that stain's peaks, so that one threshold serves all."""
    transmitted: bool | None = None
    """Whether the images are in transmitted light. By default, `train` judges that from them."""
