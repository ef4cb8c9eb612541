"""Simulated training images for the shipped detector, with exact labels."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from screen.detection.examples import Example
from screen.learning.grid import Grid
from screen.simulation.render import WHOLE_CELLS, photograph
from screen.simulation.stains import Blobs, Junctions, paint_blobs, paint_junctions, smooth_noise

WIDTH = 14.0
"""The cell width at which scenes are drawn. Training shrinks them, as a detector does a real image."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def scatter(side: int, spacing: float, apart: float, rng: Generator, patchy: bool = False) -> NDArray:
    """Return points of mean `spacing`, pushed until they are about `apart`, in patches or all over."""
    points = rng.uniform(-spacing, side + spacing, (int((side / spacing + 2) ** 2), 2))
    for _ in range(12):
        i, j = KDTree(points).query_pairs(apart, output_type="ndarray").T
        gap = points[i] - points[j]
        push = 0.4 * gap * (apart / (np.hypot(*gap.T) + 1e-6) - 1)[:, None]
        np.add.at(points, i, push)
        np.subtract.at(points, j, push)
    if patchy:
        ground = smooth_noise((side, side), rng.uniform(2, 7) * spacing, rng)
        points = points[ground[tuple(np.clip(points, 0, side - 1).astype(int).T)] > rng.uniform(-1, 0.5)]
    return points


def _shoot(stain: NDArray, width: float, rng: Generator) -> NDArray:
    """Add out-of-focus glow and specks of debris, and photograph."""
    stain = stain + log_uniform(rng, 0.03, 0.7) * ndimage.uniform_filter(
        stain, int(rng.uniform(1, 3) * width)
    )
    specks = rng.uniform(
        0, len(stain), (rng.poisson(log_uniform(rng, 0.002, 0.15) * stain.size / width**2), 2)
    )
    stain += paint_blobs(specks, width * rng.uniform(0.04, 0.2, len(specks)), stain.shape, Blobs(), rng)
    blur = log_uniform(rng, 0.02, 0.1) * width if width < 40 else rng.uniform(0.6, 2)
    return photograph(stain, rng, blur, log_uniform(rng, 40, 1200), rng.uniform(0, 0.3))


def _labelled(name: str, image: NDArray, points: NDArray, widths: NDArray, stain: str) -> Example:
    inside = ((points >= -0.5) & (points <= len(image) - 0.5)).all(axis=1)
    diameter = float(np.median(widths[inside])) if inside.any() else WIDTH
    return Example(name, image, points[inside], diameter, widths[inside], stain)


def _any_nuclei(rng: Generator) -> Blobs:
    return Blobs(
        size_spread=rng.uniform(0.06, 0.26),
        elongation=rng.uniform(0.1, 0.55),
        lobes=rng.uniform(0, 0.07),
        brightness_spread=rng.uniform(0.1, 0.5),
        texture=log_uniform(rng, 0.04, 0.35),
        dome=rng.uniform(-0.3, 1.1),
        stacking=rng.random(),
    )


