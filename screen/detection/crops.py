"""Training batches: random crops of labelled images, and the belief maps that they should give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from screen.detection.examples import Example
from screen.detection.recipe import Recipe
from screen.detection.spec import NETWORK_DIAMETER, NetworkSpec
from screen.learning.faults import FOR_CENTRES, degrade, vary_as_published
from screen.learning.grid import Grid
from screen.learning.levels import TWELVE_BITS, measure_levels
from screen.learning.split import odds_of

DETECTED_OCTAVES = 0.75
"""Cells are to be found within this many octaves of the network's scale."""
IGNORED_OCTAVES = 1.5
"""Beyond this, nothing is to be found: not a nucleolus, nor a clump. Between the two, only size is asked."""
OFF_SCALE_SHARE = 0.16


class Batch(NamedTuple):
    images: Tensor
    beliefs: Tensor
    weights: Tensor
    """How much each pixel counts: not at all outside the image, and at scales where either answer will do."""
    octaves: Tensor
    """For each crop, log2 of its cells' width over the network's own."""


def belief_maps(shape: tuple[int, int, int], image: NDArray, points: NDArray, sigmas: NDArray) -> NDArray:
    """Return (batch, y, x) maps that hold, at each pixel, the highest of the points' Gaussians of peak 1."""
    maps = np.zeros(np.prod(shape), np.float32)
    half = int(np.ceil(3 * sigmas.max(initial=0)))
    at = np.rint(points).astype(int)[:, :, None] + np.arange(-half, half + 1)
    limits = np.array(shape[1:])[:, None]
    bells = np.exp(-0.5 * ((at - points[:, :, None]) / sigmas[:, None, None]) ** 2) * (
        (at >= 0) & (at < limits)
    )
    at, bells = np.clip(at, 0, limits - 1), bells.astype(np.float32)
    index = ((image[:, None] * shape[1] + at[:, 0]) * shape[2])[:, :, None] + at[:, 1, None]
    np.maximum.at(maps, index.ravel(), (bells[:, 0, :, None] * bells[:, 1, None]).ravel())
    return maps.reshape(shape)


@dataclass(frozen=True)
class _View:
    """An example at one size, with its intensities scaled as they would be at inference."""

    pixels: Tensor
    points: NDArray
    scale: float


