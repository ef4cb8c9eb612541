"""Finding fibres without labels: bright things that run straight for many nuclei's widths."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from screen.learning.grid import Grid

LENGTH, DIRECTIONS = 7, 18
"""Of the lines that are tried in the xy plane. Their length is in nuclei's widths."""
ANGLES = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
DIMMEST, MOST_EXCESS, EVENNESS = 0.07, 1.4, 0.7


def bare_fibres(stack: NDArray[np.float32], diameter: float) -> NDArray[np.bool_]:
    """Return voxels that are surely fibre: on such a line, and neither much brighter than it nor beside that.

    The stack has cubic voxels, and its nuclei are about 1 bright.
    """
    half = Grid.scaled(stack.shape, 0.5)
    small = half.read(stack, half.whole) - np.float32(np.percentile(stack[::2, ::2, ::2], 25))
    reach, along_lines = round(LENGTH * diameter / 4), np.zeros_like(small)
    for angle in ANGLES:
        line = np.zeros((1, 2 * reach + 1, 2 * reach + 1), bool)
        y, x = (
            np.rint(np.outer((np.sin(angle), np.cos(angle)), np.arange(-reach, reach + 1))).astype(int)
            + reach
        )
        line[0, y, x] = True
        np.maximum(along_lines, ndimage.grey_opening(small, footprint=line), out=along_lines)
    excess = small > MOST_EXCESS * ndimage.maximum_filter(along_lines, 3) + DIMMEST / 2
    bare = ndimage.binary_dilation(along_lines > DIMMEST) & ~ndimage.binary_dilation(excess)
    whole = Grid(half.shape, stack.shape)
    return whole.read(bare, whole.whole) > 0.5


def on_fibres(stack: NDArray[np.float32], centres: NDArray, diameter: float) -> NDArray[np.bool_]:
    """Say through which of the (n, 3) `centres` some straight line stays about as bright as the centre is.

    Along a row of nuclei the brightness rises and falls. This looks under three widths away.
    """
    ways = np.column_stack([np.zeros(DIRECTIONS), np.sin(ANGLES), np.cos(ANGLES)])
    steps = np.linspace(-2.5, 2.5, 21)[:, None] * diameter
    points = np.rint(centres[:, None, None] + ways[:, None] * steps).astype(int)
    last, corners = np.subtract(stack.shape, 1), list(product((-1, 1), repeat=3))
    lines = np.mean([stack[tuple((points + corner).clip(0, last).T)].T for corner in corners], axis=0)
    low, high = np.quantile(lines, [0.05, 0.75], axis=2)
    own = lines[:, :, len(steps) // 2]
    return np.asarray(((low > EVENNESS * own) & (EVENNESS * high < own) & (low > DIMMEST)).any(axis=1))
