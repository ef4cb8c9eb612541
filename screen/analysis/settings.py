"""The `analysis` section of the settings."""

from screen.frozen import Frozen


class AnalysisSettings(Frozen):
    pass
