"""Which channel to find cells in."""

import re
from collections.abc import Sequence

from screen.errors import InputError

_NUCLEAR = re.compile(r"dapi|hoechst|nucle|dna|draq|h2b", re.IGNORECASE)


def choose_channel(plate: str, channels: Sequence[str], asked: str | None) -> str:
    """Return the channel that was asked for, or else the only one, or else the only nuclear one."""
    listed = ", ".join(channels)
    if asked is not None:
        found = (
            [asked]
            if asked in channels
            else [name for name in channels if name.casefold() == asked.casefold()]
        )
        if len(found) != 1:
            raise InputError(f"Plate {plate} has no channel {asked!r}. Give --channel one of: {listed}.")
        return found[0]
    found = list(channels) if len(channels) == 1 else [name for name in channels if _NUCLEAR.search(name)]
    if len(found) != 1:
        raise InputError(
            f"Plate {plate}: it is unclear which channel shows the cells. Give --channel one of: {listed}."
        )
    return found[0]
