"""Where a stain sits in cells at given positions, before any optics. A typical cell has brightness 1."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

Shape = tuple[int, int]


@dataclass(frozen=True)
class Blobs:
    """The look of nuclei, or of whole cells."""

    size_spread: float = 0.12
    """The deviation of log width among cells."""
    elongation: float = 0.25
    """The deviation of the log ratio of axes."""
    lobes: float = 0.03
    """How far the edge strays from an ellipse, as a share of the radius."""
    brightness_spread: float = 0.25
    texture: float = 0.12
    dome: float = 0.4
    """How much brighter the centre is than the rim. Below zero, the rim is brighter."""
    stacking: float = 0.5
    """Where two overlap: 0 shows the brighter, 1 their sum."""


@dataclass(frozen=True)
class Junctions:
    """The look of a junction stain. Lengths are in cell widths."""

    width: float = 0.06
    warp: float = 0.07
    """How far edges curve."""
    zigzag: float = 0.01
    size_spread: float = 0.1
    unevenness: float = 0.25
    """The deviation of log brightness, among edges and along them."""
    broken: float = 0.03
    """The share of the edges' length that is unstained."""
    cytoplasm: float = 0.15
    reach: float = 1.0
    """How far a cell with no neighbour spreads from its position."""
    stretch: float = 1.0
    """How much longer cells are along x than along y."""


def smooth_noise(shape: Shape, grain: float, rng: Generator) -> NDArray[np.float32]:
    """Return noise of unit deviation that varies over about `grain` pixels."""
    coarse = rng.standard_normal([int(length / max(grain, 1)) + 4 for length in shape], np.float32)
    for length in shape:
        at = np.arange(length, dtype=np.float32) / max(grain, 1) + rng.random()
        low, share = at.astype(int), (at % 1)[:, None]
        share = share * share * (3 - 2 * share)
        coarse = (coarse[low] * (1 - share) + coarse[low + 1] * share).T
    return coarse / np.float32(0.74)


def paint_blobs(points: NDArray, widths: NDArray, shape: Shape, look: Blobs, rng: Generator) -> NDArray:
    """Paint a textured, roughly elliptical blob of the given equivalent diameter at each point."""
    brightest, total = np.zeros((2, shape[0] * shape[1]), np.float32)
    if not len(points):
        return total.reshape(shape)
    stretch = np.exp(np.clip(rng.normal(0, look.elongation, len(points)), -1.3, 1.3) / 2)
    halves = np.ceil(widths / 2 * np.maximum(stretch, 1 / stretch) * (1 + 2 * look.lobes) + 1).astype(int)
    for half in np.unique(halves):
        chosen = halves == half
        steps = np.arange(-half, half + 1)
        y, x = (np.rint(points[chosen, axis, None]).astype(int) + steps for axis in (0, 1))
        dy, dx = ((at - points[chosen, axis, None]).astype(np.float32) for axis, at in enumerate((y, x)))
        values = _blobs(dy[:, :, None], dx[:, None], widths[chosen] / 2, stretch[chosen], look, rng)
        shown = (values > 0) & ((y >= 0) & (y < shape[0]))[:, :, None] & ((x >= 0) & (x < shape[1]))[:, None]
        index = (y[:, :, None] * shape[1] + x[:, None])[shown]
        np.maximum.at(brightest, index, values[shown])
        np.add.at(total, index, values[shown])
    stain = (brightest + look.stacking * (total - brightest)).reshape(shape)
    return stain * np.exp(look.texture * smooth_noise(shape, rng.uniform(0.12, 0.3) * np.median(widths), rng))


def _blobs(
    dy: NDArray, dx: NDArray, radii: NDArray, stretch: NDArray, look: Blobs, rng: Generator
) -> NDArray:
    def each(values: NDArray) -> NDArray:
        return values.astype(np.float32)[:, None, None]

    count, radii, stretch = len(radii), each(radii), each(stretch)
    turn = each(rng.uniform(0, np.pi, count))
    along, across = (
        (dy * np.cos(turn) + dx * np.sin(turn)) / stretch,
        (dx * np.cos(turn) - dy * np.sin(turn)) * stretch,
    )
    angle = np.arctan2(across, along)
    edge = radii * (1 + sum(look.lobes * np.cos(k * angle + each(rng.uniform(0, 7, count))) for k in (3, 4)))
    distance = np.sqrt(along**2 + across**2)
    body = np.clip(edge - distance + 0.5, 0, 1) * np.exp(
        look.dome * (0.5 - np.minimum(distance / edge, 1) ** 2)
    )
    return body * each(rng.lognormal(0, look.brightness_spread, count))


def paint_junctions(
    points: NDArray, width: float, shape: Shape, look: Junctions, rng: Generator
) -> tuple[NDArray, NDArray]:
    """Paint the borders of a warped Voronoi tissue of cells about `width` wide.

    Return the stain, and for each pixel the index of its cell, or -1.
    """
    if len(points) < 2:
        return np.zeros(shape, np.float32), np.full(shape, -1)
    at = np.indices(shape, np.float32)
    for axis in at:
        axis += width * look.warp * smooth_noise(shape, 0.7 * width, rng)
        axis += width * look.zigzag * smooth_noise(shape, 0.08 * width, rng)
    squeeze = np.array([look.stretch**0.5, look.stretch**-0.5])
    seeds, pixels = points * squeeze, at.reshape(2, -1).T * squeeze
    # Lifting a seed out of the plane shrinks its cell, and keeps the borders straight.
    lift = width * np.sqrt(look.size_spread * rng.random(len(seeds)))
    far, nearest = KDTree(np.column_stack([seeds, lift])).query(np.pad(pixels, ((0, 0), (0, 1))), k=2)
    own, other = nearest.T
    to_border = (far[:, 1] ** 2 - far[:, 0] ** 2) / (2 * np.hypot(*(seeds[own] - seeds[other]).T) + 1e-6)
    to_rim = look.reach * width - np.hypot(*(pixels - seeds[own]).T)
    depth = np.minimum(to_border, to_rim).reshape(shape)
    tone = rng.standard_normal(997)[(own * other + own + other) % 997].reshape(shape)
    strength = np.exp(look.unevenness * (0.7 * tone + 0.7 * smooth_noise(shape, 0.3 * width, rng)))
    gaps = smooth_noise(shape, 0.4 * width, rng)
    strength *= (
        np.clip(4 * (gaps - np.quantile(gaps[::3, ::3], look.broken)) + 0.5, 0, 1) if look.broken else 1
    )
    thickness = np.maximum(0.55, width * look.width * np.exp(0.2 * smooth_noise(shape, width, rng)))
    inside = rng.lognormal(0, 0.3, len(seeds))[own].reshape(shape) * np.clip(depth, 0, 1)
    inside *= np.exp(0.25 * smooth_noise(shape, rng.uniform(0.1, 0.5) * width, rng))
    stain = strength * np.exp(-0.5 * (depth / thickness) ** 2) + look.cytoplasm * inside
    return stain.astype(np.float32), np.where(depth > 0, own.reshape(shape), -1)


def phase_contrast(bodies: NDArray, width: float) -> NDArray:
    """Turn whole cells into transmitted light: dark bodies in bright halos, on grey."""
    return np.clip(1.5 - 2 * (bodies - ndimage.gaussian_filter(bodies, 0.2 * width)) - 0.15 * bodies, 0, None)
