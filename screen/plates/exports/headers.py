"""What a vendor wrote into its TIFFs' headers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import tifffile

from screen.errors import InputError
from screen.plates.exports.vendor import Shot
from screen.plates.images import TIFF_SUFFIXES, decoding

T = TypeVar("T")
TRIED = 3


def read_header(shots: Sequence[Shot], parse: Callable[[tifffile.TiffFile], T | None]) -> T | None:
    """Return what `parse` finds in the first of a few files. A damaged one is reported later, by import."""
    for path in (Path(shot.path) for shot in shots[:TRIED]):
        if path.suffix.lower() in TIFF_SUFFIXES:
            with suppress(InputError), decoding(path), tifffile.TiffFile(path) as file:
                return parse(file)
    return None
