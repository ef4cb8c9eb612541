"""Loose image files, outside any plate: one grey plane from each, or one stack."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates.channels import choose_channel
from screen.plates.images import check_size, decoding, read_image, read_shape, to_grey
from screen.plates.sources import Scale
from screen.plates.stacks.opening import STACK_SUFFIXES, is_stack, open_stack
from screen.plates.stacks.series import Stack

MOST_HELD = 2**28
"""A stack of more voxels is unpacked into a temporary file, and not into memory."""


class Header(NamedTuple):
    shape: tuple[int, ...]
    scale: Scale


def read_loose(path: Path, channel: str | None) -> NDArray:
    """Return a file's only plane, or that of `channel`. Unnamed channels are numbered from 1."""
    if is_stack(path) and len(read_header(path, channel).shape) > 2:
        raise InputError(f"{path}: the file holds several z planes. Give it to `run`, or to `segment`.")
    return read_volume(path, channel)


def read_header(path: Path, channel: str | None) -> Header:
    """Return the shape of what `read_volume` would return, and the size of its voxels."""
    if path.suffix.lower() not in STACK_SUFFIXES or not path.is_file():
        return Header(read_shape(path), Scale())
    with _opened(path, channel) as (stack, _):
        depth, height, width = stack.series[0].shape[2:]
        return Header((depth, height, width)[depth == 1 :], stack.series[0].scale)


def read_volume(path: Path, channel: str | None, scratch: Path | None = None) -> NDArray:
    """Return a file's plane, or its z stack. A large one is kept in the folder `scratch` while it is used."""
    if not path.is_file() or not is_stack(path):
        return read_image(path, channel)
    with _opened(path, channel) as (stack, chosen), decoding(path):
        shape, first = stack.series[0].shape[2:], to_grey(path, stack.plane(0, 0, chosen, 0))
        if prod(shape) > MOST_HELD:
            with TemporaryFile(dir=scratch) as file:
                for z in range(shape[0]):
                    file.write(to_grey(path, stack.plane(0, 0, chosen, z)).tobytes())
                file.flush()
                return np.memmap(file, first.dtype, "r", shape=shape)
        later = [to_grey(path, stack.plane(0, 0, chosen, z)) for z in range(1, shape[0])]
    return np.array([first, *later]) if later else first


@contextmanager
def _opened(path: Path, channel: str | None) -> Iterator[tuple[Stack, int]]:
    with closing(open_stack(path)) as stack:
        if len(stack.series) != 1 or stack.series[0].shape[0] != 1:
            raise InputError(f"{path}: the file holds several times or positions. Give it to `run`.")
        [series] = stack.series
        if series.unusable:
            raise InputError(f"{path}: {series.unusable}. Save it as a z stack.")
        check_size(path, series.shape[3:])
        labels = [*series.channels, *[None] * series.shape[1]][: series.shape[1]]
        names = [label or str(number) for number, label in enumerate(labels, 1)]
        yield stack, names.index(choose_channel(str(path), names, channel)) if len(names) > 1 else 0
