"""Labelled images, for training and scoring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Example:
    name: str
    image: NDArray
    points: NDArray
    """(n, 2): y and x of each cell's centre."""
    diameter: float | None = None
    """The typical width of the image's cells, in its pixels, where known."""
    widths: NDArray | None = None
    """Each cell's own width, where known. A wider cell has a wider peak."""
    stain: str = ""
    """Training draws evenly from each stain's images, or by the shares that it is given."""

    @property
    def has_cells(self) -> bool:
        return len(self.points) > 0

    @classmethod
    def from_mask(cls, name: str, image: NDArray, mask: NDArray, stain: str = "") -> "Example":
        """Take centroids and equivalent diameters from a mask with one positive integer a cell."""
        y, x = np.nonzero(mask)
        _, cell, areas = np.unique(mask[y, x], return_inverse=True, return_counts=True)
        points = np.stack([np.bincount(cell, y), np.bincount(cell, x)], axis=1) / areas[:, None]
        widths = np.sqrt(4 * areas / np.pi)
        return cls(name, image, points, float(np.median(widths)) if len(widths) else None, widths, stain)
