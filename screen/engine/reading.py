"""Reading a task's pixels, so that a bad image is told from a fault in the work done on it."""

from math import prod

from numpy.typing import NDArray

from screen.detection.grid import Plane
from screen.engine.found import Found
from screen.plates.planes import ImageRef, StoredPlane
from screen.tiling import Region

MOSAIC_PIXELS = 2**23
"""A larger image is never read whole. It is shared among tasks, each reading about this much of it."""


class Unreadable(Exception):
    def __init__(self, image: ImageRef, cause: Exception) -> None:
        super().__init__(image, cause)
        self.image, self.cause = image, cause

    @property
    def failure(self) -> Found:
        why = f"{type(self.cause).__name__}: {self.cause}"
        return Found.failure(self.image, f"the image cannot be read ({why}). Replace it, and run again.")


class LazyPlane:
    def __init__(self, image: ImageRef) -> None:
        self.image, self.shape = image, image.shape

    def __getitem__(self, region: Region | None) -> NDArray:
        try:
            plane = StoredPlane(self.image)
            return plane[region] if region else plane.whole()
        except Exception as error:  # Codecs and stores raise many kinds.
            raise Unreadable(self.image, error) from error


def is_mosaic(image: ImageRef) -> bool:
    return prod(image.shape) > MOSAIC_PIXELS


def open_plane(image: ImageRef) -> Plane:
    return LazyPlane(image) if is_mosaic(image) else LazyPlane(image)[None]
