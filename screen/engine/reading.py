"""Reading a task's pixels, so that a bad image is told from a fault in the work done on it."""

from math import prod

from numpy.typing import NDArray

from screen.engine.found import Found
from screen.learning.grid import Plane
from screen.plates.planes import ImageRef, StoredPlane
from screen.tiling import Region

MOSAIC_PIXELS = 2**23
"""A larger image is never read whole. It is shared among tasks, each reading about this much of it."""
HELD_VOXELS = 2**27
"""A larger stack is never read whole."""


class Unreadable(Exception):
    def __init__(self, image: ImageRef, cause: Exception) -> None:
        super().__init__(image, cause)
        self.image, self.cause = image, cause

    @property
    def failure(self) -> Found:
        why = f"{type(self.cause).__name__}: {self.cause}"
        return Found.failure(self.image, f"the image cannot be read ({why}). Replace it, and run again.")


class LazyPlane:
    shape: tuple[int, ...]

    def __init__(self, image: ImageRef) -> None:
        self.image, self.shape = image, image.shape

    def __getitem__(self, region: Region | None) -> NDArray:
        try:
            return self._read(region)
        except Exception as error:  # Codecs and stores raise many kinds.
            raise Unreadable(self.image, error) from error

    def _read(self, region: Region | None) -> NDArray:
        plane = StoredPlane(self.image)
        return plane[region] if region else plane.whole()


def is_mosaic(image: ImageRef) -> bool:
    return prod(image.shape) > MOSAIC_PIXELS


def open_plane(image: ImageRef) -> Plane:
    return LazyPlane(image) if is_mosaic(image) else LazyPlane(image)[None]


class LazyStack(LazyPlane):
    def __init__(self, image: ImageRef) -> None:
        self.image, self.shape = image, (len(image.depths), *image.shape)

    def _read(self, region: Region | None) -> NDArray:
        return StoredPlane(self.image).planes(region or (slice(None),) * 3)


def open_stack(image: ImageRef) -> Plane:
    stack = LazyStack(image)
    return stack if prod(stack.shape) > HELD_VOXELS else stack[None]
