"""One image of a plate: a small reference that travels to a worker, and the pixels behind it."""

from functools import reduce
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.plates.chunks import Chunking
from screen.plates.ngff import zarr_store
from screen.storage import locate, read_many, retrying
from screen.tiling import Region


class ImageRef(NamedTuple):
    """One field of one well at one time. With a `problem`, there are no pixels."""

    well: str
    time_h: float
    field: int
    shape: tuple[int, int] = (0, 0)
    origin: tuple[float, float] | None = None
    url: str = ""
    zarr_format: int = 3
    axes: str = ""
    t: int = 0
    c: int = 0
    stamp: str = ""
    """Changes when the stored pixels do."""
    problem: Literal["missing", "failed"] | None = None
    error: str | None = None
    depths: tuple[int, ...] = (0,)
    """The places along z that hold its planes."""
    chunking: Chunking | None = None
    """Set for an array of our own, which needs no opening."""

    @property
    def place(self) -> tuple[str, float, int]:
        return self.well, self.time_h, self.field


class StoredPlane:
    """Reads any part of an image. Several z planes give their maximum projection."""

    def __init__(self, image: ImageRef) -> None:
        self.image, self.shape = image, image.shape
        self._folder = locate(image.url) if "://" in image.url else Path(image.url)
        if not image.chunking:
            import zarr

            store, version = zarr_store(self._folder), image.zarr_format
            self._array = retrying(
                lambda: zarr.open_array(store, mode="r", zarr_format=3 if version == 3 else 2)
            )

    def __getitem__(self, region: Region) -> NDArray:
        return _finite(self.project(self.image.depths, region))

    def planes(self, region: Region) -> NDArray:
        """Return a part of the stack itself, along z, y and x."""
        depths = self.image.depths[region[0]]
        if chunking := self.image.chunking:
            return _finite(np.array([self._read_ours(chunking, z, region[1:]) for z in depths]))
        return _finite(self._read_any(slice(depths[0], depths[-1] + 1), region[1:]))

    def whole(self) -> NDArray:
        return self[slice(None), slice(None)]

    def project(self, depths: tuple[int, ...], region: Region) -> NDArray:
        """Return the maximum over `depths`, holding no more of the stack at once than a chunk does."""
        if chunking := self.image.chunking:
            return reduce(np.maximum, (self._read_ours(chunking, z, region) for z in depths))
        axes = self.image.axes
        step = (self._array.shards or self._array.chunks)[axes.index("z")] if "z" in axes else 1
        slabs = (slice(depths[n], depths[n : n + step][-1] + 1) for n in range(0, len(depths), step))
        return reduce(np.maximum, (self._read_any(slab, region).max(axis=0) for slab in slabs))

    def _read_any(self, slab: slice, region: Region) -> NDArray:
        axes = self.image.axes
        at: dict[str, int | slice] = {
            "t": self.image.t,
            "c": self.image.c,
            "z": slab,
            "y": region[0],
            "x": region[1],
        }
        pixels = np.asarray(retrying(lambda: self._array[tuple(at[axis] for axis in axes)]))
        kept = [axis for axis in axes if axis in "zyx"]
        pixels = pixels.transpose([kept.index(axis) for axis in "zyx" if axis in kept])
        return (pixels if "z" in kept else pixels[None]).astype(pixels.dtype.newbyteorder("="), copy=False)

    def _read_ours(self, chunking: Chunking, z: int, region: Region) -> NDArray:
        """A chunk that is absent is an error here, where zarr would give zeros."""
        rows, columns = (range(length)[part] for length, part in zip(self.shape, region, strict=True))
        chunks = list(chunking.covering(f"{self.image.t}.{self.image.c}.{z}", rows, columns))
        contents = retrying(lambda: read_many(self._folder, [name for name, _, _ in chunks]))
        if (len(rows), len(columns)) == self.shape == chunking.chunk:
            return chunking.decode(contents[0])
        plane = np.empty((len(rows), len(columns)), chunking.dtype)
        for (_, top, left), content in zip(chunks, contents, strict=True):
            (to_y, from_y), (to_x, from_x) = map(_overlap, (rows, columns), (top, left), chunking.chunk)
            plane[to_y, to_x] = chunking.decode(content)[from_y, from_x]
        return plane


def _finite(pixels: NDArray) -> NDArray:
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("some pixels are NaN or infinite")
    return pixels


def _overlap(wanted: range, start: int, length: int) -> tuple[slice, slice]:
    """Return where the `wanted` places that lie in a chunk stand among the wanted, and in the chunk."""
    first, last = (
        len(range(wanted.start, min(end, wanted.stop), wanted.step)) for end in (start, start + length)
    )
    inside = wanted[first:last]
    return slice(first, last), slice(inside.start - start, inside.stop - start, wanted.step)