class Crops:
    def __init__(self, examples: Sequence[Example], recipe: Recipe, network: NetworkSpec) -> None:
        self.examples, self.recipe, self.network = examples, recipe, network
        self._views: dict[tuple[int, int], _View] = {}
        odds = odds_of(examples, np.array([len(example.points) + 4 for example in examples]), recipe.shares)
        self._order = np.argsort([example.stain for example in examples], kind="stable")
        self._cumulative = np.cumsum(odds[self._order])

    def batch(self, rng: Generator) -> Batch:
        count, side = self.recipe.batch, self.recipe.crop
        # One draw from each slice of the odds gives every stain its share of every batch.
        drawn = np.searchsorted(self._cumulative[:-1], (np.arange(count) + rng.random(count)) / count)
        chosen = rng.permutation(self._order[drawn]).tolist()
        pixels, inside, points, sigmas, octaves = zip(
            *(self._crop(index, rng) for index in chosen), strict=True
        )
        image = np.repeat(np.arange(count), [len(p) for p in points])
        beliefs = belief_maps((count, side, side), image, np.concatenate(points), np.concatenate(sigmas))
        images, within, octave = torch.cat(pixels), torch.stack(inside)[:, None], torch.tensor(octaves)
        varied = (
            degrade(images, rng, FOR_CENTRES)
            if self.recipe.augmentation == "full"
            else vary_as_published(images, rng)
        )
        found, ignored = (
            test[:, None, None, None]
            for test in (octave.abs() <= DETECTED_OCTAVES, octave.abs() > IGNORED_OCTAVES)
        )
        targets = torch.from_numpy(beliefs)[:, None]
        emphasis = torch.tensor(
            [self.recipe.emphasis.get(self.examples[index].stain, 1.0) for index in chosen]
        )
        weights = (within & (found | ignored)) * (1 + (emphasis[:, None, None, None] - 1) * targets)
        return Batch(varied * within, targets, weights, octave)

    def _crop(self, index: int, rng: Generator) -> tuple[Tensor, Tensor, NDArray, NDArray, float]:
        example, side = self.examples[index], self.recipe.crop
        octave, squeeze = self._zoom(example, rng)
        diameter = example.diameter or NETWORK_DIAMETER
        scale = 2**octave * (NETWORK_DIAMETER / diameter if self.network.rescales else 1.0)
        view = self._view(index, scale)
        size = np.array(view.pixels.shape[2:])
        turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
        axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        to_view = axes * [squeeze, rng.choice((-1, 1)) / squeeze] * view.scale / scale
        span = side / 2 * view.scale / scale
        if len(view.points) and rng.random() < self.recipe.on_cell:
            centre = view.points[rng.integers(len(view.points))] + rng.uniform(-0.7, 0.7, 2) * span
        else:
            centre = rng.random(2) * size
        margin = np.minimum(0.8 * span, (size - 1) / 2)
        centre = np.clip(centre, margin, size - 1 - margin)
        steps = np.arange(side, dtype=np.float32) - (side - 1) / 2
        down, across = (to_view * 2 / size[:, None]).astype(np.float32)[::-1].T
        middle = ((2 * centre + 1) / size - 1).astype(np.float32)[::-1]
        planes = (middle[:, None] + down[:, None] * steps)[:, :, None] + (across[:, None] * steps)[:, None]
        inside = torch.from_numpy((np.abs(planes[0]) <= 1) & (np.abs(planes[1]) <= 1))
        at = torch.from_numpy(planes).permute(1, 2, 0)[None]
        pixels = F.grid_sample(view.pixels, at, padding_mode="border", align_corners=False)
        points = (view.points - centre) @ np.linalg.inv(to_view).T
        near = (np.abs(points) < side / 2 + 4).all(axis=1) & (abs(octave) <= DETECTED_OCTAVES)
        sigmas = np.full(near.sum(), self.recipe.sigma)
        if example.widths is not None and self.network.rescales:
            sigmas *= np.clip(example.widths[near] * scale / NETWORK_DIAMETER, 0.9, 2.1)
        return pixels, inside, points[near] + (side - 1) / 2, sigmas, octave

    def _zoom(self, example: Example, rng: Generator) -> tuple[float, float]:
        """Return log2 of the crop's magnification, and how much it is stretched along one axis."""
        if self.recipe.augmentation == "published":
            return float(np.log2(rng.uniform(0.9, 1.1))), 1.0
        octave = rng.triangular(-0.65, 0, 0.65)
        if self.network.rescales and rng.random() < OFF_SCALE_SHARE:
            # Enlarging much beyond the source's own size would show blur, not large cells.
            largest = np.clip(np.log2((example.diameter or NETWORK_DIAMETER) / NETWORK_DIAMETER) + 1, 2, 4.5)
            octave = rng.uniform(-3.2, -0.5) if rng.random() < 0.45 else rng.uniform(0.5, largest)
        return float(octave), float(np.exp(rng.normal(0, 0.08)))

    def _view(self, index: int, scale: float) -> _View:
        """Return the example shrunk to just above `scale`, so that sampling it neither aliases nor blurs."""
        level = min(0, int(np.ceil(2 * np.log2(scale) + 0.3)))
        if (index, level) not in self._views:
            example = self.examples[index]
            grid = Grid.scaled(example.image.shape, 2 ** (level / 2))
            pixels = grid.read(example.image, grid.whole)
            levels = measure_levels([pixels]) if self.network.scaling == "levels" else TWELVE_BITS
            scaled = torch.from_numpy((pixels - levels.background) / levels.span)[None, None]
            self._views[index, level] = _View(scaled, grid.from_source(example.points), 2 ** (level / 2))
        return self._views[index, level]
