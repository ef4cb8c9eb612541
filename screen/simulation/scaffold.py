"""Confocal stacks of nuclei on a scaffold of stacked fibres, with their true labels. Lengths are in µm."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from screen.ellipsoids import Packing, random_direction, random_turn
from screen.learning.random_fields import texture

FIBRE, PORE = 10.0, 100.0
STRETCH = 1.2
"""How much longer a nucleus looks along z, through a mismatch of refractive index."""
BLUR = (1.8, 0.45, 0.45)
MOST_REFUSALS = 2000


class CellType(NamedTuple):
    diameter: float
    elongation: float
    """A nucleus's longest axis over its shortest."""
    aligned: bool
    """Whether it lies along its fibre."""
    clustering: float
    """The share of cells that settle against another, and not on a fibre."""
    spacing: float
    """The widest that such neighbours lie apart, as a multiple of touching."""


CELL_TYPES = {
    "epithelial": CellType(9.0, 1.3, False, 0.6, 1.3),
    "fibroblast": CellType(9.0, 1.9, True, 0.35, 2.0),
    "scattered": CellType(10.5, 1.15, False, 0.05, 1.6),
}


class Specimen(NamedTuple):
    image: NDArray[np.uint16]
    labels: NDArray[np.int32]
    fibres: NDArray[np.bool_]


def grow_specimen(
    shape: tuple[int, int, int],
    voxel: tuple[float, float, float],
    count: int,
    kind: CellType,
    rng: Generator,
    glow: float = 0.35,
    fading: float = 90.0,
) -> Specimen:
    """Place up to `count` nuclei, and image them.

    `glow` is the fibres' brightness as a share of the nuclei's. Light falls by e over `fading` of depth.
    """
    fibres, along = _lay_fibres(shape, voxel, rng)
    labels = _seed_cells(fibres, along, voxel, count, kind, rng)
    brightness = np.append(0, rng.lognormal(0, 0.25, labels.max())).astype(np.float32)
    stain = brightness[labels] * np.exp(0.18 * texture(shape, np.divide(1.2, voxel), rng))
    stain += glow * fibres * np.exp(0.2 * texture(shape, np.divide(8, voxel), rng))
    # Each plane is lit through all that lies above it, and the lens's cone spreads the shadow.
    absorbed = voxel[0] * (1 / fading + 0.012 * fibres + 0.008 * (labels > 0)).astype(np.float32)
    shadow = ndimage.gaussian_filter(absorbed.cumsum(axis=0) - absorbed, (0, 3 / voxel[1], 3 / voxel[2]))
    return Specimen(photograph(stain * np.exp(-shadow), np.divide(BLUR, voxel), 80, rng), labels, fibres)


def photograph(stain: NDArray, blur: NDArray, photons: float, rng: Generator) -> NDArray[np.uint16]:
    """Blur by `blur` voxels, and add a background, shot noise, read noise and a detector's offset."""
    light = (ndimage.gaussian_filter(stain.astype(np.float32), blur) + 0.02) * photons
    light += np.sqrt(light + 1) * rng.standard_normal(stain.shape, np.float32)
    return np.clip(np.rint(light * (1000 / photons) + 100), 0, 4095).astype(np.uint16)


def _lay_fibres(shape: tuple[int, ...], voxel: tuple[float, ...], rng: Generator) -> tuple[NDArray, NDArray]:
    """Return the fibres, whose layers run along x and y by turns, and the axis of those in each plane."""
    z, y, x = (
        np.float32(step) * at.astype(np.float32)
        for at, step in zip(np.ogrid[tuple(map(slice, shape))], voxel, strict=True)
    )
    turn, top, pitch = rng.normal(0, 0.08), rng.uniform(0.6, 1.4) * FIBRE, FIBRE + PORE
    ways, first = (
        (y * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - y * np.sin(turn)),
        rng.uniform(0, pitch, 2),
    )
    fibres = np.zeros(shape, bool)
    for layer, depth in enumerate(np.arange(top, z.max() + FIBRE, 0.9 * FIBRE)):
        across, length = ways[layer % 2], ways[1 - layer % 2]
        wave = rng.normal(0, 1.5) + rng.uniform(0, 2) * np.sin(
            length / rng.uniform(25, 60) + rng.uniform(0, 7)
        )
        off = (across - first[layer % 2] - wave + pitch / 2) % pitch - pitch / 2
        near = np.abs(z - depth).ravel() < FIBRE
        fibres[near] |= off**2 + (z[near] - depth) ** 2 < (FIBRE / 2 * rng.uniform(0.9, 1.1)) ** 2
    return fibres, 2 - np.rint((z.ravel() - top) / (0.9 * FIBRE)).astype(int) % 2


def _seed_cells(
    fibres: NDArray, along: NDArray, voxel: tuple[float, ...], count: int, kind: CellType, rng: Generator
) -> NDArray:
    packing, refusals = Packing(fibres.shape, voxel), 0
    anchors, extent = np.argwhere(fibres), np.multiply(np.subtract(fibres.shape, 1), voxel)
    while len(packing.placed) < count and refusals < MOST_REFUSALS:
        anchor = anchors[rng.integers(len(anchors))] if len(anchors) else rng.integers(fibres.shape)
        lengths = (kind.elongation * rng.lognormal(0, 0.1)) ** np.array([2 / 3, -1 / 3, -1 / 3])
        turn = random_turn(3, rng)
        if kind.aligned:
            turn = np.linalg.qr(np.column_stack([np.eye(3)[along[anchor[0]]], turn[:, 1:]]) + 0.2 * turn)[0]
        semi_axes = turn * lengths * kind.diameter / 2 * rng.lognormal(0, 0.1) * [[STRETCH], [1], [1]]
        centre = (
            packing.beside_another(semi_axes, rng, kind.spacing)
            if packing.placed and rng.random() < kind.clustering
            else anchor * voxel + random_direction(3, rng) * rng.uniform(0.5, 1.5) * kind.diameter
        )
        within = ((centre >= 0) & (centre <= extent)).all()
        refusals = (
            0 if within and packing.add(centre, semi_axes, rng.normal(0, 0.12), fibres) else refusals + 1
        )
    return packing.labels
