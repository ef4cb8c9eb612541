"""How an image is cut up for a model, and its tiles' cells put together. Planning this needs no torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.detection.spec import ModelSpec
from screen.learning.grid import Grid
from screen.tiling import Tile, cut_tiles

VERSION = 1
"""Raise this with any change to an image's points or quality, so that stored ones are found again."""
LARGEST_GRID_TILE = 2560


class Cells(NamedTuple):
    points: NDArray[np.float32]
    """(n, 2): y and x in source pixels, with 0 the centre of the first pixel."""
    scores: NDArray[np.float32]


def lay_out(
    shape: tuple[int, ...], spec: ModelSpec, diameter: float | None, tile: int
) -> tuple[Grid, list[Tile]]:
    """Return an image's grid, and tiles on it that each answer for about `tile` source pixels a side."""
    scale = spec.network.scale(diameter)
    grid = Grid.scaled(shape, scale)
    side = min(int(np.ceil(tile * scale)), LARGEST_GRID_TILE)
    return grid, cut_tiles(grid.shape, side, spec.halo, spec.network.stride)


def join_tiles(parts: Sequence[Cells], spec: ModelSpec) -> Cells:
    """Return an image's cells, ordered by y and then x whatever the tiles were."""
    points, scores = (np.concatenate(values) for values in zip(*parts, strict=True))
    order = np.lexsort(points.T[::-1])
    if spec.peaks.relative and len(order):
        scores = scores / scores.max()
        order = order[scores[order] > spec.peaks.threshold]
    return Cells(points[order], scores[order])
