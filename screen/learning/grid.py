"""The one pixel grid on which the network sees an image, whole or in tiles."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from screen.tiling import Region

SLAB_VOXELS = 2**22
"""How much of a stack is read at once."""


class Plane(Protocol):
    """An image or a stack that can be read in part: a NumPy array, or a view of a stored one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, region: Any, /) -> NDArray: ...


@dataclass(frozen=True)
class Grid:
    source_shape: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def scaled(cls, source_shape: tuple[int, ...], scale: float | NDArray) -> "Grid":
        """`scale` is one factor, or one for each axis."""
        lengths = np.rint(np.multiply(source_shape, scale)).astype(int).tolist()
        return cls(tuple(source_shape), tuple(max(1, length) for length in lengths))

    @property
    def unless_enlarged(self) -> "Grid":
        """This grid, or the source's own if that is coarser. Interpolation hides how noisy an image is."""
        return self if self.shape <= self.source_shape else Grid(self.source_shape, self.source_shape)

    @property
    def whole(self) -> Region:
        return tuple(slice(0, length) for length in self.shape)

    def read(self, plane: Plane, window: Region) -> NDArray[np.float32]:
        """Resample `window` of the grid from `plane`: area means when shrinking, linear when enlarging.

        Only the source pixels under the window are read. A pixel's value does not depend on the window.
        """
        if self.shape == self.source_shape:
            return np.array(plane[window], np.float32)
        *deep, (down, rows), (across, columns) = (
            _weights(source, length, part.start, part.stop)
            for source, length, part in zip(self.source_shape, self.shape, window, strict=True)
        )

        def flat(pixels: NDArray) -> NDArray:
            return (across @ (down @ np.asarray(pixels, np.float32)).T).T

        if not deep:
            return np.ascontiguousarray(flat(plane[rows, columns]))
        [(through, depths)] = deep
        step = max(1, SLAB_VOXELS // (down.shape[1] * across.shape[1]))
        slabs = (slice(z, min(z + step, depths.stop)) for z in range(depths.start, depths.stop, step))
        planes = np.array([flat(pixels) for slab in slabs for pixels in plane[slab, rows, columns]])
        return (through @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])

    def to_source(self, points: NDArray) -> NDArray[np.float64]:
        """Convert (n, axes) grid positions to source pixels. In both, 0 is the centre of the first pixel."""
        source = (points + 0.5) * np.divide(self.source_shape, self.shape) - 0.5
        return np.clip(source, 0, np.subtract(self.source_shape, 1))

    def from_source(self, points: NDArray) -> NDArray[np.float64]:
        return (points + 0.5) * np.divide(self.shape, self.source_shape) - 0.5


@lru_cache(maxsize=64)
def _weights(source: int, length: int, start: int, stop: int) -> tuple[sparse.csr_array, slice]:
    """Return the matrix that makes pixels `start` to `stop` of one axis, and the source range it takes."""
    step = source / length
    width = max(step, 1.0)
    low = (np.arange(start, stop)[:, None] + 0.5) * step - width / 2
    taps = np.floor(low).astype(int) + np.arange(int(np.ceil(width)) + 1)
    overlap = np.clip(np.minimum(taps + 1, low + width) - np.maximum(taps, low), 0, None) / width
    taps = np.clip(taps, 0, source - 1)
    first, last = int(taps.min()), int(taps.max())
    rows = np.repeat(np.arange(stop - start), taps.shape[1])
    matrix = sparse.csr_array((overlap.ravel().astype(np.float32), (rows, taps.ravel() - first)))
    return matrix, slice(first, last + 1)
