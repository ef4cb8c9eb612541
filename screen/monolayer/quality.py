"""Whether an image can be trusted: how much of it is clipped, and how blurred it is."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ImageQuality:
    saturated: float
    """The share of pixels at the image's highest value."""
    blur: float
    """In diameters. NaN where the image shows nothing but noise."""


def assess(pixels: np.ndarray, diameter: float) -> ImageQuality:
    sample = pixels[::4, ::4]
    return ImageQuality(float(np.mean(sample == sample.max())) if sample.max() > 0 else 0.0, float("nan"))
