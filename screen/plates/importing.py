"""Image files to OME-Zarr plates: lossless, parallel and resumable."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from screen.errors import InputError
from screen.fingerprint import fingerprint
from screen.plates import ngff
from screen.plates.images import read_image
from screen.plates.sources import Source
from screen.plates.wells import split_well, well_position
from screen.storage import Location, remove_tree, stamp

CHUNK_SIDE = 2048


@dataclass(frozen=True)
class SourcePlate:
    name: str
    sources: list[Source]

    @property
    def channels(self) -> list[str]:
        return sorted({source.channel for source in self.sources})

    @property
    def depth(self) -> int:
        """The most z planes that one image has."""
        return max(Counter((s.well, s.field, s.time_h, s.channel) for s in self.sources).values())

    @property
    def fields(self) -> dict[str, dict[int, list[Source]]]:
        """The images of each field of each well, in the plate's order."""
        wells: dict[str, dict[int, list[Source]]] = defaultdict(lambda: defaultdict(list))
        for source in sorted(
            self.sources, key=lambda s: (well_position(s.well), s.field, s.time_h, s.channel, s.z)
        ):
            wells[source.well][source.field].append(source)
        return wells

    def destination(self, folder: Location) -> Location:
        # Escaping keeps a name such as `../x` inside the folder, and keeps different names apart.
        return folder / f"{quote(self.name, safe=' ').replace('%', '=')}.ome.zarr"


def group_plates(sources: Iterable[Source]) -> list[SourcePlate]:
    plates = defaultdict(list)
    for source in sources:
        plates[source.plate].append(source)
    return [SourcePlate(name, plates[name]) for name in sorted(plates)]


def check_import(plates: Sequence[SourcePlate], folder: Location) -> None:
    """Refuse, before anything is written, unreadable plates, a foreign destination and a full disk."""
    needed = 0
    for plate in plates:
        root = plate.destination(folder)
        ours = ngff.read_ours(root)
        if not ours and root.exists() and (root.is_file() or any(p.suffix != ".tmp" for p in root.iterdir())):
            raise InputError(
                f"{root}: something else is stored here, and is left alone. Choose another folder."
            )
        ngff.check_version(root, ours)
        if not ours:
            needed += _first_readable(plate.sources).nbytes * len(plate.sources)
    if isinstance(folder, Path):
        free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
        if needed > free:
            raise InputError(
                f"{folder}: the images need up to {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
                "Make room, or choose another folder."
            )


