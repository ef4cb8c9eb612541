"""An image's background and its cells' brightness, which make the input independent of the camera."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from screen.tiling import Region

BLOCK = 32
"""The side, in grid pixels, of the blocks that are compared: about four cells."""
LIT = 8
"""A block whose range exceeds this many noise deviations holds something. Noise alone gives about 5."""
FLOOR = 14
"""The span is never under this many noise deviations, so an empty well is not stretched into cells."""
MOTTLE = 10
"""Noise in blotches is as like cells as white noise this many times stronger than it seems."""
LOPSIDED = 2.5
SAMPLE_SIDE = 2048
"""Along a longer axis than this, levels come from evenly spread windows that add up to it."""


@dataclass(frozen=True)
class Levels:
    """The network is given `(pixel - background) / span`."""

    background: float
    span: float
    noise: float = 0.0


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


def measure_levels(windows: Iterable[NDArray[np.float32]]) -> Levels:
    """Return the levels of an image, from its sample windows on the network's grid.

    The span is the upper quartile of the range in blocks that hold something. Unlike a percentile of
    pixels, it is the same for three cells as for thousands, and a fibre moves it little.
    """
    surveys = zip(*map(_survey, windows), strict=True)
    bottoms, means, tops, *bends = (np.concatenate(parts) for parts in surveys)
    (noise, mottled), ranges = _noise(*bends), tops - bottoms
    # Blotches dip as far as they rise. Where many blocks only rise, there are cells on the blotches.
    if mottled and np.quantile(tops - means, 0.95) < LOPSIDED * np.quantile(means - bottoms, 0.95) + noise:
        noise *= MOTTLE
    lit = ranges[ranges > LIT * noise]
    span = max(float(np.quantile(lit, 0.75)) if len(lit) else 0.0, FLOOR * noise)
    background = float(np.median(bottoms))
    # Resampling leaves rounding error on a flat image, and that is not contrast.
    return Levels(background, max(span, 1e-3 * abs(background)) or 1.0, noise)


def _noise(fine: NDArray, middling: NDArray, coarse: NDArray) -> tuple[float, bool]:
    """Return the noise's deviation, and whether it is blotchy, from second differences over 1, 3 and 6 px."""
    if not len(fine):
        return 0.0, False
    sizes = np.abs(fine)
    step = float(sizes[sizes > 0].min()) if sizes.any() else 0.0
    # A second difference of white noise has a median size of 0.6745 * sqrt(6) deviations. Where most pixels
    # are equal, as in a dark 8-bit image, the step between grey levels is the noise.
    noise = max(float(np.median(sizes)) / 1.652, step / 12**0.5)
    return noise, len(coarse) > 0 and _is_mottle(fine, middling, coarse, step)


def _is_mottle(fine: NDArray, middling: NDArray, coarse: NDArray, step: float) -> bool:
    """JPEG, a denoiser or resampling hides noise from a pixel's neighbours, and leaves blotches.

    Unlike crowded cells, these have nearly all their contrast within three pixels, and are as often dark
    as bright.
    """
    one, three, six = (_usual_size(each[:: len(each) // 4096 + 1]) for each in (fine, middling, coarse))
    if not 1.25 * one < three < 2.3 * max(one, step) or three < (0.93 if one > step else 0.75) * six:
        return False
    bends = middling.clip(-5 * three, 5 * three)
    return bool(abs((bends * bends * bends).mean()) < 0.08 * (bends * bends).mean() ** 1.5)


def _usual_size(differences: NDArray) -> float:
    """Unlike a median, this does not move in steps on an image of few grey levels."""
    return float(np.sort(np.abs(differences))[: len(differences) * 9 // 10 + 1].mean())


def _survey(pixels: NDArray[np.float32]) -> tuple[NDArray, ...]:
    """Return each block's lowest, mean and highest value, and samples of second differences."""
    lower, upper = pixels[:-1:2, :-1:2], pixels[1::2, 1::2]
    # The darker of two neighbours cannot be a hot pixel.
    calm = np.minimum(lower, upper) if upper.size else pixels
    side = min(BLOCK // 2, *calm.shape)
    rows, columns = (length // side for length in calm.shape)
    strips = calm[: rows * side, : columns * side].reshape(rows, side, -1)
    blocks = (f(f(strips, axis=1).reshape(-1, side), axis=1) for f in (np.min, np.mean, np.max))
    lines = pixels[:: max(1, len(pixels) // 48)]
    bends = (
        lines[:, : -2 * n : k] - 2 * lines[:, n:-n:k] + lines[:, 2 * n :: k]
        for n, k in ((1, 5), (3, 1), (6, 5))
    )
    return *blocks, *(each.ravel() for each in bends)
