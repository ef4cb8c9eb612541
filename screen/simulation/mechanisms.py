"""What a perturbation does to a cell. Nothing here sets a measure: those follow from `culture`."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Mechanism:
    protrusion: float = 1.0
    """The force with which a cell crawls, relative to mock."""
    adhesion: float = 1.0
    """The strength of its junctions, relative to mock."""
    division: float = 0.011
    """Divisions an hour, for a cell with room."""
    death: float = 0.0005
    """Deaths an hour."""


MOCK = Mechanism()
MECHANISMS = {
    "mock": MOCK,
    "weak_protrusion": replace(MOCK, protrusion=0.44),
    "weak_adhesion": replace(MOCK, adhesion=0.12),
    "toxic": replace(MOCK, protrusion=0.5, division=0.0, death=0.035),
    "non_dividing": replace(MOCK, division=0.0),
    "fast": replace(MOCK, protrusion=1.4),
}
