"""An OME-Zarr plate, described from its metadata and file list without reading a pixel."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from screen.errors import InputError
from screen.fingerprint import fingerprint
from screen.plates import ngff
from screen.plates.planes import ImageRef
from screen.plates.sources import expected
from screen.plates.wells import spell_well, well_position
from screen.storage import Location, list_stamps, read_many

MICROMETRES = {"nanometer": 1e-3, "micrometer": 1.0, "millimeter": 1e3, "centimeter": 1e4, "meter": 1e6}
HOURS = {"millisecond": 1 / 3.6e6, "second": 1 / 3600, "minute": 1 / 60, "hour": 1.0, "day": 24.0}


@dataclass(frozen=True)
class StoredField:
    """One field's array, at full resolution."""

    index: int
    path: str
    """Relative to the plate."""
    axes: str
    sizes: dict[str, int]
    chunks: dict[str, int]
    """The extent of one stored file along each axis."""
    times: list[float]
    channels: list[str]
    pixel_size: float | None
    origin: tuple[float, float] | None
    ours: dict[str, Any]

    @property
    def shape(self) -> tuple[int, int]:
        return self.sizes["y"], self.sizes["x"]


class Plate:
    """A plate of version 0.4 or 0.5. Opening it reads one file."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.zarr_format = 3 if (root / "zarr.json").exists() else 2
        self._group, self._array = ("zarr.json",) * 2 if self.zarr_format == 3 else (".zattrs", ".zarray")
        if not (root / self._group).exists():
            raise InputError(f"{root}: this is not an OME-Zarr plate. Give a plate's folder, or a manifest.")
        with self._parsing():
            [(ome, ours)] = self._attributes([""])
            ngff.check_version(root, ours)
            if ours.get("incomplete"):
                raise InputError(f"{root}: this plate's import was interrupted. Run the same import again.")
            self.name: str = ome["plate"].get("name") or re.sub(r"(\.ome)?\.zarr$", "", root.name)
            paths = {spell_well(well["path"]): well["path"] for well in ome["plate"]["wells"]}
            self.wells = {well: paths[well] for well in sorted(paths, key=well_position)}

    def first_field(self) -> StoredField:
        """Return a field that stands for the plate's channels, depth, image size and pixel size."""
        for well in self.wells:
            for field in self.fields([well])[well]:
                if len(field.ours.get("unreadable", ())) < len(field.ours.get("planes", "?")):
                    return field
        raise InputError(f"{self.root}: the plate holds no images. Import or copy it again.")

    def fields(
        self, wells: Sequence[str], files: dict[str, str] | None = None
    ) -> dict[str, list[StoredField]]:
        """Describe the fields of `wells`. `files`, the plate's listing, saves asking for each one."""

        def stored(folder: str) -> bool:
            name = f"{folder}/{self._group}"
            return name in files if files is not None else (self.root / name).exists()

        with self._parsing():
            present = [well for well in wells if stored(self.wells[well])]
            listed = []
            for well, (ome, _) in zip(
                present, self._attributes([self.wells[w] for w in present]), strict=True
            ):
                images = ome["well"]["images"]
                if len({image.get("acquisition") for image in images}) > 1:
                    raise InputError(
                        f"{self.root}: well {well} has several acquisitions. Store each as its own plate."
                    )
                numbered = all(image["path"].isdecimal() for image in images)
                for place, image in enumerate(images):
                    if stored(folder := f"{self.wells[well]}/{image['path']}"):
                        listed.append((well, int(image["path"]) if numbered else place, folder))
            groups = self._attributes([folder for _, _, folder in listed])
            paths = [
                f"{f}/{ome['multiscales'][0]['datasets'][0]['path']}"
                for (*_, f), (ome, _) in zip(listed, groups, strict=True)
            ]
            arrays = map(json.loads, read_many(self.root, [f"{path}/{self._array}" for path in paths]))
            fields: dict[str, list[StoredField]] = {well: [] for well in wells}
            for (well, index, _), path, (ome, ours), array in zip(listed, paths, groups, arrays, strict=True):
                fields[well].append(_describe(index, path, ome, ours, array))
        return {well: _with_known_origins(found) for well, found in fields.items()}

    def images(self, channel: str, wells: Sequence[str] | None = None) -> dict[str, list[ImageRef]]:
        """Return every image of `channel` that each well should have, the missing ones included."""
        if wells is None:
            files = list_stamps(self.root)
        else:
            folders = [self.wells[well] for well in wells]
            files = {f"{f}/{name}": s for f in folders for name, s in list_stamps(self.root / f).items()}
        fields = self.fields(list(self.wells) if wells is None else wells, files)
        chunks = _chunks_by_array(files, [field for found in fields.values() for field in found])
        times = expected(
            {well: {t for field in found for t in field.times} for well, found in fields.items()}
        )
        indices = expected({well: {field.index for field in found} for well, found in fields.items()})
        images = {}
        for well, found in fields.items():
            there = {
                (image.time_h, image.field): image
                for field in found
                for image in self._planes(well, field, channel, chunks[field.path])
            }
            images[well] = [
                there.get((time, index)) or ImageRef(well, time, index, problem="missing")
                for time in times[well] or [0.0]
                for index in indices[well] or [0]
            ]
        return images

    def _planes(
        self, well: str, field: StoredField, channel: str, chunks: dict[tuple, list[str]]
    ) -> Iterator[ImageRef]:
        if channel not in field.channels:
            return
        c, url = field.channels.index(channel), f"{self.root}/{field.path}"
        per_plane = prod(-(-field.sizes[axis] // field.chunks[axis]) for axis in "zyx")
        for t, time in enumerate(field.times):
            stamps = chunks.get((t // field.chunks["t"], c // field.chunks["c"]), [])
            errors = [
                text for key, text in field.ours.get("unreadable", {}).items() if key.startswith(f"{t}.{c}.")
            ]
            # Other writers leave out chunks that are all zero. We write every one.
            if field.ours and 0 < len(stamps) < per_plane:
                errors.append(
                    f"{url}: part of the image at {time:g} h is not stored. Import it again, whole."
                )
            if errors:
                yield ImageRef(well, time, field.index, problem="failed", error=errors[0])
            elif stamps:
                stamp = fingerprint(sorted(stamps), field.path, t, c)
                yield ImageRef(
                    well,
                    time,
                    field.index,
                    field.shape,
                    field.origin,
                    url,
                    self.zarr_format,
                    field.axes,
                    t,
                    c,
                    stamp,
                )

    def _attributes(self, folders: Sequence[str]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Return each group's OME attributes and ours."""
        documents = map(json.loads, read_many(self.root, [f"{f}/{self._group}".lstrip("/") for f in folders]))
        if self.zarr_format == 2:
            return [(document, {}) for document in documents]
        return [(d["attributes"].get("ome", {}), d["attributes"].get(ngff.OURS, {})) for d in documents]

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, FileNotFoundError) as error:
            raise InputError(
                f"{self.root}: this is not a valid OME-Zarr plate ({type(error).__name__}: {error}). "
                "Give the folder of a whole plate, of version 0.4 or 0.5."
            ) from error


def _describe(
    index: int, path: str, ome: dict[str, Any], ours: dict[str, Any], array: dict[str, Any]
) -> StoredField:
    multiscale = ome["multiscales"][0]
    axes = "".join(
        {"time": "t", "channel": "c"}.get(a.get("type")) or a["name"].lower() for a in multiscale["axes"]
    )
    if not {"y", "x"} <= set(axes) <= set(ngff.AXES):
        raise ValueError(f"the axes are {axes}")
    units = {name: axis.get("unit") for name, axis in zip(axes, multiscale["axes"], strict=True)}
    scale, shift = dict.fromkeys(ngff.AXES, 1.0), dict.fromkeys(ngff.AXES, 0.0)
    for step in multiscale["datasets"][0]["coordinateTransformations"] + multiscale.get(
        "coordinateTransformations", []
    ):
        for name, value in zip(axes, step[step["type"]], strict=True):
            if step["type"] == "scale":
                scale[name], shift[name] = scale[name] * value, shift[name] * value
            else:
                shift[name] += value
    grid = array["chunks"] if "chunks" in array else array["chunk_grid"]["configuration"]["chunk_shape"]
    sizes, chunks = (
        dict.fromkeys(ngff.AXES, 1) | dict(zip(axes, v, strict=True)) for v in (array["shape"], grid)
    )
    hours = HOURS.get(units.get("t") or "hour", 1.0)
    times = ours.get("times_h") or [(shift["t"] + t * scale["t"]) * hours for t in range(sizes["t"])]
    labels = [channel.get("label") for channel in ome.get("omero", {}).get("channels", [])]
    named = len(set(filter(None, labels))) == sizes["c"]
    channels = labels if named else [str(c) for c in range(sizes["c"])]
    pixel_size = scale["x"] * MICROMETRES[units["x"]] if units["x"] in MICROMETRES else None
    origin = shift["y"] / scale["y"], shift["x"] / scale["x"]
    return StoredField(index, path, axes, sizes, chunks, times, channels, pixel_size, origin, ours)


def _with_known_origins(fields: list[StoredField]) -> list[StoredField]:
    """Fields that claim one position have no known position."""
    if len(fields) > 1 and len({field.origin for field in fields}) == len(fields):
        return fields
    return [replace(field, origin=None) for field in fields]


def _chunks_by_array(
    files: dict[str, str], fields: Sequence[StoredField]
) -> dict[str, dict[tuple, list[str]]]:
    """Group the stamps of stored chunks by their array, and by their place along time and channel."""
    arrays = {field.path: field for field in fields}
    depths = {path.count("/") + 1 for path in arrays}
    chunks: dict[str, dict[tuple, list[str]]] = {path: defaultdict(list) for path in arrays}
    for name, stamp in files.items():
        for depth in depths:
            *folders, key = name.split("/", depth)
            if key[-1].isdigit() and (field := arrays.get("/".join(folders))):
                place = dict(zip(field.axes, map(int, re.findall(r"\d+", key)), strict=False))
                chunks[field.path][place.get("t", 0), place.get("c", 0)].append(f"{key} {stamp}")
    return chunks
