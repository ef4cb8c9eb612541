"""The settings that every kind of training has."""

from pydantic import Field

from screen.frozen import Frozen


class Budget(Frozen):
    minutes: float = Field(5, gt=0)
    """The time to train for. The learning rate's schedule fits itself to it."""
    steps: int | None = Field(None, ge=1)
    """Train for this many batches instead, which makes the result repeatable."""
    epochs: int = Field(8, ge=1)
    """The number of equal parts of the training. Each ends with validation and a checkpoint."""
    seed: int = Field(0, ge=0)
