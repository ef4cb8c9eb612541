"""What the compact segmenter is distilled from: the GAN's rendered masks, real images, and bare noise."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage
from skimage.segmentation import expand_labels

from screen.ellipsoids import Packing
from screen.learning.faults import tubes
from screen.learning.levels import Levels
from screen.learning.random_fields import texture
from screen.segmentation import masks
from screen.segmentation.adgan import MASK, from_domain
from screen.segmentation.adgan_training import Scenery
from screen.segmentation.examples import Example
from screen.segmentation.fibres import bare_fibres
from screen.segmentation.instances import by_distance
from screen.segmentation.nuclei import Nucleus, from_labels
from screen.segmentation.recipe import CROP
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.volume import Volume
from screen.tiling import round_up

LEAST_FIBRE = 0.005
SQUEEZED = 0.2
"""How far the nuclei of rendered pairs may be pressed into each other."""
SINGLE = 0.6, 1.3
"""The widths, as shares of the usual one, at which an object with no waist is taken for one nucleus."""
JUDGED_PAIRS = 12
SHARES = {"rendered": 0.8, "real": 0.5, "fibres": 0.1, "real fibres": 0.3, "empty": 0.06}


def lessons(gan: Segmenter, scenery: Scenery, pairs: int) -> tuple[list[Example], list[Example]]:
    """Return examples to learn from, with this many rendered `pairs`, and some more pairs to judge on.

    No rendering of a mask shows a fibre, so some are laid in.
    """
    rng, diameter, axes = np.random.default_rng(0), gan.spec.diameter, gan.spec.axes
    noise, side = _Noise(scenery), round_up(CROP[axes] * 5 // 4, 4)

    def example(pixels: NDArray, labels: NDArray, stain: str, fibres: bool) -> Example:
        if fibres:
            pixels = tubes(torch.from_numpy(pixels).float()[None, None], rng)[0, 0].numpy()
        volume = Volume(noise.added(pixels, rng), (1.0,) * axes)
        return Example("", volume, diameter, labels, stain, Levels(0, 1))

    rendered = []
    for n in range(JUDGED_PAIRS + pairs):
        [packing] = scenery.packings(scenery.crops(1, rng)[1], rng, side, SQUEEZED, rng.uniform(1, 3))
        pixels = _varied(_rendered(gan, packing, scenery.style, n % 3 == 0), packing, diameter, rng)
        rendered.append(example(pixels, packing.labels, "rendered", n % 2 == 1))
    nothing, ground = np.zeros_like(packing.labels), np.full(pixels.shape, noise.levels[0])
    bare = [example(ground, nothing, "fibres", True) for _ in range(len(rendered) // 3)]
    real = [_real(gan, each) for each in scenery.examples]
    empty = [replace(example(ground, nothing, "empty", False), given_levels=None) for _ in range(4)]
    return rendered[JUDGED_PAIRS:] + real + bare + empty, rendered[:JUDGED_PAIRS]


def _real(gan: Segmenter, example: Example) -> Example:
    """Return a real image with what is known of it: its fibres, or if it has none, the GAN's foreground.

    No rendering has the haze between real nuclei. The GAN does not part nuclei well, so clumps cast no votes.
    """
    pixels = np.asarray(example.volume.voxels)
    if pixels.ndim == 3 and (fibres := bare_fibres(pixels, example.diameter)).mean() > LEAST_FIBRE:
        return replace(example, labels=fibres.astype(np.int32) - 1, stain="real fibres")
    labels, _ = ndimage.label(gan.instances(pixels).sureness > 0)
    clumps = [n for n, each in enumerate(from_labels(labels), 1) if not _is_single(each, example.diameter)]
    labels = np.where(np.isin(labels, clumps), 1, labels + (labels > 0))
    return replace(example, labels=labels, stain="real", clumped=1)


def _is_single(nucleus: Nucleus, diameter: float) -> bool:
    if not SINGLE[0] < nucleus.width / diameter < SINGLE[1]:
        return False
    return len(by_distance(np.pad(nucleus.mask, 1) - 0.5, diameter).centres) == 1


@torch.no_grad()
def _rendered(gan: Segmenter, packing: Packing, style: str, lined: bool) -> NDArray:
    """Real nuclei do not always show a line where they touch."""
    mask = masks.as_mask(packing.labels if lined else packing.labels.clip(max=1), style, packing.depth)
    pixels = gan.network(torch.from_numpy(mask)[None, None].to(gan.device), MASK)[0, 0].cpu().numpy()
    return from_domain(pixels, gan.spec.evening)


def _varied(pixels: NDArray, packing: Packing, diameter: float, rng: Generator) -> NDArray:
    """Add what a mask cannot tell the GAN: each nucleus's brightness, chromatin and nucleoli."""

    def field(grain: float) -> NDArray:
        return texture(pixels.shape, np.full(pixels.ndim, grain * diameter), rng)

    gains = np.append(0, rng.normal(0, 0.3, len(packing.placed)))
    pixels = pixels * np.exp(ndimage.gaussian_filter(gains[expand_labels(packing.labels, 2)], 0.7))
    pixels *= np.exp(rng.uniform(0, 0.25) * field(rng.uniform(0.08, 0.2)) * (packing.depth > -1))
    if rng.random() < 0.4:
        nucleoli = (packing.depth > 0.17 * diameter) & (field(0.2) > 0.6)
        pixels *= 1 - rng.uniform(0.3, 0.9) * ndimage.gaussian_filter(nucleoli.astype(np.float32), 0.5)
    return pixels


class _Noise:
    """The images' noise, which a GAN that is trained on absolute errors smooths away."""

    def __init__(self, scenery: Scenery) -> None:
        samples = [np.asarray(each.volume.voxels) for each in scenery.examples[:8]]
        smooth = [ndimage.gaussian_filter(each, 1.0).ravel() for each in samples]
        bends = [ndimage.correlate1d(each, [1, -2, 1]).ravel() for each in samples]
        level, bend = np.concatenate(smooth), np.abs(np.concatenate(bends))
        self.levels = np.quantile(level, [0.25, 0.9, 0.98])
        # A second difference of white noise has a median size of 1.652 deviations.
        self.deviations = [np.median(bend[np.abs(level - each) < 0.05]) / 1.652 for each in self.levels]

    def added(self, pixels: NDArray, rng: Generator) -> NDArray:
        deviation = np.interp(pixels, self.levels, np.nan_to_num(self.deviations)) * rng.uniform(0.6, 1.3)
        # Resampling draws noise out along z.
        grain = np.array([rng.uniform(0, 1.2), 0, 0][-pixels.ndim :])
        return (pixels + deviation * texture(pixels.shape, grain, rng) / 1.3).astype(np.float32)
