"""What to simulate. The defaults follow DeepScratch's screen."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from screen.frozen import Frozen

Spread = Annotated[float, Field(ge=0, le=0.5)]
Side = Annotated[int, Field(ge=128)]
Extent = Annotated[int, Field(ge=8, le=2048)]
Step = Annotated[float, Field(ge=0.1, le=10)]


def _distinct_in_order(times: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted(set(times)))


class Spreads(Frozen):
    """Coefficients of variation."""

    closure: Spread = 0.1
    cells: Spread = 0.1
    width: Spread = 0.1


class ScaffoldExperiment(Frozen):
    conditions: dict[
        str, tuple[Annotated[int, Field(ge=0, le=10**5)], Annotated[float, Field(gt=0, le=100)]]
    ] = Field({"smooth": (60, 1.6), "porous": (90, 2.5)}, min_length=1, max_length=16)
    """For each: the nuclei in a specimen at the first time, and their fold change by the last."""
    specimens: int = Field(3, ge=1, le=24)
    """Of each condition, at each time."""
    times_h: tuple[Annotated[float, Field(ge=0)], ...] = Field((24.0, 72.0), min_length=1)
    between_specimens: Spread = 0.08
    cell_type: Literal["epithelial", "fibroblast", "scattered"] = "epithelial"
    shape: tuple[Extent, Extent, Extent] = (32, 192, 192)
    voxel_size: tuple[Step, Step, Step] = (1.5, 0.83, 0.83)

    _in_order = field_validator("times_h")(_distinct_in_order)


class SimulationSettings(Frozen):
    assay: Literal["scratch", "scaffold"] = "scratch"
    """For `scaffold`, only the section of that name and the seed apply."""
    scaffold: ScaffoldExperiment = ScaffoldExperiment()
    plates: int = Field(2, ge=1)
    wells: int = Field(96, ge=1, le=384)
    """On each plate."""
    layout: Literal["auto", "screen", "pilot"] = "auto"
    """`screen` has controls in the first and last columns and a library of genes between. `pilot` repeats
    the known mechanisms over the plate. `auto` is `screen` for 96 wells or more."""
    replicates: int = Field(2, ge=1)
    """How many plates in a row hold the same genes."""
    hit_rate: float = Field(0.1, ge=0, le=1)
    """The share of genes with a mechanism other than mock's."""
    shuffle: bool = False
    """Give each plate's contents a random order of their own, so that position says nothing."""

    shape: tuple[Side, Side] = (512, 1392)
    times_h: tuple[Annotated[float, Field(ge=0)], ...] = Field((0.0, 24.0), min_length=1)
    """Hours after the scratch."""
    gap: Literal["band", "round"] = "band"
    wound_fraction: float = Field(0.4, gt=0, le=0.6)
    """The share of the image that a band takes. A round gap takes that of the largest square in it."""
    density: float = Field(0.0055, ge=0.001, le=0.02)
    """Cells per px² at the scratch."""
    drift_px: float = Field(4.0, ge=0)
    """The deviation, along each axis, of where the plate is set down."""

    between_wells: Spreads = Spreads(width=0.15)
    between_plates: Spreads = Spreads()
    edge_effect: Spread = 0.05
    """How much less the outermost wells close, and how many fewer cells they have."""

    stain: Literal["nuclei", "outlines", "cells", "mixed"] = "nuclei"
    nucleus_px: float = Field(8.0, ge=2)
    points_only: bool = False
    """Write `points.csv` in place of images."""
    seed: int = Field(0, ge=0)

    _in_order = field_validator("times_h")(_distinct_in_order)
