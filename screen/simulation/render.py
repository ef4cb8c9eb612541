"""Simulated camera images of cells at given positions."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from screen.simulation.stains import (
    Blobs,
    Junctions,
    Shape,
    paint_blobs,
    paint_junctions,
    phase_contrast,
    smooth_noise,
)

Stain = Literal["nuclei", "outlines", "cells", "mixed", "phase"]
WHOLE_CELLS = Blobs(size_spread=0.15, elongation=0.45, lobes=0.1, texture=0.2, dome=0.7, stacking=0.3)
CELL_OVER_NUCLEUS = 1.9


def render(
    points: NDArray, shape: Shape, stain: Stain, diameter: float, rng: Generator
) -> NDArray[np.uint16]:
    """Return a 12-bit image of cells at (n, 2) `points`.

    `diameter` is the width in pixels of what the stain shows: of the nuclei, in a `mixed` stain.
    """
    points = np.reshape(points, (-1, 2))

    def blobs(look: Blobs) -> NDArray:
        return paint_blobs(
            points, diameter * rng.lognormal(0, look.size_spread, len(points)), shape, look, rng
        )

    match stain:
        case "nuclei":
            painted = blobs(Blobs())
        case "cells":
            painted = blobs(WHOLE_CELLS)
        case "phase":
            painted = phase_contrast(blobs(replace(WHOLE_CELLS, stacking=0.0)), diameter)
        case "outlines":
            painted, _ = paint_junctions(points, diameter, shape, Junctions(), rng)
        case "mixed":
            outlines, _ = paint_junctions(
                points, CELL_OVER_NUCLEUS * diameter, shape, Junctions(width=0.04), rng
            )
            painted = blobs(Blobs()) + 0.6 * outlines
    return photograph(painted, rng)


def photograph(
    stain: NDArray, rng: Generator, blur: float = 0.7, photons: float = 900, shading: float = 0.08
) -> NDArray[np.uint16]:
    """Blur by `blur` pixels, shade, and add a background, shot noise, read noise and a camera offset.

    A stain of 1 gives `photons` counts. `shading` is the deviation of the light's log intensity.
    """
    light = np.exp(shading * smooth_noise(stain.shape, max(stain.shape) / 2, rng))
    counts = (ndimage.gaussian_filter(stain.astype(np.float32), blur) + 0.06) * light * photons
    counts += np.sqrt(counts + 16) * rng.standard_normal(stain.shape, np.float32)
    return np.clip(np.rint(counts + 100), 0, 4095).astype(np.uint16)
