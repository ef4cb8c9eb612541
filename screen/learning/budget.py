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


class Course(Budget):
    """A budget, and how labelled images are used within it."""

    held_out: float = Field(0.15, gt=0, lt=1)
    """The share of the images kept out of training, to choose the weights."""
    shares: dict[str, float] = Field(default_factory=dict)
    """Each stain's share of a batch, by its folder. By default they are equal."""
    credit: str = ""
    """Whose images and labels these are. It is stored in the model."""

    def credit_after(self, earlier: str) -> str:
        """Return the credit of a model that is fine-tuned from one with the `earlier` credit."""
        return f"{self.credit} Fine-tuned from: {earlier or 'a model with no credit'}".strip()
