"""Finding fibres without labels: bright things that run straight for many nuclei's widths."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from screen.learning.grid import Grid

LENGTH, DIRECTIONS = 7, 18
"""Of the lines that are tried in the xy plane. Their length is in nuclei's widths."""
DIMMEST, MOST_EXCESS = 0.07, 1.4


def bare_fibres(stack: NDArray[np.float32], diameter: float) -> NDArray[np.bool_]:
    """Return voxels that are surely fibre: on such a line, and neither much brighter than it nor beside that.

    The stack has cubic voxels, and its nuclei are about 1 bright.
    """
    half = Grid.scaled(stack.shape, 0.5)
    small = half.read(stack, half.whole) - np.float32(np.percentile(stack[::2, ::2, ::2], 25))
    reach, along_lines = round(LENGTH * diameter / 4), np.zeros_like(small)
    for angle in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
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
