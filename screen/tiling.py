"""Tile geometry, for any number of dimensions."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

DEFAULT_TILE = 2560
"""In source pixels. Any camera's field fits in one."""
Region = tuple[slice, ...]


@dataclass(frozen=True)
class Tile:
    core: Region
    """What the tile answers for. The cores of an image's tiles cover it exactly once."""
    window: Region
    """What the tile reads: its core and a halo, cut off at the image's edge."""

    @property
    def core_in_window(self) -> Region:
        pairs = zip(self.core, self.window, strict=True)
        return tuple(slice(core.start - window.start, core.stop - window.start) for core, window in pairs)

    def owns(self, pixels: NDArray) -> NDArray[np.bool_]:
        """Say which of the (n, ndim) whole-pixel image positions lie in the core."""
        starts, stops = zip(*((part.start, part.stop) for part in self.core), strict=True)
        return np.asarray(((pixels >= starts) & (pixels < stops)).all(axis=1))


def middle(shape: tuple[int, ...], side: int) -> Region:
    """Return the central part of an image, at most `side` wide."""
    return tuple(slice(start := max(0, (length - side) // 2), min(start + side, length)) for length in shape)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def cut_tiles(shape: tuple[int, ...], size: int, halo: int, stride: int) -> list[Tile]:
    """Cover `shape` with cores at most about `size` wide, of even size along each axis.

    Every window starts at a multiple of `stride`, so a strided network samples the same pixels in a
    tile as in the whole image.
    """
    halo = round_up(halo, stride)
    axes = []
    for length in shape:
        count = -(-length // size)
        step = round_up(-(-length // count), stride)
        axes.append([slice(start, min(start + step, length)) for start in range(0, length, step)])
    return [Tile(core, _widen(core, halo, shape)) for core in product(*axes)]


def _widen(core: Region, halo: int, shape: tuple[int, ...]) -> Region:
    return tuple(
        slice(max(c.start - halo, 0), min(c.stop + halo, n)) for c, n in zip(core, shape, strict=True)
    )
