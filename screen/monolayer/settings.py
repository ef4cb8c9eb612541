"""The `monolayer` section of the settings."""

from typing import Literal

from pydantic import Field

from screen.frozen import Frozen


class MonolayerSettings(Frozen):
    """How centres become measures. Each default is the corrected step; the other choice is DeepScratch's."""

    min_cells: int = Field(40, ge=37)
    """A field with fewer cells is `low_count`. The 36th neighbour needs 37."""

    wound: Literal["adaptive", "fixed"] = "adaptive"
    """`adaptive` scales with the cells' spacing, masks the outside of the well, requires a gap that chance
    would not leave, and anchors on the first time. `fixed` takes, at each time, the largest region that
    `box_px` and `opening_px` leave empty, with the parts in line with it."""

    box_px: int = Field(13, ge=1)
    """For a `fixed` wound, the side of the square that each cell occupies."""

    opening_px: int = Field(35, ge=1)
    """For a `fixed` wound, the diameter of the disc that must fit in a gap."""

    max_drift: float = Field(0.15, ge=0, le=1)
    """How far the plate may shift between times, as a share of a field's shorter side."""

    normalise: Literal["bounded", "plain"] = "bounded"
    """`plain` divides local cell density by the distance to the wound's centre. `bounded` keeps that
    distance from falling below three cell spacings."""

    expected_neighbours: Literal["side_weighted", "share"] = "side_weighted"
    """The null for co-occurrence: a neighbour is drawn in proportion to its sides, or by share alone."""

    change: Literal["log_ratio", "fold"] = "log_ratio"
    """`log_ratio` gives log2(last / first) for positive quantities and last − first for the rest.
    `fold` gives last / first for all."""

    max_saturated: float = Field(0.4, gt=0, le=1)
    """An image with a larger share of its pixels clipped is `saturated`."""

    max_blur: float = Field(0.47, gt=0)
    """An image whose blur exceeds this many diameters is `out_of_focus`."""
