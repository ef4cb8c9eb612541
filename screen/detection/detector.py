"""From an image to its cells: rescale, scale intensities, infer, and find peaks, tile by tile."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit
from torch import Tensor
from torch.nn import functional as F

from screen.allocator import keep_freed_memory
from screen.detection.int8 import Int8Compact, has_int8
from screen.detection.layout import Cells, join_tiles, lay_out
from screen.detection.networks import Compact, Network, load_network
from screen.detection.peaks import find_peaks
from screen.detection.spec import DetectorFile, ModelSpec
from screen.detection.speckles import Despeckled
from screen.learning.grid import Grid, Plane
from screen.learning.levels import SAMPLE_SIDE, TWELVE_BITS, Levels, measure_levels, sample_windows
from screen.learning.weights import card_errors, choose_device, computing_on, describe_device
from screen.stopwatch import Stopwatch
from screen.tiling import DEFAULT_TILE, Tile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Piece:
    """One tile's window, on the network's grid, with what its image shares among tiles."""

    pixels: NDArray[np.float32]
    levels: Levels
    grid: Grid
    tile: Tile


class Detector:
    gpu_batch_pixels = 2**24
    """What the card has room for, as far as this process has learnt."""

    @card_errors()
    def __init__(self, network: Network, spec: ModelSpec, device: torch.device, exact: bool = False) -> None:
        """With `exact`, compute in float32 even where the device has a faster, coarser format."""
        keep_freed_memory()
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.spec, self.device, self.stopwatch = spec, device, Stopwatch()
        on_gpu = device.type == "cuda"
        self.infer: Callable[[Tensor], Tensor] = self.network
        self.number = "float16" if on_gpu and not exact else "float32"
        if not (exact or on_gpu) and isinstance(network, Compact) and network.ceilings.any() and has_int8():
            self.infer, self.number = Int8Compact(network), "int8"
        # A CPU is fastest on one image at a time, which stays in its cache.
        self.batch_pixels = Detector.gpu_batch_pixels if on_gpu else 0

    @classmethod
    def load(cls, model: DetectorFile, device: str = "auto", exact: bool = False) -> "Detector":
        return cls(load_network(model), model.spec, choose_device(device), exact)

    def twin(self) -> "Detector":
        """Return a detector for another thread. A new one would move the weights while they are in use."""
        twin = copy(self)
        twin.stopwatch, twin.batch_pixels = Stopwatch(), min(self.batch_pixels, Detector.gpu_batch_pixels)
        return twin

    def detect(self, plane: Plane, diameter: float | None, tile: int = DEFAULT_TILE) -> Cells:
        """Return the cells of one image, whose cells are `diameter` pixels wide. `tile` changes no result."""
        return join_tiles([self.find([piece])[0] for piece in self.pieces(plane, diameter, tile)], self.spec)

    def pieces(self, plane: Plane, diameter: float | None, tile: int) -> Iterator[Piece]:
        grid, tiles = lay_out(plane.shape, self.spec, diameter, tile)
        levels = self.levels(plane, grid) if len(tiles) > 1 else None
        return (self.cut(plane, grid, each, levels) for each in tiles)

    def describe(self) -> str:
        return f"{describe_device(self.device)}, in {self.number}"

    def levels(self, plane: Plane, grid: Grid, sample: int = SAMPLE_SIDE) -> Levels:
        """Return the intensity levels that all of an image's tiles share."""
        if self.spec.network.scaling == "12-bit":
            return TWELVE_BITS
        grid = grid.unless_enlarged
        return measure_levels([grid.read(plane, window) for window in sample_windows(grid.shape, sample)])

    def cut(self, plane: Plane, grid: Grid, tile: Tile, levels: Levels | None = None) -> Piece:
        """Read a tile. `levels` may be left out only if the tile is the whole image."""
        with self.stopwatch("rescale"):
            if grid != grid.unless_enlarged:
                levels = levels or self.levels(plane, grid)
                plane = Despeckled(plane, levels.span / 2)
            pixels = grid.read(plane, tile.window)
            levels = levels or self.levels(pixels, Grid.scaled(grid.shape, 1))
        return Piece(pixels, levels, grid, tile)

    @card_errors()
    @torch.inference_mode()
    def find(self, pieces: Sequence[Piece]) -> list[Cells]:
        """Return the cells in each piece's core, in source pixels. Pieces of one shape share a batch."""
        cells: list[Cells] = []
        while len(cells) < len(pieces):
            first = pieces[len(cells)].pixels
            room = pieces[len(cells) : len(cells) + max(1, self.batch_pixels // first.size)]
            batch = list(takewhile(lambda piece: piece.pixels.shape == first.shape, room))  # noqa: B023
            try:
                cells += self._find_batch(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_pixels = len(batch) // 2 * first.size
                Detector.gpu_batch_pixels = min(Detector.gpu_batch_pixels, self.batch_pixels)
                log.warning("The GPU ran out of memory, so batches are now %d images.", len(batch) // 2)
        return cells

    def _find_batch(self, batch: Sequence[Piece]) -> list[Cells]:
        rows, columns = batch[0].pixels.shape
        with self.precision(), self.stopwatch("infer"):
            maps = self.infer(self.inputs(batch))[:, 0, :rows, :columns]
            if self.device.type == "cuda":
                torch.cuda.synchronize(self.device)
        with self.stopwatch("peaks"):
            return self._cells(maps, batch)

    def precision(self) -> AbstractContextManager:
        return computing_on(self.device, self.number == "float16")

    def inputs(self, batch: Sequence[Piece]) -> Tensor:
        """Return the network's input: scaled, and padded with background to a multiple of its stride."""
        images = [torch.from_numpy(piece.pixels).to(self.device) for piece in batch]
        scaled = torch.empty((len(batch), 1, *images[0].shape), device=self.device)
        for piece, image, out in zip(batch, images, scaled, strict=True):
            torch.sub(image, piece.levels.background, out=out[0]).div_(piece.levels.span)
        below, beside = (-length % self.spec.network.stride for length in images[0].shape)
        padded = F.pad(scaled, (0, beside, 0, below)) if below or beside else scaled
        return padded.contiguous(memory_format=torch.channels_last)

    def _cells(self, maps: Tensor, batch: Sequence[Piece]) -> list[Cells]:
        settings = self.spec.peaks
        threshold = settings.threshold
        if settings.relative:
            # A bound that loses nothing: `join_tiles` applies the whole image's maximum.
            top = min(float(m[p.tile.core_in_window].max()) for m, p in zip(maps, batch, strict=True))
            threshold *= expit(top) if self.network.logits else max(top, 0.0)
        floor = float(logit(threshold)) if self.network.logits else threshold
        peaks = find_peaks(maps, floor, settings.window, settings.refine)
        scores = expit(peaks.height) if self.network.logits else peaks.height
        cells = []
        for number, piece in enumerate(batch):
            mine = slice(*np.searchsorted(peaks.image, [number, number + 1]))
            pixel = peaks.pixel[mine] + [part.start for part in piece.tile.window]
            owned = piece.tile.owns(pixel)
            points = piece.grid.to_source((pixel + peaks.offset[mine])[owned])
            cells.append(Cells(points.astype(np.float32), scores[mine][owned]))
        return cells
