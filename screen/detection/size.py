"""An estimate of the cells' width, the images to take it from, and how it is told to the user."""

import logging
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from screen.detection.spec import NETWORK_DIAMETER

log = logging.getLogger(__name__)
T = TypeVar("T")
MOST_SAMPLED = 96


class Size(NamedTuple):
    diameter: float
    images: int
    """How many of the sampled images showed cells."""
    lowest: float
    highest: float
    """The range of the estimates from single images, leaving out those with few cells."""


def spread_out(items: Sequence[T], count: int = MOST_SAMPLED) -> list[T]:
    """Return up to `count` of `items`, in an order such that any first few are spread over them all."""
    golden = (int((n * 0.618033988749895) % 1 * len(items)) for n in range(3 * count))
    return [items[place] for place in dict.fromkeys(golden)][:count] if items else []


def announce(size: Size | None) -> float | None:
    """Say what was found, and return the diameter."""
    if size:
        log.info(
            "Cells are about %g px wide (%.1f to %.1f in %d sampled image%s). To override this, give --diameter.",
            *(size.diameter, size.lowest, size.highest, size.images, "s" * (size.images > 1)),
        )
        return size.diameter
    log.warning(
        "The sampled images show no cells to estimate the diameter from, so cells are looked for at %g px. "
        "If they have another width, give --diameter.",
        NETWORK_DIAMETER,
    )
    return None
