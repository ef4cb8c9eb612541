"""Whether an image can be trusted: how much of it is clipped, and how blurred it is."""

from dataclasses import dataclass

import numpy as np

STRIPES, ROWS = 12, 6
"""The image is sampled in this many stripes of this many rows. Each stripe has one vote on the blur."""
FULL_SCALES = (1, 254, 255, 1023, 4095, 16383, 65520, 65535)

_WIDTHS = np.geomspace(0.15, 4, 64)


@dataclass(frozen=True)
class ImageQuality:
    saturated: float
    """The share of pixels at the image's highest value."""
    blur: float
    """The σ, in diameters, of Gaussian spots as smooth as the image. NaN where it shows nothing but noise.

    Nuclei in focus give about 0.3.
    """


def assess(pixels: np.ndarray, diameter: float) -> ImageQuality:
    """`diameter` is the width in pixels of what the stain shows. Gain and offset make no difference."""
    rows = np.linspace(0, len(pixels) - 1, STRIPES * ROWS).astype(int)
    sample = pixels[rows].astype(np.float32)
    top = sample.max()
    if top == sample.min():
        # Only its value tells a field that is clipped all over from a blank one.
        return ImageQuality(float(top in FULL_SCALES), np.nan)
    return ImageQuality(float(np.mean(sample == top)), _blur(sample, diameter))


def _blur(sample: np.ndarray, diameter: float) -> float:
    """From how second differences grow with their step: shading cancels, and noise adds a constant."""
    shortest = max(round(diameter / 8), 1)
    half = max(round(diameter / 2), 2 * shortest)
    if sample.shape[1] <= 8 * half:
        return np.nan
    noise = _curvature(sample, shortest)
    # A badly blurred image rises above its noise only at the longer steps.
    for step in (half, 2 * half):
        near, far = _curvature(sample, step) - noise, _curvature(sample, 2 * step) - noise
        clear = far > noise
        if np.count_nonzero(clear) >= STRIPES / 4:
            least, model_near, model_far = (_spot_curvature(h / diameter) for h in (shortest, step, 2 * step))
            model = (model_near - least) / (model_far - least)
            return float(np.interp(-np.quantile(near[clear] / far[clear], 0.75), -model, _WIDTHS))
    return np.nan


def _curvature(sample: np.ndarray, step: int) -> np.ndarray:
    """The mean square second difference in each stripe."""
    slope = sample[:, step:] - sample[:, :-step]
    bend = (slope[:, step:] - slope[:, :-step]).reshape(STRIPES, -1)
    return np.einsum("ij,ij->i", bend, bend) / bend.shape[1]


def _spot_curvature(step: float) -> np.ndarray:
    """`_curvature`, up to a factor, of scattered Gaussian spots of each of `_WIDTHS`."""
    correlation = np.exp(-((step / _WIDTHS) ** 2) / 4)
    return 3 - 4 * correlation + correlation**4
