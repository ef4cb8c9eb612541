"""Cells per area, counting only the ground on which a cell could have been seen."""

import numpy as np

from screen.monolayer.front import Wound
from screen.monolayer.sheet import Sheet

SIGMA = 2.0
"""In spacings. The kernel then averages over about as many cells as the 36th neighbour does."""
FRONT_BINS = (0, 2, 4, 8, 16, 32)
"""In spacings from the front."""


def corrected_density(sheet: Sheet, tissue: np.ndarray) -> np.ndarray:
    """At each cell, in cells per px²: a Gaussian-weighted count over the weighted area of `tissue`.

    A straggler is in no tissue, and gets the weighted count alone.
    """
    grid, sigma = sheet.grid, SIGMA * sheet.spacing
    count = grid.smooth(sheet.counts, sigma, "constant").ravel()[sheet.nodes]
    ground = grid.smooth(tissue.astype(np.float32), sigma, "constant").ravel()[sheet.nodes]
    settled = ground > 0.2
    ground = np.where(settled, ground, 1) * np.float32(grid.node_area)
    density, own = count / ground, settled * np.float32(grid.node_area / (2 * np.pi * sigma**2)) / ground
    if not settled.any():
        return density
    # A cell always sees itself. Among random points that is all surplus; in a lattice it is none, as the
    # others keep away. The surplus is the excess of the mean over cells above the mean over the ground.
    overall = sheet.counts[tissue].mean() / grid.node_area
    surplus = np.clip((density[settled].mean() - overall) / own[settled].mean(), 0, 1)
    return np.maximum(density - np.float32(surplus) * own, own / 2)


def tally(sheet: Sheet, region: np.ndarray) -> np.ndarray:
    """The number of cells in a region, and its area in px²."""
    return np.array([sheet.cells_in(region), sheet.grid.area(region)])


def tally_from_front(sheet: Sheet, wound: Wound, spacing: float) -> np.ndarray:
    """(bins, 2): `tally` between each two of `FRONT_BINS`."""
    within = [tally(sheet, sheet.inside & (wound.distance < edge * spacing)) for edge in FRONT_BINS]
    return np.diff(within, axis=0)
