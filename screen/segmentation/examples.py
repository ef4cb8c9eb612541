"""Images to learn from, and random crops of them at the network's scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from screen.learning.grid import Grid
from screen.learning.levels import Levels
from screen.learning.split import odds_of
from screen.segmentation.volume import Volume, scaled
from screen.tiling import Region

ON_NUCLEUS = 0.65
OCTAVES = 0.6
"""Crops show nuclei up to this many octaves from the network's own width."""


@dataclass(frozen=True)
class Example:
    name: str
    volume: Volume
    diameter: float
    labels: NDArray | None = None
    """Each nucleus has a number from 1. What is not known is -1."""
    stain: str = ""
    """Its set. Batches are balanced among the sets."""
    given_levels: Levels | None = None
    clumped: int = 0
    """The label, if any, that is shared by all the nuclei which have not been told apart."""

    @cached_property
    def levels(self) -> Levels:
        return self.given_levels or self.volume.levels(self.diameter)

    @cached_property
    def inside(self) -> NDArray:
        """Some voxels that lie in nuclei."""
        assert self.labels is not None
        voxels = np.flatnonzero(self.labels > 0)
        return np.transpose(np.unravel_index(voxels[:: len(voxels) // 4096 + 1], self.labels.shape))

    @property
    def has_cells(self) -> bool:
        return len(self.inside) > 0

    @property
    def content(self) -> bytes:
        labels = b"" if self.labels is None else self.labels.tobytes()
        return (
            f"{self.diameter} {self.volume.spacing}".encode()
            + np.asarray(self.volume.voxels).tobytes()
            + labels
        )

    def at(self, diameter: float) -> "Example":
        """Return the example resampled to cubic voxels, with nuclei this wide."""
        grid = self.volume.grid(self.diameter, diameter)
        return replace(
            self,
            volume=Volume(grid.read(self.volume.voxels, grid.whole), (1.0,) * len(grid.shape)),
            diameter=diameter,
            labels=None if self.labels is None else _nearest(self.labels, grid, grid.whole),
            given_levels=self.levels,
        )


class Batch(NamedTuple):
    images: Tensor
    inside: Tensor
    """The share of each voxel that is nucleus."""
    offsets: Tensor
    """The way to the centre of what the crop shows of a voxel's nucleus, in diameters."""
    counted: Tensor
    """Where `inside` counts: within the image, where the labels are known."""
    voting: Tensor
    """Where `offsets` count."""


class _Foreground:
    def __init__(self, labels: NDArray) -> None:
        self.labels, self.shape = labels, labels.shape

    def __getitem__(self, region: Region) -> NDArray:
        return self.labels[region] > 0


class Crops:
    def __init__(
        self, examples: Sequence[Example], diameter: float, side: int, shares: Mapping[str, float]
    ) -> None:
        # Shrinking large nuclei once saves doing most of it for every crop.
        self.examples = [
            each.at(2.5 * diameter) if each.diameter > 4 * diameter else each for each in examples
        ]
        self.diameter, self.side = diameter, side
        volumes = [
            np.count_nonzero(each.labels > 0) / each.diameter**each.labels.ndim
            for each in self.examples
            if each.labels is not None
        ]
        self._odds = odds_of(examples, np.add(volumes, 10), shares)

    def batch(self, count: int, rng: Generator) -> Batch:
        chosen = rng.choice(len(self.examples), count, p=self._odds)
        crops = (self._crop(self.examples[index], rng) for index in chosen)
        return Batch(*(torch.from_numpy(np.array(parts, np.float32)) for parts in zip(*crops, strict=True)))

    def _crop(self, example: Example, rng: Generator) -> tuple[NDArray, ...]:
        assert example.labels is not None
        volume, axes = example.volume, example.labels.ndim
        zoom = 2 ** (OCTAVES * (rng.triangular(-1, 0, 1) + rng.normal(0, 0.15, axes)))
        grid = Grid.scaled(volume.shape, volume.stretch * zoom * self.diameter / example.diameter)
        if example.has_cells and rng.random() < ON_NUCLEUS:
            point = example.inside[rng.integers(len(example.inside))]
        else:
            # What is bright and is no nucleus, such as a fibre, has the most to teach.
            tried = tuple(rng.integers(volume.shape, size=(2 ** rng.integers(8), axes)).T)
            point = np.transpose(tried)[
                np.where(example.labels[tried], -np.inf, volume.voxels[tried]).argmax()
            ]
        centre = grid.from_source(point) + rng.uniform(-0.3, 0.3, axes) * self.side
        starts = np.clip(centre - self.side / 2, 0, np.maximum(np.subtract(grid.shape, self.side), 0)).astype(
            int
        )
        window = tuple(
            slice(s, min(s + self.side, n)) for s, n in zip(starts.tolist(), grid.shape, strict=True)
        )
        image = scaled(grid.read(volume.voxels, window), example.levels)
        parts = grid.read(_Foreground(example.labels), window), _nearest(example.labels, grid, window)
        flips, swap = tuple(np.flatnonzero(rng.random(axes) < 0.5).tolist()), rng.random() < 0.5

        def posed(part: NDArray, mode: Literal["edge", "constant"] = "constant") -> NDArray:
            turned = np.flip(part.swapaxes(-1, -2) if swap else part, flips)
            return np.pad(turned, [(0, self.side - length) for length in turned.shape], mode)

        inside, labels, counted = map(posed, (*parts, parts[1] >= 0))
        image = posed(image, "edge")
        voting = (labels > 0) & (labels != example.clumped)
        return image[None], inside[None], _offsets(labels) / self.diameter, counted[None], voting[None]


def _nearest(labels: NDArray, grid: Grid, window: Region) -> NDArray:
    for axis, (part, source, length) in enumerate(zip(window, grid.source_shape, grid.shape, strict=True)):
        labels = labels.take(((np.arange(part.start, part.stop) + 0.5) * source / length).astype(int), axis)
    return labels


def _offsets(labels: NDArray) -> NDArray:
    offsets, inside = np.zeros((labels.ndim, *labels.shape), np.float32), np.nonzero(labels > 0)
    owners = labels[inside]
    sizes = np.bincount(owners)[owners]
    for axis, positions in enumerate(inside):
        offsets[axis][inside] = np.bincount(owners, positions)[owners] / sizes - positions
    return offsets
