"""From an image or a stack to its nuclei: rescale, infer and tell apart, tile by tile."""

from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from screen.allocator import keep_freed_memory
from screen.learning.grid import Grid
from screen.learning.levels import FLOOR, Levels
from screen.learning.weights import card_errors, choose_device, computing_on, describe_device, with_weights
from screen.segmentation.adgan import Translator, to_domain
from screen.segmentation.compact import Compact, channels_last
from screen.segmentation.fibres import on_fibres
from screen.segmentation.instances import by_erosion, by_votes
from screen.segmentation.nuclei import Instances, Nucleus, lift
from screen.segmentation.spec import SegmenterFile, SegmenterSpec
from screen.segmentation.volume import Volume, scaled
from screen.stopwatch import Stopwatch
from screen.tiling import DEFAULT_TILE, Tile, cut_tiles

Network = Compact | Translator
WINDOW_VOXELS = 2**24
"""The most that the network is shown at once."""
SUREST = 4.0
"""Logits are cut off here, so that the surface between two nuclei lies midway."""


def build_network(spec: SegmenterSpec) -> Network:
    return Translator(spec.axes, spec.gan) if spec.gan else Compact(spec.axes, spec.widths)


def _stands_out(nucleus: Nucleus, levels: Levels, grid: Grid) -> bool:
    """Where an image holds little but noise, say whether a nucleus is brighter than chance would make it."""
    if levels.span > 1.5 * FLOOR * levels.noise:
        return True
    samples = nucleus.size * min(1.0, grid.shape[-1] / grid.source_shape[-1]) ** 2
    # The background is a block's darkest pixel, which is about three deviations under its mean.
    return bool(nucleus.intensity > levels.noise * (3 + 7 / samples**0.5))


class Segmenter:
    @card_errors()
    def __init__(self, network: Network, spec: SegmenterSpec, device: torch.device) -> None:
        keep_freed_memory(2000)
        self.network = network.to(device, memory_format=channels_last(spec.axes))  # type: ignore[call-overload]
        self.spec, self.device, self.stopwatch = spec, device, Stopwatch()

    @classmethod
    def load(cls, model: SegmenterFile, device: str = "auto") -> "Segmenter":
        return cls(with_weights(build_network(model.spec), model), model.spec, choose_device(device))

    def describe(self) -> str:
        return f"{describe_device(self.device)}, in float32"

    def segment(self, volume: Volume, diameter: float, tile: int = DEFAULT_TILE) -> list[Nucleus]:
        """Return the nuclei, which are about `diameter` pixels wide, in the order of their corners.

        `tile` is in source pixels. It changes nothing that the compact network finds.
        """
        grid = volume.grid(diameter, self.spec.diameter)
        with self.stopwatch("read"):
            levels = volume.levels(diameter)
        tiles = self._tiles(grid, int(np.ceil(tile * self.spec.diameter / diameter)))
        return sorted(nucleus for each in tiles for nucleus in self.in_tile(volume, grid, each, levels))

    def _tiles(self, grid: Grid, side: int) -> list[Tile]:
        halo, stride = self.spec.halo, self.spec.stride
        while side > halo and prod(min(n, side + 2 * halo) for n in grid.shape) > WINDOW_VOXELS:
            side = int(0.9 * side)
        return cut_tiles(grid.shape, side, halo, stride)

    def in_tile(self, volume: Volume, grid: Grid, tile: Tile, levels: Levels) -> list[Nucleus]:
        """Return the nuclei whose centres lie in the tile's core."""
        with self.stopwatch("read"):
            pixels = scaled(grid.read(volume.voxels, tile.window), levels)
        found = self.instances(pixels)
        with self.stopwatch("outline"):
            centres = np.rint(found.centres + [part.start for part in tile.window])
            owned = np.flatnonzero(tile.owns(centres.clip(0, np.subtract(grid.shape, 1))))
            if self.spec.axes == 3 and not self.spec.gan:
                owned = owned[~on_fibres(pixels, found.centres[owned], self.spec.diameter)]
            nuclei = lift(found, owned, pixels * levels.span, grid, tile.window)
            return [nucleus for nucleus in nuclei if _stands_out(nucleus, levels, grid)]

    def instances(self, pixels: NDArray[np.float32]) -> Instances:
        """`pixels` are on the network's grid, and scaled."""
        with self.stopwatch("infer"):
            maps = self._in_patches(pixels) if self.spec.gan else self._infer(pixels)
        with self.stopwatch("separate"):
            if self.spec.gan:
                return by_erosion(maps - np.float32(self.spec.gan.surface))
            maps[1:] *= self.spec.diameter
            return by_votes((maps[0] + self.spec.bias).clip(-SUREST, SUREST), maps[1:], self.spec)

    def _in_patches(self, pixels: NDArray) -> NDArray:
        """Instance normalisation ties the GAN to views about as large as its training crops."""
        assert self.spec.gan
        mask, crop = np.empty_like(pixels), self.spec.gan.crop
        for patch in cut_tiles(pixels.shape, crop, crop // 8, 4):
            mask[patch.core] = self._infer(pixels[patch.window])[0][patch.core_in_window]
        return mask

    @card_errors()
    @torch.inference_mode()
    def _infer(self, pixels: NDArray) -> NDArray:
        padding = [n for length in pixels.shape[::-1] for n in (0, max(-length % 4, 8 - length))]
        with computing_on(self.device):
            images = F.pad(torch.from_numpy(pixels).to(self.device)[None, None], padding, "replicate")
            maps = self.network(to_domain(images, self.spec.evening) if self.spec.gan else images)
        return maps[0, :, *map(slice, pixels.shape)].cpu().numpy()
