"""What every kind of multi-plane file is reduced to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from numpy.typing import NDArray

from screen.plates.sources import Scale
from screen.plates.wells import WELL, spell_well

_POSITION = re.compile(rf"(?:\d+-)?(?:Well ?)?({WELL})(?:[-_ #]+(?:Site|P|Pos|R|Region)?[_ ]?\d+)?")


@dataclass(frozen=True)
class Series:
    """One position, scene or image of a file."""

    name: str
    shape: tuple[int, int, int, int, int]
    """Along t, c, z, y and x."""
    scale: Scale = Scale()  # noqa: RUF009
    channels: Sequence[str | None] = ()
    emission: Sequence[float | None] = ()
    seconds: Sequence[float] = ()
    """When each time point was taken, if known."""
    well: str | None = None
    """Only where the file's own plate layout says so."""
    beside: tuple[str, ...] = ()
    unusable: str | None = None
    note: str | None = None


class Stack(Protocol):
    series: list[Series]

    def plane(self, series: int, t: int, c: int, z: int) -> NDArray:
        """Return the pixels along y and x, and then any colours."""

    def close(self) -> None: ...


def wells_in_names(names: Sequence[str]) -> list[str] | None:
    """Return the wells of positions named as `B2`, `B2-Site_0` or `B02#3`, if all are.

    P1, P2 ... and S1, S2 ... count positions and scenes, so a single row past H is not believed.
    """
    wells = [spell_well(found[1]) for name in names if (found := _POSITION.fullmatch(name))]
    rows = {well[0] for well in wells}
    return wells if wells and len(wells) == len(names) and (len(rows) > 1 or min(rows) <= "H") else None
