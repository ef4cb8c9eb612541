"""Which reader opens which file, and the reading of planes by many threads."""

import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import tifffile
from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates.images import TIFF_SUFFIXES, check_size, count_planes, decoding, read_image, to_grey
from screen.plates.sources import Source
from screen.plates.stacks.series import Stack

_READERS = {".nd2": ("nikon", "nd2"), ".czi": ("zeiss", "czifile"), ".lif": ("leica", "liffile")}
EXTRA_SUFFIXES = tuple(_READERS)
STACK_SUFFIXES = (*TIFF_SUFFIXES, *EXTRA_SUFFIXES)


def is_stack(path: Path) -> bool:
    """A damaged TIFF is none: reading it as one plane says what is wrong."""
    if path.suffix.lower() in TIFF_SUFFIXES:
        with suppress(InputError), decoding(path), tifffile.TiffFile(path) as file:
            return count_planes(file) > 1
    return path.suffix.lower() in EXTRA_SUFFIXES


def open_stack(path: Path) -> Stack:
    module, library = _READERS.get(path.suffix.lower(), ("tiff", "tifffile"))
    try:
        import_module(library)
    except ImportError as error:
        raise ExtraNeeded(
            f"{path}: reading {path.suffix} files needs {library}. Run: pip install 'platescreen[confocal]'"
        ) from error
    with decoding(path):
        return import_module(f"screen.plates.stacks.{module}").Reader(path)


class ExtraNeeded(InputError):
    """No fault of the file's, so it stops the import instead of failing a well."""


class PlaneReader:
    """Reads sources. Each thread keeps its last stack open, since opening one can take seconds."""

    def __init__(self) -> None:
        self._open: dict[int, tuple[str, Stack]] = {}

    def read(self, source: Source) -> NDArray:
        path = Path(source.path)
        if source.plane is None:
            return read_image(path)
        thread = threading.get_ident()
        if thread in self._open and self._open[thread][0] != source.path:
            self._open.pop(thread)[1].close()
        if thread not in self._open:
            self._open[thread] = source.path, open_stack(path)
        stack = self._open[thread][1]
        with decoding(path):
            if not stack.series:
                raise InputError(f"{path}: the file only continues another's images. List that one instead.")
            check_size(path, stack.series[source.plane.series].shape[3:])
            return to_grey(path, stack.plane(*source.plane[:4]))

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()
