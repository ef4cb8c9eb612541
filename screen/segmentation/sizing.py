"""Estimating how wide an image's nuclei are."""

import numpy as np

from screen.learning.grid import Grid
from screen.segmentation.nuclei import Nucleus, typical_width
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.threshold import guess_width
from screen.segmentation.volume import Volume
from screen.tiling import Region, Tile

NARROWEST, WIDER, MOST_ROUNDS, SETTLED = 4.0, 1.7, 5, 1.08
SAMPLE_SIDE = {2: 512, 3: 96}


def size_one(segmenter: Segmenter, volume: Volume) -> tuple[float, int] | None:
    """Return the nuclei's width in pixels and how many showed it, or None if the image shows none.

    A threshold makes the first guess. The network is then shown a part of the image at the width that it
    last found there, until that settles.
    """
    guess = guess_width(volume)
    # It starts too wide: shown too narrow a width, the network splits nuclei, and so confirms it.
    for start in (WIDER * guess, guess) if guess else (2 * segmenter.spec.diameter,):
        if size := _settle(segmenter, volume, start):
            return size
    return None


def _settle(segmenter: Segmenter, volume: Volume, width: float) -> tuple[float, int] | None:
    for _ in range(MOST_ROUNDS):
        if not (found := typical_width(nuclei := sample(segmenter, volume, tried := width))):
            return None
        width = max(found, NARROWEST, tried / 2)
        if 1 / SETTLED < width / tried < SETTLED:
            break
    return round(width, 1), len(nuclei)


def sample(segmenter: Segmenter, volume: Volume, diameter: float) -> list[Nucleus]:
    """Return the nuclei in the brightest part of an image."""
    grid = volume.grid(diameter, segmenter.spec.diameter)
    window = _brightest(volume, grid, SAMPLE_SIDE[len(grid.shape)], diameter)
    return segmenter.in_tile(volume, grid, Tile(window, window), volume.levels(diameter))


def _brightest(volume: Volume, grid: Grid, side: int, diameter: float) -> Region:
    """Return a window of the grid round the place where blocks a few nuclei wide are brightest."""
    centre = np.zeros(len(grid.shape))
    if max(grid.shape) > side:
        coarse = volume.grid(diameter, 0.3)
        blocks = coarse.read(volume.voxels, coarse.whole)
        centre = grid.from_source(coarse.to_source(np.array(np.unravel_index(blocks.argmax(), blocks.shape))))
    starts = np.clip(centre - side / 2, 0, np.maximum(np.subtract(grid.shape, side), 0)).astype(int).tolist()
    return tuple(slice(start, min(start + side, n)) for start, n in zip(starts, grid.shape, strict=True))
