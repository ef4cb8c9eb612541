"""The Zarr arrays that we write. Coding their chunks here costs a fraction of going through zarr."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numcodecs import Blosc, blosc
from numpy.typing import NDArray

AXES = "tczyx"
WHOLE_UP_TO, CHUNK_SIDE = 2560, 1024
"""A camera's frame is one chunk. A mosaic is cut so that a tile reads little more than it needs."""
SMALLEST_LEVEL = 512
STRIP = 256
"""Rows halved at a time, so that the sums of a mosaic are never held whole."""
CHUNK_KEYS = {"name": "default", "configuration": {"separator": "."}}
"""A dot makes a chunk one file, where a slash adds five folders above it."""
_CODEC = Blosc("zstd", 1, Blosc.SHUFFLE)
# Its own threads would order a chunk's blocks by chance, and equal pixels must give equal bytes.
blosc.use_threads = False


class Chunking(NamedTuple):
    """How one of our arrays stores a plane."""

    dtype: str
    chunk: tuple[int, int]

    @classmethod
    def suiting(cls, shape: tuple[int, int], dtype: str) -> "Chunking":
        # Chunks at the edge are stored whole, so they are all made as near to full as can be.
        height, width = (n if n <= WHOLE_UP_TO else -(-n // -(-n // CHUNK_SIDE)) for n in shape)
        return cls(dtype, (height, width))

    @classmethod
    def of(cls, array: dict[str, Any]) -> "Chunking | None":
        """Return None for an array that is not laid out as ours are."""
        chunk = array.get("chunk_grid", {}).get("configuration", {}).get("chunk_shape", [])
        codecs = [
            (codec["name"], codec.get("configuration", {}).get("endian")) for codec in array.get("codecs", ())
        ]
        ours = codecs == [("bytes", "little"), ("blosc", None)] and array["chunk_key_encoding"] == CHUNK_KEYS
        return cls(array["data_type"], (chunk[3], chunk[4])) if ours and chunk[:-2] == [1, 1, 1] else None

    def metadata(self, shape: tuple[int, ...]) -> dict[str, Any]:
        coding = {"cname": "zstd", "clevel": 1, "shuffle": "shuffle", "blocksize": 0}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, 1, 1, *self.chunk]}},
            "chunk_key_encoding": CHUNK_KEYS,
            "fill_value": 0,
            "codecs": [
                {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "blosc", "configuration": coding | {"typesize": self.stored.itemsize}},
            ],
            "dimension_names": list(AXES),
            "attributes": {},
        }

    @property
    def stored(self) -> np.dtype:
        return np.dtype(self.dtype).newbyteorder("<")

    def covering(self, plane: str, rows: range, columns: range) -> Iterator[tuple[str, int, int]]:
        """Yield the name, top and left of each chunk that a region of the plane `t.c.z` touches."""
        spans = (
            range(r.start // n, -(-r.stop // n)) for r, n in zip((rows, columns), self.chunk, strict=True)
        )
        for row, column in product(*spans):
            yield f"c.{plane}.{row}.{column}", row * self.chunk[0], column * self.chunk[1]

    def encode(self, pixels: NDArray) -> bytes:
        if pixels.shape != self.chunk:
            pixels = np.pad(pixels, [(0, full - n) for full, n in zip(self.chunk, pixels.shape, strict=True)])
        return _CODEC.encode(np.ascontiguousarray(pixels, self.stored))

    def decode(self, content: bytes) -> NDArray:
        pixels = np.empty(self.chunk, self.stored)
        # Blosc trusts the sizes in its header, and would read past the end of a short file.
        if len(content) < 16 or np.frombuffer(content, "<u4", 4)[1::2].tolist() != [
            pixels.nbytes,
            len(content),
        ]:
            raise ValueError("a stored chunk is damaged")
        _CODEC.decode(content, pixels)
        return pixels


def level_shapes(shape: tuple[int, int]) -> list[tuple[int, int]]:
    """Return the sizes of a pyramid's levels, each half the last."""
    shapes = [shape]
    while min(shapes[-1]) >= 32 and (len(shapes) == 1 or max(shapes[-1]) > SMALLEST_LEVEL):
        shapes.append((shapes[-1][0] // 2, shapes[-1][1] // 2))
    return shapes


def halve(pixels: NDArray) -> NDArray:
    """Average blocks of 2 x 2. An odd last row or column is dropped."""
    height, width = (length // 2 * 2 for length in pixels.shape)
    wide = {"uint8": np.uint16, "uint16": np.uint32}.get(pixels.dtype.name, np.float64)
    half = np.empty((height // 2, width // 2), pixels.dtype)
    for top in range(0, height, STRIP):
        strip = pixels[top : min(top + STRIP, height), :width]
        rows = np.add(strip[0::2], strip[1::2], dtype=wide)
        sums = rows[:, 0::2] + rows[:, 1::2]
        half[top // 2 : (top + STRIP) // 2] = sums / 4 if wide is np.float64 else (sums + 2) >> 2
    return half
