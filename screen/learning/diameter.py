"""An estimate of the cells' width, the images to take it from, and how it is told to the user."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

log = logging.getLogger(__name__)
ENOUGH_IMAGES, ENOUGH_CELLS, MOST_IMAGES = 6, 1500, 32
"""Sampling stops with enough images that show cells and enough cells, or with the most such images."""


class Size(NamedTuple):
    diameter: float
    images: int
    """How many of the sampled images showed cells."""
    lowest: float
    highest: float
    """The range of the estimates from single images, leaving out those with few cells."""

    @property
    def mixed(self) -> bool:
        """Whether the images differ too much for one diameter: those of one screen vary less."""
        return self.highest > 2.5 * self.lowest


def combine(estimates: Iterable[tuple[float, float] | None]) -> Size | None:
    """Pool images' (diameter, number of cells), taking only as many as are needed.

    An empty image casts no vote, and a nearly empty one few.
    """
    found = []
    for estimate in filter(None, estimates):
        found.append(estimate)
        if len(found) >= (ENOUGH_IMAGES if sum(cells for _, cells in found) >= ENOUGH_CELLS else MOST_IMAGES):
            break
    if not found:
        return None
    diameters, cells = np.transpose(found)
    diameter = np.quantile(diameters, 0.5, weights=np.minimum(cells, 100), method="inverted_cdf")
    sure = diameters[cells >= min(10, cells.max())]
    return Size(round(float(diameter), 1), len(found), float(sure.min()), float(sure.max()))


def announce(size: Size | None, otherwise: float) -> float | None:
    """Say what was found, and return the diameter."""
    if size:
        log.info(
            "Cells are about %g px wide (%.1f to %.1f in %d sampled image%s). To override this, "
            "give --diameter.",
            *(size.diameter, size.lowest, size.highest, size.images, "s" * (size.images > 1)),
        )
        return size.diameter
    log.warning(
        "The sampled images show no cells to estimate the diameter from, so cells are looked for at %g px. "
        "If they have another width, give --diameter.",
        otherwise,
    )
    return None
