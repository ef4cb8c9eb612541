"""What a threshold alone can tell: a baseline for every score, and a first guess at the nuclei's width."""

from heapq import nlargest
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu

from screen.learning.grid import Grid
from screen.segmentation.instances import by_distance
from screen.segmentation.nuclei import Instances, Nucleus, lift
from screen.segmentation.volume import Volume, evened
from screen.tiling import middle

BASELINE_DIAMETER = {2: 28.0, 3: 12.0}
GUESS_PLANES, GUESS_SIDE = 3, 1024
FEWEST_PIXELS = 4.5
STEADY, UNSTEADY = 1.25, 1.6
"""Blurred twice as much, nuclei look only a little wider, and specks of noise twice as wide."""


def by_threshold(pixels: NDArray, diameter: float, evening: float = 0.0) -> Instances:
    """A Gaussian, Otsu's threshold, and a watershed on the distance to the background.

    With `evening`, the threshold is that of the `evened` pixels, which takes in dimmer ones.
    """
    smooth = evened(ndimage.gaussian_filter(pixels, diameter / 14), evening)
    return by_distance(smooth - np.float32(threshold_otsu(smooth.ravel())), diameter)


def baseline(volume: Volume, diameter: float) -> list[Nucleus]:
    """Segment a whole image by threshold."""
    width = min(diameter, BASELINE_DIAMETER[len(volume.shape)])
    grid = volume.grid(diameter, width)
    found = by_threshold(pixels := grid.read(volume.voxels, grid.whole), width)
    pixels -= volume.levels(diameter).background
    return list(lift(found, range(len(found.centres)), pixels, grid, grid.whole))


def guess_width(volume: Volume) -> float | None:
    """Return the width, in pixels, of the smallest bright things that outlast blurring. It needs no model."""
    window = middle(volume.shape[-2:], GUESS_SIDE)
    sections = (np.asarray(plane[window], np.float32) for plane in volume.planes(12))
    planes = nlargest(GUESS_PLANES, sections, key=lambda plane: float(_halved(_halved(plane)).std()))
    widths: list[float] = []
    while min(planes[0].shape) >= 16 and (width := _inscribed_width(planes)):
        widths.append(width * 2 ** len(widths))
        planes = [_halved(plane) for plane in planes]
    growths = {
        before: after / before
        for level, (before, after) in enumerate(pairwise(widths))
        if before >= FEWEST_PIXELS * 2**level
    }
    steadiest = min(
        (width for width in growths if growths[width] < UNSTEADY), key=growths.__getitem__, default=None
    )
    return next((width for width in growths if growths[width] < STEADY), steadiest)


def _halved(plane: NDArray) -> NDArray:
    grid = Grid.scaled(plane.shape, 0.5)
    return grid.read(plane, grid.whole)


def _inscribed_width(planes: list[NDArray]) -> float | None:
    """Return the typical width of the discs that fit in the bright parts."""
    smooth = ndimage.gaussian_filter(np.array(planes), (0, 0.7, 0.7))
    low, high = np.percentile(smooth, [10, 99.9])
    if high <= low:
        return None
    bright = evened(np.minimum((smooth - low) / (high - low), 1))
    radii = []
    for inside in bright > threshold_otsu(bright.ravel()):
        distance = ndimage.distance_transform_edt(np.pad(inside, 1))
        distance = ndimage.gaussian_filter(distance, 0.5)
        radii += distance[(distance == ndimage.maximum_filter(distance, 3)) & (distance > 0.3)].tolist()
    if not radii:
        return None
    # A nucleus is wider than the disc that fits in one section of it.
    return 2.3 * float(np.quantile(radii, 0.5, weights=np.square(radii), method="inverted_cdf"))
