"""How evenly the cells of a sheet are spread: the yardstick for its gaps."""

from dataclasses import dataclass

import numpy as np

from screen.monolayer.sheet import Sheet

LEAST_DISPERSION = 0.7
"""Even a very regular sheet loses a cell here and there."""


@dataclass(frozen=True)
class Texture:
    cell_area: float
    """In px²."""
    dispersion: float
    """The variance of local counts over their mean: 0 for a lattice, 1 for random points, more for clumps."""
    grain: float
    """The spacing of the random pattern that would leave holes as large as this tissue's, in pixels."""

    @property
    def worst_dispersion(self) -> float:
        """For judging chance. Colonies are too large for the dispersion to see, but show in the grain."""
        return max(self.dispersion, LEAST_DISPERSION, 0.8 * self.grain**2 / self.cell_area)

    @property
    def setback(self) -> float:
        """How far, in pixels, a gap's rim lies beyond the line along which the sheet was cut.

        The rim touches the centres of the outermost cells and dips between them, the deeper the less even
        the sheet is. The lines are fitted to cut patterns, from a lattice to colonies.
        """
        spacing = self.cell_area**0.5
        return max(min(0.27 + 0.19 * self.dispersion, 0.9) * spacing, self.grain - 0.6 * spacing)


def measure_grain(sheet: Sheet, gaps: np.ndarray) -> float:
    """Outside the mask `gaps`. Random points of spacing s lie at a mean square distance of s² / π."""
    depths = sheet.depth[sheet.inside & ~gaps]
    return max(float(np.sqrt(np.pi * (depths @ depths) / max(len(depths), 1))), sheet.grid.step)


def measure_texture(sheet: Sheet, gaps: np.ndarray, least_grain: float = 0) -> Texture:
    """Of the tissue outside the mask `gaps`."""
    grid, tissue = sheet.grid, sheet.inside & ~gaps
    grain = max(measure_grain(sheet, gaps), least_grain)
    cells = max(sheet.cells_in(tissue), 1)
    cell_area = max(grid.area(tissue), grid.node_area) / cells
    # The cells on a gap's rim were picked by it, and are no fair sample.
    tissue &= ~grid.dilate(gaps, cell_area**0.5 / 2)
    sample, sigma = sheet.cells_in(tissue), 0.8 * cell_area**0.5
    if not sample:
        return Texture(cell_area, np.inf, grain)
    mean = np.float32(sample / np.count_nonzero(tissue))
    surplus = grid.smooth((sheet.counts - mean) * tissue, sigma, "constant").ravel()
    dispersion = float(surplus @ surplus) * 4 * np.pi * sigma**2 / (sample * grid.node_area)
    # A small sample reads low: its mean is its own, and much of it lies at an edge.
    return Texture(cell_area, dispersion * (1 + 55 / cells), grain)