def nuclei(name: str, rng: Generator, side: int = 192) -> Example:
    look = _any_nuclei(rng)
    spacing = log_uniform(rng, 1.05, 2.6)
    points = scatter(side, spacing * WIDTH, rng.uniform(0.8, 1.1) * WIDTH, rng, patchy=rng.random() < 0.4)
    if rng.random() < 0.15:
        points = points[:: max(1, len(points) // rng.integers(3, 12))]
    widths = WIDTH * rng.lognormal(0, look.size_spread, len(points))
    stain = paint_blobs(points, widths, (side, side), look, rng)
    return _labelled(name, _shoot(stain, WIDTH, rng), points, widths, "drawn nuclei")


def tissue(name: str, rng: Generator, side: int = 192) -> Example:
    """Nuclei pressed against each other, with only a thin dark line, or a bright rim, between them."""
    spacing = rng.uniform(0.92, 1.15) * WIDTH
    points = scatter(side, spacing, rng.uniform(0.7, 0.95) * spacing, rng, patchy=rng.random() < 0.6)
    look = replace(
        any_junctions(rng), reach=rng.uniform(0.52, 0.7), cytoplasm=0, broken=0, zigzag=0, unevenness=0.3
    )
    seams, cells = paint_junctions(
        points, WIDTH, (side, side), replace(look, width=rng.uniform(0.04, 0.09)), rng
    )
    bodies = np.append(rng.lognormal(0, rng.uniform(0.1, 0.4), len(points)), 0)[cells]
    chromatin = np.exp(
        log_uniform(rng, 0.06, 0.4) * smooth_noise((side, side), rng.uniform(0.1, 0.3) * WIDTH, rng)
    )
    rims = 1 + max(0, rng.uniform(-1.5, 1.5)) * ndimage.gaussian_filter(seams, 0.1 * WIDTH)
    stain = bodies * chromatin * rims * np.exp(-rng.uniform(0.8, 3) * seams)
    return Example.from_mask(name, _shoot(stain, WIDTH, rng), cells + 1, "drawn nuclei")


def whole_cells(name: str, rng: Generator, side: int = 192) -> Example:
    """Cells filled with stain, whose nucleus is darker than the rest, brighter, or the same."""
    points = scatter(
        side, log_uniform(rng, 1.0, 2.2) * WIDTH, rng.uniform(0.9, 1.2) * WIDTH, rng, rng.random() < 0.4
    )
    look = replace(
        WHOLE_CELLS, lobes=rng.uniform(0.03, 0.15), dome=rng.uniform(-0.5, 1.5), stacking=rng.random()
    )
    widths = WIDTH * rng.lognormal(0, look.size_spread, len(points))
    stain = paint_blobs(points, widths, (side, side), look, rng)
    centres = points + rng.normal(0, 0.04 * WIDTH, points.shape)
    core = paint_blobs(centres, widths * rng.uniform(0.35, 0.55), (side, side), Blobs(stacking=0), rng)
    stain *= np.exp(rng.uniform(-1, 0.3) * core)
    return _labelled(name, _shoot(stain, WIDTH, rng), points, widths, "drawn cells")


def any_junctions(rng: Generator) -> Junctions:
    return Junctions(
        width=log_uniform(rng, 0.02, 0.13),
        warp=rng.uniform(0.01, 0.12),
        zigzag=rng.uniform(0, 0.025),
        size_spread=rng.uniform(0, 0.4),
        unevenness=rng.uniform(0.05, 0.55),
        broken=max(0, rng.uniform(-0.15, 0.2)),
        cytoplasm=log_uniform(rng, 0.02, 0.7),
        reach=rng.uniform(0.75, 1.3),
        stretch=np.exp(abs(rng.normal(0, 0.25))),
    )


def outlines(
    name: str, rng: Generator, width: float = WIDTH, side: int = 192, look: Junctions | None = None
) -> Example:
    """A junction stain, confluent, with gaps, or on scattered cells. Labels are the cells' centroids."""
    look, cover = look or any_junctions(rng), rng.random()
    points = scatter(side, 0.886 * width, rng.uniform(0.5, 0.95) * width, rng, patchy=0.08 < cover < 0.3)
    if cover <= 0.08:
        points, look = scatter(side, 2 * width, width, rng), replace(look, reach=0.55, cytoplasm=0.3)
    elif cover >= 0.3:
        look = replace(look, reach=3.0)
    if width > 40:
        look = replace(look, width=look.width / 3)
    stain, cells = paint_junctions(points, width, (side, side), look, rng)
    return Example.from_mask(name, _shoot(stain, width, rng), cells + 1, "outlines")


def mixed(name: str, rng: Generator, side: int = 224) -> Example:
    """Nuclei and junctions in one image. Labels are the nuclei."""
    width = rng.uniform(1.5, 2.6) * WIDTH
    points = scatter(side, 0.886 * width, rng.uniform(0.7, 0.95) * width, rng, patchy=rng.random() < 0.3)
    look = any_junctions(rng)
    borders, _ = paint_junctions(
        points, width, (side, side), replace(look, width=0.6 * look.width, stretch=1), rng
    )
    points = points + rng.normal(0, 0.04 * width, points.shape)
    widths = WIDTH * rng.lognormal(0, 0.12, len(points))
    stain = paint_blobs(points, widths, (side, side), _any_nuclei(rng), rng)
    balance = log_uniform(rng, 0.25, 2.5)
    return _labelled(
        name, _shoot((stain + balance * borders) / max(1, balance), WIDTH, rng), points, widths, "mixed"
    )


def empty(name: str, rng: Generator, side: int = 128) -> Example:
    """A well with no cells, or a few: flat, shaded or cut by its wall, under any noise and filter."""
    shape, diameter = (side, side), rng.choice((4.0, 4.0, 5.0, 6.0, 8.0, 8.0, 8.0, 11.0))
    light = log_uniform(rng, 0.1, 100) * smooth_noise(shape, rng.uniform(50, 300), rng) * (rng.random() < 0.4)
    if rng.random() < 0.15:
        wall = smooth_noise(shape, 200, rng)
        light += log_uniform(rng, 3, 300) * np.tanh(log_uniform(rng, 10, 300) * (wall - np.median(wall)))
    deviation = log_uniform(rng, 0.3, 8)
    noise = deviation * rng.standard_normal(shape)
    if rng.random() < 0.15:
        noise = rng.poisson(log_uniform(rng, 0.005, 3), shape)
        deviation = max(noise.std(), 0.5)
    points = rng.uniform(0, side - 1, (rng.integers(1, 5) if diameter > 4 and rng.random() < 0.3 else 0, 2))
    few = paint_blobs(points, np.full(len(points), diameter), shape, Blobs(), rng)
    image = _filter(light + noise + deviation * log_uniform(rng, 6, 100) * few, rng)
    if rng.random() < 0.15:
        image = np.maximum(image, np.quantile(image, rng.uniform(0.3, 0.97)))
    return Example(name, np.rint(image).astype(np.float32), points, diameter, stain="empty")


def _filter(image: NDArray, rng: Generator) -> NDArray:
    """Denoising, registration and compression all turn noise into blobs."""
    match rng.choice(("none", "blur", "median", "jpeg"), p=(0.35, 0.25, 0.12, 0.28)):
        case "blur":
            return ndimage.gaussian_filter(image, rng.uniform(0.4, 1.5))
        case "median":
            return ndimage.median_filter(image, 3)
        case "jpeg":
            grey = np.clip(np.rint(image - image.min()), 0, 255).astype(np.uint8)
            Image.fromarray(grey).save(buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(50, 96)))
            return np.asarray(Image.open(buffer), float)
    return image


def cut_out(example: Example, mask: NDArray, rng: Generator) -> list[tuple[NDArray, NDArray, NDArray, float]]:
    """Return the example's whole nuclei, about `WIDTH` wide: each one's pixels, cover, centre and width."""
    assert example.diameter
    background = np.median(example.image[mask == 0])
    gain = np.median(example.image[mask > 0]) - background
    pieces = []
    for label, box in enumerate(ndimage.find_objects(mask), 1):
        if box is None or any(s.start < 2 or s.stop > n - 2 for s, n in zip(box, mask.shape, strict=True)):
            continue
        box = tuple(slice(s.start - 2, s.stop + 2) for s in box)
        cover = mask[box] == label
        # A few giants and dwarfs, as in any culture.
        growth = rng.lognormal(0, 0.13) * rng.choice((1, 1.9, 0.6), p=(0.87, 0.04, 0.09))
        grid = Grid.scaled(cover.shape, WIDTH / example.diameter * growth)
        pixels = grid.read(cover * np.maximum(example.image[box] - background, 0) / gain, grid.whole)
        cover = grid.read(cover, grid.whole)
        if cover.sum() > 0.12 * WIDTH**2:
            pieces.append(
                (pixels, cover, np.array(ndimage.center_of_mass(cover)), 2 * np.sqrt(cover.sum() / np.pi))
            )
    return pieces


def crowd(name: str, pieces: Sequence[tuple], rng: Generator, side: int = 160) -> Example:
    """Real nuclei from `cut_out`, pasted close together, since real crowded tissue is scarce."""
    border = 6 * int(WIDTH)
    stain, taken = np.zeros((2, side + 2 * border, side + 2 * border), np.float32)
    overlap, stacking, spread = rng.uniform(0.02, 0.32), rng.random(), rng.uniform(0, 0.5)
    points, widths = [], []
    for spot in rng.uniform(border - WIDTH, border + side + WIDTH, (int(log_uniform(rng, 150, 1500)), 2)):
        pixels, cover, centre, width = pieces[rng.integers(len(pieces))]
        if rng.random() < 0.5:
            pixels, cover, centre = pixels.T, cover.T, centre[::-1]
        if rng.random() < 0.5:
            pixels, cover, centre = (
                pixels[::-1],
                cover[::-1],
                np.array([len(cover) - 1 - centre[0], centre[1]]),
            )
        y, x = (spot - centre).astype(int)
        box = np.s_[y : y + cover.shape[0], x : x + cover.shape[1]]
        if taken[box].shape != cover.shape or (taken[box] * cover).sum() > overlap * min(
            cover.sum(), 0.7 * WIDTH**2
        ):
            continue
        light = pixels * rng.lognormal(0, spread)
        stain[box] = np.maximum(stain[box], light) + stacking * np.minimum(stain[box], light)
        taken[box] = np.maximum(taken[box], cover)
        points.append(np.add(centre, (y, x)) - border)
        widths.append(width)
    image = _shoot(0.8 * stain[border:-border, border:-border], WIDTH, rng)
    return _labelled(name, image, np.array(points), np.array(widths), "crowds")
