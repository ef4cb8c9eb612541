"""The `scaffold` section of the settings."""

from pydantic import Field

from screen.frozen import Frozen


class ScaffoldSettings(Frozen):
    fragment_below: float = Field(0.4, ge=0, lt=1)
    """An object whose equivalent diameter is under this share of the nuclei's width is a fragment."""
    fades_below: float = Field(0.6, gt=0, lt=1)
    """A specimen is flagged if its nuclei keep under this share of their signal through its depth."""
    slab_um: float = Field(10, ge=0.1)
    """The step of the depth profile."""
