"""Removing hot pixels from an image that is to be enlarged, which would make them as wide as nuclei."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from screen.learning.grid import Plane
from screen.tiling import Region


class Despeckled:
    """A plane whose pixels are cut down to their second brightest neighbour, if `excess` above it.

    A thin line survives that, and a pair of hot pixels does not.
    """

    def __init__(self, plane: Plane, excess: float) -> None:
        self.plane, self.shape, self.excess = plane, plane.shape, excess

    def __getitem__(self, region: Region) -> NDArray:
        wider = tuple(
            slice(max(r.start - 1, 0), min(r.stop + 1, n)) for r, n in zip(region, self.shape, strict=True)
        )
        lacking = [(1 - r.start + w.start, 1 - w.stop + r.stop) for r, w in zip(region, wider, strict=True)]
        padded = np.pad(self.plane[wider], lacking, mode="reflect")
        rows, columns = (length - 2 for length in padded.shape)
        around = [padded[y : y + rows, x : x + columns] for y, x in product(range(3), repeat=2)]
        pixels = around.pop(4)
        first, second = np.maximum(*around[:2]), np.minimum(*around[:2])
        for neighbour in around[2:]:
            np.maximum(second, np.minimum(first, neighbour), out=second)
            np.maximum(first, neighbour, out=first)
        return np.where(pixels > second + np.float32(self.excess), second, pixels)
