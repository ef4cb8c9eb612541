"""The `analysis` section of the settings."""

from typing import Literal

from pydantic import Field

from screen.frozen import Frozen


class AnalysisSettings(Frozen):
    readout: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The column to score. By default `closure`, or `wound_fraction` for plates imaged once."""
    fdr: float = Field(default=0.05, gt=0, lt=1)
    """The false discovery rate that `hit` holds."""
    reference: Literal["auto", "samples", "negatives"] = "auto"
    """What each plate is normalised by. `auto` takes its samples, unless they are few or mostly hits."""
    position_effects: bool = True
    """Remove row, column and edge effects, and set aside a position that fails on every plate."""
    adjust_closure: bool = True
    """Adjust closure for the starting width and density."""
    shared_noise: float = Field(default=0.5, ge=0)
    """Noise that replicates share, as a multiple of a well's own, where the screen is too small to fit it."""
    toxic_below: float = Field(default=0.6, ge=0, le=1)
    """A hit with less than this share of the reference's cells, or of its growth, is `toxic`."""
    min_z_prime: float | None = Field(default=None, le=1)
    """Set aside a plate whose robust Z' is below this. By default such a plate is only flagged."""
    pictured_wells: int = Field(default=240, ge=0)
    """The most wells that the report shows pictures of, the strongest hits first."""
    seed: int = Field(default=0, ge=0)
    """For shuffling labels."""
