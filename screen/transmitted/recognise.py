"""Telling transmitted light from a stain. A stain only ever adds light; unstained cells also take it away."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Literal

import numpy as np
from scipy import ndimage

from screen.learning.grid import Plane
from screen.tiling import middle
from screen.transmitted.texture import Texture, measure_texture

Look = Literal["transmitted", "likely transmitted", "stain", "unclear"]
BLOCK = 16
SIDE = 2560
IMAGES = 6


def look_of(plane: Plane, confidence: Callable[[], float]) -> Look | None:
    """Judge one image, or return None if it is blank.

    `confidence` gives the mean score of a stain detector's cells, or 0 for next to none.
    It is asked only in doubt.
    """
    texture = measure_texture(shown := plane[middle(plane.shape, SIDE)])
    if texture.blank:
        return None
    shadow = _shadow(texture)
    if shadow is not None and shadow > 0.08:
        return "transmitted"
    low, median, high = np.percentile(texture.pixels[::2, ::2], [1, 50, 99])
    # Rounded cells are all halo and cast no shadow, but their ground is grey where a stain's is black.
    grey_ground = shown.dtype == np.uint8 and low >= 64
    # With no bare ground to compare with, light and dark are at least balanced.
    balanced = shadow is None and high - median < 1.7 * (median - low)
    if (
        (grey_ground or (balanced and low > 0.25 * high))
        and high - low > 0.15 * high
        and 0 < confidence() < 0.6
    ):
        return "likely transmitted"
    return "unclear" if balanced else "stain"


def _shadow(texture: Texture) -> float | None:
    """Return how far cells fall below the bare ground beside them, as a share of their contrast."""
    rows, columns = (length // BLOCK for length in texture.pixels.shape)
    pixels, bare = (
        values[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK)
        for values in (ndimage.uniform_filter(texture.pixels, 2), texture.bare)
    )
    low, high, share = pixels.min(axis=(1, 3)), pixels.max(axis=(1, 3)), bare.mean(axis=(1, 3))
    # The darkest ground nearby, so that neither shading nor a clipped patch passes for a shadow.
    ground = ndimage.minimum_filter(np.where(share == 1, low, np.inf), 5)
    beside = np.isfinite(ground) & (share < 0.5) & (high > low)
    return float(np.median((ground - low)[beside] / (high - low)[beside])) if beside.sum() >= 4 else None


def first_looks(looks: Iterable[Look | None]) -> list[Look]:
    """Take just enough images that are not blank."""
    return list(islice(filter(None, looks), IMAGES))


def is_transmitted(looks: list[Look]) -> bool:
    """A closed wound leaves the matter unclear, and does not vote. A likeness yields to any stain."""
    stained = looks.count("stain")
    return looks.count("transmitted") >= max(1, stained) or ("likely transmitted" in looks and not stained)
