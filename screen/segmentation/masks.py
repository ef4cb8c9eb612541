"""The GAN's second domain: masks of ellipsoids, drawn fresh, as large and as dense as the data's nuclei."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from screen.ellipsoids import Packing, random_turn
from screen.segmentation.nuclei import from_labels, typical_width

CLUSTERED, MOST_SHARE, MOST_REFUSALS = 0.7, 0.6, 25


class Prior(NamedTuple):
    diameter: float
    spread: float
    """The deviation of the log of the nuclei's widths."""
    stretch: float
    """How much longer they look along z."""
    growth: float
    """How much more room they take than a threshold gives them."""


def fit_prior(thresholded: Sequence[NDArray], diameter: float) -> Prior:
    """Fit the masks to a threshold's labels of the images, on the network's grid."""
    nuclei, axes = [nucleus for labels in thresholded for nucleus in from_labels(labels)], thresholded[0].ndim
    width = typical_width(nuclei) or diameter
    whole = [nucleus for nucleus in nuclei if nucleus.width > 0.6 * width]
    low, high = np.percentile(np.log([nucleus.width for nucleus in whole]), [25, 75])
    stretch = np.median([n.shape[0] / np.mean(n.shape[1:]) for n in whole]) if axes == 3 else 1.0
    growth = np.clip((diameter / width) ** axes, 0.6, 1.8)
    return Prior(
        diameter, *map(float, (np.clip((high - low) / 1.35, 0.08, 0.22), np.clip(stretch, 0.5, 2.5), growth))
    )


def draw(prior: Prior, shape: tuple[int, ...], share: float, rng: Generator, overlap: float = 0.1) -> Packing:
    """Fill about `share` of the shape with ellipsoids of any orientation, many of them touching."""
    packing, axes, refusals = Packing(shape, overlap=overlap), len(shape), 0
    # Stopping half a nucleus short is right on average.
    due = min(share, MOST_SHARE) * packing.labels.size - 0.25 * prior.stretch * prior.diameter**axes
    while packing.filled < max(due, 1) and refusals < MOST_REFUSALS:
        # Eccentricities of 0.25 to 0.75, as published.
        lengths = np.append(1, np.sqrt(1 - rng.uniform(0.25, 0.75, axes - 1) ** 2))
        lengths *= prior.diameter / 2 * rng.lognormal(0, prior.spread) / lengths.prod() ** (1 / axes)
        semi_axes = random_turn(axes, rng) * lengths
        semi_axes[0] *= prior.stretch
        centre = (
            packing.beside_another(semi_axes, rng, 1.25)
            if packing.placed and rng.random() < CLUSTERED
            else rng.uniform(-prior.diameter / 4, np.add(shape, prior.diameter / 4))
        )
        refusals = 0 if packing.add(centre, semi_axes) else refusals + 1
    return packing


def as_mask(labels: NDArray, style: str, depth: NDArray | None = None) -> NDArray[np.float32]:
    """Return a mask from -1 to 1. `depth` is how far within a nucleus each voxel is, if that is known."""
    mask = np.where(labels > 0, 1, -1).astype(np.float32)
    if style == "solid":
        return mask
    mask = (1.3 * ndimage.gaussian_filter(mask, 0.7) if depth is None else depth).clip(-1, 1)
    cross = ndimage.generate_binary_structure(labels.ndim, 1)
    mask[(labels > 0) & (ndimage.grey_dilation(labels, footprint=cross) > labels)] = -0.2
    return mask
