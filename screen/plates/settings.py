"""The `controls` section of the settings."""

from screen.frozen import Frozen


class Controls(Frozen):
    """Perturbations that are controls, for a plate map that has no `role` column."""

    negative: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