def _first_readable(sources: Sequence[Source]) -> NDArray:
    """Read one image. A damaged file fails only its own well, but a plate of them is bad input."""
    errors = []
    for source in sources[:: max(1, len(sources) // 8)]:
        try:
            return read_image(source.path)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def import_plate(
    plate: SourcePlate,
    folder: Location,
    pixel_size: float | None,
    threads: int,
    advance: Callable[[int], None],
) -> list[str]:
    """Bring the plate's copy in `folder` up to date, and return a message for each unreadable image.

    Only new and changed images are read. One thread writes each field, and the plate is marked
    complete last, so an interrupted import is never taken for a plate with empty wells.
    """
    root, wells, channels = plate.destination(folder), plate.fields, plate.channels
    jobs = {
        (well, field): _FieldImport(root / ngff.well_path(well) / str(field), sources, channels, pixel_size)
        for well, fields in wells.items()
        for field, sources in fields.items()
    }
    ours = {
        "format_version": ngff.FORMAT_VERSION,
        "sources": fingerprint([job.digest for job in jobs.values()], list(jobs)),
    }
    if ngff.read_ours(root) == ours | {"unreadable": 0}:
        advance(len(plate.sources))
        return []
    ngff.write_group(root, ours={"format_version": ngff.FORMAT_VERSION, "incomplete": True})
    problems: list[str] = []
    pool = ThreadPoolExecutor(threads)
    try:
        for job, unreadable in zip(jobs.values(), pool.map(_FieldImport.run, jobs.values()), strict=True):
            problems += unreadable
            advance(len(job.planes))
    finally:
        pool.shutdown(cancel_futures=True)
    for row in {split_well(well)[0] for well in wells}:
        ngff.write_group(root / row)
    for well, fields in wells.items():
        ngff.write_group(root / ngff.well_path(well), ngff.well_metadata(list(fields)))
    metadata = ngff.plate_metadata(plate.name, list(wells), max(map(len, wells.values())))
    ngff.write_group(root, metadata, ours | {"unreadable": len(problems)})
    return problems


class _FieldImport:
    """One field's planes, written to one (t, c, z, y, x) array."""

    def __init__(
        self, folder: Location, sources: list[Source], channels: list[str], pixel_size: float | None
    ) -> None:
        self.folder, self.channels, self.pixel_size, self.origin = (
            folder,
            channels,
            pixel_size,
            sources[0].origin,
        )
        self.times, depths = sorted({s.time_h for s in sources}), sorted({s.z for s in sources})
        self.extent = len(self.times), len(channels), len(depths)
        self.planes = {
            f"{self.times.index(s.time_h)}.{channels.index(s.channel)}.{depths.index(s.z)}": s
            for s in sources
        }
        self.stamps = {key: fingerprint(s.path.name, stamp(s.path.stat())) for key, s in self.planes.items()}
        self.layout = fingerprint(self.times, channels, depths, list(self.planes))
        self.digest = fingerprint(self.layout, self.stamps, pixel_size, self.origin)

    def run(self) -> list[str]:
        before = ngff.read_ours(self.folder)
        done = before["planes"] if before.get("layout") == self.layout and not before["unreadable"] else {}
        changed = [key for key in self.planes if done.get(key) != self.stamps[key]]
        if changed:
            (self.folder / "zarr.json").unlink(missing_ok=True)
        array = self._update(changed) if done else None
        array, unreadable = (array, {}) if array is not None else self._rewrite()
        brightest = float(np.iinfo(array.dtype).max) if array.dtype.kind in "ui" else 1.0
        ours = {"times_h": self.times, "layout": self.layout, "planes": self.stamps, "unreadable": unreadable}
        ngff.write_group(
            self.folder,
            ngff.image_metadata(self.channels, self.times, brightest, self.pixel_size, self.origin),
            ours,
        )
        return list(unreadable.values())

    def _update(self, changed: list[str]) -> zarr.Array | None:
        """Replace planes in place, leaving the others untouched. Return None if they no longer fit."""
        array = zarr.open_array(ngff.zarr_store(self.folder / "0"), mode="r+", zarr_format=3)
        array = array.with_config({"write_empty_chunks": True})
        for key in changed:
            try:
                pixels = read_image(self.planes[key].path)
            except InputError:
                return None
            if pixels.shape != array.shape[3:] or pixels.dtype != array.dtype:
                return None
            array[_index(key)] = pixels
        return array

    def _rewrite(self, dtype: Any = None) -> tuple[zarr.Array, dict[str, str]]:
        remove_tree(self.folder)
        array, unreadable = None, {}
        for key, source in self.planes.items():
            try:
                pixels = read_image(source.path)
            except InputError as error:
                unreadable[key] = str(error)
                continue
            if array is None:
                array = self._create(pixels.shape, dtype or pixels.dtype)
            if pixels.shape != array.shape[3:]:
                sizes = "{} x {}, but this field's first image is {} x {}".format(
                    *pixels.shape, *array.shape[3:]
                )
                unreadable[key] = f"{source.path}: the image is {sizes}. Export them at one size."
            elif not np.can_cast(pixels.dtype, array.dtype):
                return self._rewrite(np.result_type(pixels.dtype, array.dtype))
            else:
                array[_index(key)] = pixels
        return self._create((1, 1), np.uint8) if array is None else array, unreadable

    def _create(self, shape: tuple[int, ...], dtype: Any) -> zarr.Array:
        return zarr.create_array(
            ngff.zarr_store(self.folder / "0"),
            shape=(*self.extent, *shape),
            chunks=(1, 1, 1, *(min(length, CHUNK_SIDE) for length in shape)),
            dtype=dtype,
            compressors=BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle"),
            dimension_names=list(ngff.AXES),
            # A dot makes a chunk one file, where a slash adds five folders above it.
            chunk_key_encoding={"name": "default", "separator": "."},
            # A black image is then told from one that was never written.
            config={"write_empty_chunks": True},
        )


def _index(key: str) -> tuple[int, ...]:
    return tuple(map(int, key.split(".")))
