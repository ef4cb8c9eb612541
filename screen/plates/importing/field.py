"""One field's planes, written to one (t, c, z, y, x) array and its pyramid."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.errors import InputError
from screen.fingerprint import fingerprint
from screen.plates import ngff
from screen.plates.chunks import Chunking, halve, level_shapes
from screen.plates.importing.writer import PlateWriter
from screen.plates.sources import Source
from screen.plates.stacks import PlaneReader
from screen.storage import stamp

RECORD = "sources"
"""A group that says which files a field came from. With it apart, most fields' metadata is alike."""
SIZE_TOLERANCE = 0.1
"""Stitched images of one field differ a little in size. More than this share is another kind of image."""


class Frame(NamedTuple):
    """What holds every plane of a field without loss."""

    shape: tuple[int, int]
    dtype: str

    def holding(self, pixels: NDArray) -> "Frame":
        height, width = map(max, self.shape, pixels.shape)
        return Frame((height, width), np.result_type(self.dtype, pixels.dtype).name)


class Written(NamedTuple):
    stamp: str
    shape: tuple[int, int]
    size: int
    """The bytes of its chunks, at all levels."""


class FieldImport:
    def __init__(self, folder: str, sources: list[Source], channels: list[str], stamps: "Stamps") -> None:
        self.folder, self.first = folder, next(source for source in sources if not source.missing)
        self.times, depths = sorted({s.time_h for s in sources}), sorted({s.z for s in sources})
        self.extent = len(self.times), len(channels), len(depths)
        t, c, z = ({value: n for n, value in enumerate(values)} for values in (self.times, channels, depths))
        self.planes = {f"{t[s.time_h]}.{c[s.channel]}.{z[s.z]}": s for s in sources}
        self.stamps = {key: stamps.of(source) for key, source in self.planes.items() if not source.missing}
        self.digest = fingerprint(folder, self.times, list(self.planes), self.stamps, self.first[6:8])
        self.errors: dict[str, str] = {}
        self.files: set[str] = set()
        """All that the field should hold, once it has run."""
        self.stored: list[str] = []
        """The stamps of the planes that an earlier import left."""
        self._record_name = f"{folder}/{RECORD}/{ngff.METADATA}"
        self._frame: Frame | None = None
        self._written: dict[str, Written] = {}

    def recall(self, writer: PlateWriter) -> None:
        """Learn what an earlier import stored, and which of it still stands. Nothing is written."""
        before = (
            ngff.read_ours(writer.root / self.folder / RECORD) if self._record_name in writer.sizes else {}
        )
        if not before.get("planes"):
            return
        self._frame = Frame(tuple(before["shape"]), before["dtype"])
        for key, (mark, shape, size) in before["planes"].items():
            self.stored.append(mark)
            stored = sum(writer.sizes.get(name, 0) for name in self._chunk_names(key))
            if self.stamps.get(key) == mark and stored == size:
                self._written[key] = Written(mark, tuple(shape), size)
        if not self._written:
            self._frame = None

    def run(self, writer: PlateWriter, reader: PlaneReader, windows: dict[str, tuple[float, float]]) -> None:
        """Write the planes that are new, changed or damaged, then the metadata, and last the record."""
        record = self._record_name
        if len(self._written) < len(self.stored):
            writer.remove([record])
        while not all(self._add(key, writer, reader) for key in self.stamps if key not in self._written):
            writer.remove([record])
        frame = self._frame or Frame((1, 1), "uint8")
        documents = {**dict(self._metadata(frame, windows)), record: self._record()}
        for name, content in documents.items():
            writer.put(name, content)
        self.files = {*documents, *(name for key in self._written for name in self._chunk_names(key))}

    def _add(self, key: str, writer: PlateWriter, reader: PlaneReader) -> bool:
        """Write a plane, or note why not. Return False if it outgrew the frame, so all must be redone."""
        try:
            pixels = reader.read(self.planes[key])
            self._check_size(key, pixels)
        except InputError as error:
            self.errors[key] = str(error)
            return True
        shape, held = (pixels.shape[0], pixels.shape[1]), self._frame
        self._frame = (held or Frame(shape, pixels.dtype.name)).holding(pixels)
        if held and held != self._frame:
            self._written.clear()
            self.errors.clear()
            return False
        size = 0
        for name, content in self._chunks(key, pixels):
            writer.put(name, content)
            size += len(content)
        self._written[key] = Written(self.stamps[key], shape, size)
        return True

    def _check_size(self, key: str, pixels: NDArray) -> None:
        channel = self.planes[key].channel
        usual = next((w.shape for k, w in self._written.items() if self.planes[k].channel == channel), None)
        if usual and any(abs(a - b) > SIZE_TOLERANCE * b for a, b in zip(pixels.shape, usual, strict=True)):
            raise InputError(
                f"{self.planes[key].path}: the image is {pixels.shape[0]} x {pixels.shape[1]}, but others of "
                f"this field are {usual[0]} x {usual[1]}. Export them at one size."
            )

    def _levels(self, frame: Frame | None = None) -> list[tuple[tuple[int, int], Chunking]]:
        frame = frame or self._frame
        assert frame
        return [(shape, Chunking.suiting(shape, frame.dtype)) for shape in level_shapes(frame.shape)]

    def _chunk_names(self, key: str) -> Iterator[str]:
        for level, (shape, chunking) in enumerate(self._levels()):
            yield from (
                f"{self.folder}/{level}/{name}" for name, *_ in chunking.covering(key, *map(range, shape))
            )

    def _chunks(self, key: str, pixels: NDArray) -> Iterator[tuple[str, bytes]]:
        for level, (shape, chunking) in enumerate(self._levels()):
            pixels, (height, width) = halve(pixels) if level else pixels, chunking.chunk
            for name, top, left in chunking.covering(key, *map(range, shape)):
                part = pixels[top : top + height, left : left + width]
                yield f"{self.folder}/{level}/{name}", chunking.encode(part)

    def _metadata(self, frame: Frame, windows: dict[str, tuple[float, float]]) -> Iterator[tuple[str, bytes]]:
        levels = self._levels(frame)
        for level, (shape, chunking) in enumerate(levels):
            array = chunking.metadata((*self.extent, *shape))
            yield f"{self.folder}/{level}/{ngff.METADATA}", json.dumps(array).encode()
        ome = {
            "multiscales": ngff.multiscales(self.times, self.first.scale, self.first.origin, len(levels)),
            "omero": ngff.omero(windows, frame.dtype),
        }
        ours = {"times_h": self.times, "images": self._odd_images(frame)}
        yield (
            f"{self.folder}/{ngff.METADATA}",
            ngff.group(ome, ours | ({} if self._written else {"unreadable": True})),
        )

    def _odd_images(self, frame: Frame) -> dict[str, dict[str, Any]]:
        """Describe each image, by `t.c`, that does not simply fill its part of the array."""
        images = defaultdict(list)
        for key in self.planes:
            images[key.rpartition(".")[0]].append(key)
        odd: dict[str, dict[str, Any]] = defaultdict(dict)
        for image, keys in images.items():
            if errors := [self.errors[key] for key in keys if key in self.errors]:
                odd[image]["error"] = errors[0]
            elif any(key not in self._written for key in keys):
                odd[image]["missing"] = True
            else:
                if len(keys) < self.extent[2]:
                    odd[image]["z"] = [int(key.rpartition(".")[2]) for key in keys]
                if (shape := max(self._written[key].shape for key in keys)) != frame.shape:
                    odd[image]["shape"] = shape
        return odd

    def _record(self) -> bytes:
        frame = self._frame._asdict() if self._frame else {}
        return ngff.group(ours=frame | {"planes": dict(sorted(self._written.items()))})


class Stamps:
    """Marks that change when a source's file does. Moving the whole export changes none."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}

    def of(self, source: Source) -> str:
        if source.plane is None:
            return self._file(source.path)
        return " ".join([str(source.plane[:4]), *map(self._file, (source.path, *source.plane.beside))])

    @staticmethod
    def name_in(mark: str) -> str:
        """Return what stays of a mark when its file is saved again, in any format."""
        return re.sub(r"\.\w+ \d+ -?\d+(?= |$)", "", mark)

    def _file(self, path: str) -> str:
        if path not in self._files:
            try:
                self._files[path] = f"{os.path.basename(path)} {stamp(os.stat(path))}"  # noqa: PTH116, PTH119
            except OSError:
                self._files[path] = ""  # Reading it fails too, and says why.
        return self._files[path]
