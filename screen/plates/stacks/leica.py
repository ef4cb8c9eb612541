"""Leica's `.lif` files. Each image, or each tile of an image, is a series."""

import re
from pathlib import Path
from typing import Any

import liffile
import numpy as np
from numpy.typing import NDArray

from screen.plates.sources import Scale
from screen.plates.stacks.series import Series
from screen.plates.units import micrometres

_WELL_FOLDERS = re.compile(r"(?:^|/)([A-P])/(\d\d?)(?:/|$)")


class Reader:
    def __init__(self, path: Path) -> None:
        self._file = liffile.LifFile(path)
        try:
            self._tiles: list[tuple[Any, int]] = [
                (image, m) for image in self._file.images for m in range(image.sizes.get("M", 1))
            ]
            self.series = [_describe(image) for image, _ in self._tiles]
        except BaseException:
            self._file.close()
            raise

    def plane(self, series: int, t: int, c: int, z: int) -> NDArray:
        image, tile = self._tiles[series]
        at = {"T": t, "C": c, "Z": z, "M": tile}
        axes = [axis for axis in image.dims if axis != "S"]
        if axes[-2:] == ["Y", "X"]:
            return image.frame(**{axis: at[axis] for axis in axes[:-2]})
        # A scan that steps along y holds no xy plane in one piece.
        pixels = image.asarray(out="memmap")[tuple(at.get(axis, slice(None)) for axis in image.dims)]
        return np.array(pixels if axes.index("Y") < axes.index("X") else pixels.swapaxes(0, 1))

    def close(self) -> None:
        self._file.close()


def _describe(image: Any) -> Series:
    t, c, z, y, x = (image.sizes.get(axis, 1) for axis in "TCZYX")
    if image.is_flim or not set("YX") <= set(image.dims) <= set("MTCZYXS"):
        why = f"its axes are {', '.join(image.dims)}, not Y and X with at most T, C and Z"
        return Series(image.name, (t, c, z, y, x), unusable=why)
    steps = (abs(np.diff(image.coords.get(axis, [0, 0])[:2]).sum()) for axis in "XZ")
    folders = _WELL_FOLDERS.search(image.path)
    return Series(
        image.name,
        (t, c, z, y, x),
        Scale(*(micrometres(step, "m") for step in steps)),
        seconds=list(image.coords.get("T", ())),
        well=folders[1] + folders[2] if folders else None,
    )
