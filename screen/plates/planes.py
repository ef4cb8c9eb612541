"""One image of a plate: a small reference that travels to a worker, and the pixels behind it."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.plates.ngff import zarr_store
from screen.storage import locate, retrying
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

    @property
    def place(self) -> tuple[str, float, int]:
        return self.well, self.time_h, self.field


class StoredPlane:
    """Reads any part of an image. Several z planes give their maximum projection."""

    def __init__(self, image: ImageRef) -> None:
        import zarr

        self.image, self.shape = image, image.shape
        store = zarr_store(locate(image.url))
        self._array = retrying(
            lambda: zarr.open_array(store, mode="r", zarr_format=3 if image.zarr_format == 3 else 2)
        )

    def __getitem__(self, region: Region) -> NDArray:
        axes = self.image.axes
        at = {"t": self.image.t, "c": self.image.c, "z": slice(None), "y": region[0], "x": region[1]}
        pixels = np.asarray(retrying(lambda: self._array[tuple(at[axis] for axis in axes)]))
        kept = [axis for axis in axes if axis in "zyx"]
        stack = pixels.transpose([kept.index(axis) for axis in "zyx" if axis in kept]).reshape(
            -1, *(pixels.shape[kept.index(a)] for a in "yx")
        )
        plane = stack[0] if len(stack) == 1 else stack.max(axis=0)
        if plane.dtype.kind == "f" and not np.isfinite(plane).all():
            raise ValueError("some pixels are NaN or infinite")
        return plane

    def whole(self) -> NDArray:
        return self[slice(None), slice(None)]
