"""Segmented nuclei, each as a small mask on its source image's own grid."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from screen.learning.grid import Grid
from screen.tiling import Region


class Nucleus(NamedTuple):
    corner: tuple[int, ...]
    shape: tuple[int, ...]
    bits: bytes
    intensity: float
    """Its mean, above the image's background."""

    @classmethod
    def of(cls, mask: NDArray[np.bool_], corner: Sequence[int], intensity: float = np.nan) -> "Nucleus":
        """`mask` must not be empty. It is trimmed."""
        [box] = ndimage.find_objects(mask.view(np.uint8))
        start = tuple(int(at + part.start) for at, part in zip(corner, box, strict=True))
        return cls(start, mask[box].shape, np.packbits(mask[box]).tobytes(), float(intensity))

    @property
    def mask(self) -> NDArray[np.bool_]:
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=prod(self.shape))
        return bits.view(bool).reshape(self.shape)

    @property
    def size(self) -> int:
        return int.from_bytes(self.bits).bit_count()

    @property
    def box(self) -> Region:
        return tuple(
            slice(start, start + length) for start, length in zip(self.corner, self.shape, strict=True)
        )

    @property
    def width(self) -> float:
        """The diameter, in pixels, of a disc as large as its shadow on the xy plane."""
        shadow = self.mask.reshape(-1, *self.shape[-2:]).any(axis=0)
        return 2 * (np.count_nonzero(shadow) / np.pi) ** 0.5


def from_labels(labels: NDArray) -> list[Nucleus]:
    return [
        Nucleus.of(labels[box] == number, [part.start for part in box])
        for number, box in enumerate(ndimage.find_objects(labels), 1)
        if box
    ]


def typical_width(nuclei: Sequence[Nucleus]) -> float | None:
    """Return the median width, with each nucleus weighed by its own, so that slivers count for little."""
    widths = [nucleus.width for nucleus in nuclei]
    return float(np.quantile(widths, 0.5, weights=widths, method="inverted_cdf")) if widths else None


def label_type(nuclei: Sequence[Nucleus]) -> np.dtype:
    return np.dtype(np.uint16 if len(nuclei) < 2**16 else np.uint32)


def paint(nuclei: Sequence[Nucleus], shape: tuple[int, ...]) -> NDArray:
    """Return the image of labels, numbered from 1."""
    return np.reshape(list(painted_planes(nuclei, shape)), shape)


def painted_planes(nuclei: Sequence[Nucleus], shape: tuple[int, ...]) -> Iterator[NDArray]:
    """Yield the image of labels a plane at a time."""
    crossing: list[list[tuple[int, int]]] = [[] for _ in range(prod(shape[:-2]))]
    for number, nucleus in enumerate(nuclei):
        for own in range(prod(nucleus.shape[:-2])):
            crossing[sum(nucleus.corner[:-2]) + own].append((number, own))
    for sections in crossing:
        plane = np.zeros(shape[-2:], label_type(nuclei))
        for number, own in sections:
            nucleus = nuclei[number]
            plane[nucleus.box[-2:]][nucleus.mask.reshape(-1, *nucleus.shape[-2:])[own]] = number + 1
        yield plane


class Instances(NamedTuple):
    """The nuclei in a window of the network's grid."""

    sureness: NDArray[np.float32]
    """Positive within a nucleus. Its zero crossing places the surface more finely than a voxel."""
    owners: NDArray[np.int32]
    """Each voxel's nucleus, from 1."""
    centres: NDArray


def lift(
    found: Instances, wanted: Iterable[int], signal: NDArray, grid: Grid, window: Region
) -> Iterator[Nucleus]:
    """Yield the `wanted` nuclei, counted from 0, on the source's grid. No two claim one voxel."""
    boxes = ndimage.find_objects(found.owners, len(found.centres))
    for index in wanted:
        if not boxes[index]:
            continue
        box = tuple(
            slice(max(part.start - 1, 0), min(part.stop + 1, length))
            for part, length in zip(boxes[index], found.owners.shape, strict=True)
        )
        own, corner = found.owners[box] == index + 1, []
        field = np.abs(found.sureness[box]) * (2 * own.astype(np.float32) - 1)
        for part, offset, length, source in zip(box, window, grid.shape, grid.source_shape, strict=True):
            first, weights = _interpolation(
                offset.start + part.start, offset.start + part.stop, length, source
            )
            corner.append(first)
            # Each product takes the first axis and leaves the new one last.
            field = (field.reshape(len(field), -1).T @ weights).reshape(*field.shape[1:], weights.shape[1])
            if not field.size:
                break
        if (mask := field > 0).any():
            yield Nucleus.of(mask, corner, signal[box][own].mean())


def _interpolation(start: int, stop: int, length: int, source: int) -> tuple[int, NDArray]:
    """Return the first of the source voxels that lie among these of the grid, and their linear weights."""
    step = source / length
    first = int(np.ceil((start + 0.5) * step - 0.5)) if start else 0
    last = int(np.floor((stop - 0.5) * step - 0.5)) if stop < length else source - 1
    at = ((np.arange(first, last + 1) + 0.5) / step - 0.5).clip(start, stop - 1)
    return first, np.maximum(1 - np.abs(np.arange(start, stop)[:, None] - at), 0).astype(np.float32)
