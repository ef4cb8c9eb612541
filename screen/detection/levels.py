"""An image's background and its cells' brightness, which make the input independent of the camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from screen.tiling import Region

BLOCK = 32
"""The side, in grid pixels, of the blocks that are compared: about four cells."""
LIT = 8
"""A block whose range exceeds this many noise deviations holds something. Noise alone gives about 5."""
FLOOR = 12
"""The span is never under this many noise deviations, so an empty well is not stretched into cells."""
SAMPLE_SIDE = 2048
"""Along a longer axis than this, levels come from evenly spread windows that add up to it."""


@dataclass(frozen=True)
class Levels:
    """The network is given `(pixel - background) / span`."""

    background: float
    span: float


TWELVE_BITS = Levels(0.0, 4095.0)


def sample_windows(shape: tuple[int, ...], side: int = SAMPLE_SIDE) -> list[Region]:
    """Return the parts of an image that stand for it. They depend on its shape alone."""
    axes = []
    for length in shape:
        starts = np.linspace(0, length - side // 4, 4).astype(int)
        axes.append(
            [slice(0, length)] if length <= side else [slice(s, s + side // 4) for s in starts.tolist()]
        )
    return list(product(*axes))


def measure_levels(windows: Sequence[NDArray[np.float32]]) -> Levels:
    """Return the levels of an image, from its sample windows on the network's grid.

    The span is the upper quartile of the range in blocks that hold something. Unlike a percentile of
    pixels, it is the same for three cells as for thousands, and a fibre moves it little.
    """
    bottoms, tops, curvatures = (np.concatenate(parts) for parts in zip(*map(_survey, windows), strict=True))
    # A second difference of white noise has a median size of 0.6745 * sqrt(6) deviations.
    noise = float(np.median(curvatures)) / 1.652 if len(curvatures) else 0.0
    # Where most pixels are equal, as in a dark 8-bit image, the step between grey levels is the noise.
    steps = curvatures[curvatures > 0]
    noise = max(noise, float(steps.min()) / 12**0.5 if len(steps) else 0.0)
    ranges = tops - bottoms
    lit = ranges[ranges > LIT * noise]
    span = max(float(np.quantile(lit, 0.75)) if len(lit) else 0.0, FLOOR * noise)
    background = float(np.median(bottoms))
    # Resampling leaves rounding error on a flat image, and that is not contrast.
    return Levels(background, max(span, 1e-3 * abs(background)) or 1.0)


def _survey(pixels: NDArray[np.float32]) -> tuple[NDArray, NDArray, NDArray]:
    """Return each block's lowest and highest value, and a sample of second differences."""
    lower, upper = pixels[:-1:2, :-1:2], pixels[1::2, 1::2]
    # The darker of two neighbours cannot be a hot pixel.
    calm = np.minimum(lower, upper) if upper.size else pixels
    side = min(BLOCK // 2, *calm.shape)
    rows, columns = (length // side for length in calm.shape)
    strips = calm[: rows * side, : columns * side].reshape(rows, side, -1)
    bottoms, tops = (f(f(strips, axis=1).reshape(-1, side), axis=1) for f in (np.min, np.max))
    lines = pixels[:: max(1, len(pixels) // 48)]
    return bottoms, tops, np.abs(lines[:, :-2:5] - 2 * lines[:, 1:-1:5] + lines[:, 2::5]).ravel()
