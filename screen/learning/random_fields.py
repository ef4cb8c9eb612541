"""Smooth random fields, which stand for chromatin and for uneven glow."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from screen.learning.grid import Grid


def texture(shape: tuple[int, ...], grain: NDArray, rng: Generator) -> NDArray[np.float32]:
    """Return noise of deviation about 1, which varies over `grain` voxels along each axis."""
    coarse = rng.standard_normal(Grid.scaled(shape, 1 / np.maximum(2 * grain, 1)).shape, np.float32)
    grid = Grid(coarse.shape, shape)
    return 1.5 * grid.read(coarse, grid.whole)
