"""Loose image files, outside any plate: one grey plane from each."""

from pathlib import Path

import tifffile
from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates.channels import choose_channel
from screen.plates.images import TIFF_SUFFIXES, count_planes, decoding, read_image, to_grey
from screen.plates.stacks.opening import open_stack


def read_loose(path: Path, channel: str | None) -> NDArray:
    """Return a file's only plane, or that of `channel`. Unnamed channels are numbered from 1."""
    if path.suffix.lower() not in TIFF_SUFFIXES or not path.is_file():
        return read_image(path)
    with decoding(path), tifffile.TiffFile(path) as file:
        planes = count_planes(file)
    if planes == 1:
        return read_image(path)
    stack = open_stack(path)
    try:
        times, count, depth, *_ = stack.series[0].shape if len(stack.series) == 1 else (0, 0, 0)
        if (times, depth) != (1, 1):
            raise InputError(
                f"{path}: the file holds several times, z planes or positions. Give it to `run`."
            )
        labels = [*stack.series[0].channels, *[None] * count][:count]
        names = [label or str(number) for number, label in enumerate(labels, 1)]
        chosen = names.index(choose_channel(str(path), names, channel))
        with decoding(path):
            return to_grey(path, stack.plane(0, 0, chosen, 0))
    finally:
        stack.close()
