"""An OME-Zarr plate, described from its metadata and its list of files."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from screen.errors import InputError
from screen.plates import ngff
from screen.plates.contents import Contents, contents_of
from screen.plates.fields import StoredField, describe_field, finest_level
from screen.plates.planes import ImageRef
from screen.plates.presence import Inventory
from screen.plates.sources import expected
from screen.plates.wells import join_well, well_at, well_position
from screen.storage import Location, read_many


class Placed(NamedTuple):
    well: str
    number: int
    array: str
    """The path of its finest level, within the plate."""
    field: StoredField


class Plate:
    """A plate of version 0.4 or 0.5. Opening it reads one file."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.zarr_format = 3 if (root / ngff.METADATA).exists() else 2
        self._group, self._array = (ngff.METADATA,) * 2 if self.zarr_format == 3 else (".zattrs", ".zarray")
        if not (root / self._group).exists():
            raise InputError(f"{root}: this is not an OME-Zarr plate. Give a plate's folder, or a manifest.")
        with self._parsing():
            ome, self.ours = self._attributes(*read_many(root, [self._group]))
            ngff.check_version(root, self.ours)
            if not (version := ome.get("version", "0.5")).startswith(("0.4", "0.5")):
                raise InputError(
                    f"{root}: the plate is OME-Zarr {version}, and this platescreen reads 0.4 and 0.5. "
                    "Upgrade platescreen, or convert the plate."
                )
            if self.ours.get("incomplete"):
                raise InputError(f"{root}: this plate's import was interrupted. Run the same import again.")
            if "plate" not in ome:
                raise ValueError("it is a single image, a well or some other group")
            self.name: str = ome["plate"].get("name") or re.sub(r"(\.ome)?\.zarr$", "", root.name)
            self._absent: dict[str, dict[str, list[float]]] = self.ours.get("absent", {})
            paths = {well: ngff.well_path(well) for well in self._absent} | _well_paths(ome["plate"])
            self.wells = {well: paths[well] for well in sorted(paths, key=well_position)}

    def first_field(self) -> StoredField:
        """Return a field that stands for the plate's channels, depth, image size and pixel size."""
        for well in self.wells:
            for placed in self.fields([well]):
                if not placed.field.ours.get("unreadable"):
                    return placed.field
        raise InputError(f"{self.root}: the plate holds no images. Import or copy it again.")

    def fields(self, wells: Sequence[str] | None = None, contents: Contents | None = None) -> list[Placed]:
        """Describe the fields that are stored in `wells`, or in the whole plate."""
        contents = contents or self._contents(wells)
        with self._parsing():
            listed = list(self._list_fields(list(self.wells) if wells is None else wells, contents))
            groups = contents.read([f"{folder}/{self._group}" for *_, folder in listed])
            parsed = {group: self._attributes(group) for group in set(groups) if group is not None}
            there = [
                (well, number, f"{folder}/{finest_level(parsed[group][0])}", group)
                for (well, number, folder), group in zip(listed, groups, strict=True)
                if group is not None
            ]
            arrays = contents.read([f"{path}/{self._array}" for _, _, path, _ in there])
            pairs = [(group, array) for (*_, group), array in zip(there, arrays, strict=True)]
            kinds = {
                (g, a): describe_field(*parsed[g], json.loads(a)) for g, a in set(pairs) if a is not None
            }
        return [
            Placed(*each[:3], kinds[pair]) for each, pair in zip(there, pairs, strict=True) if pair in kinds
        ]

    def images(self, channel: str, wells: Sequence[str] | None = None) -> dict[str, list[ImageRef]]:
        """Return every image of `channel` that each well should have, the missing ones included."""
        contents, names = self._contents(wells), list(self.wells) if wells is None else wells
        fields = self.fields(names, contents)
        times = {well: {t for each in self._absent.get(well, {}).values() for t in each} for well in names}
        numbers = {well: set(map(int, self._absent.get(well, ()))) for well in names}
        origins: dict[str, set[tuple[float, float]]] = {well: set() for well in names}
        counts = dict.fromkeys(names, 0)
        for well, number, _, field in fields:
            times[well].update(field.times)
            numbers[well].add(number)
            origins[well].add(field.origin)
            counts[well] += 1
        inventory = Inventory(self.root, self.zarr_format, channel)
        there: dict[tuple[str, float, int], ImageRef] = {}
        for placed, chunks in zip(fields, contents.chunks([each.array for each in fields]), strict=True):
            # Fields that claim one position have no known position.
            located = 1 < counts[placed.well] == len(origins[placed.well])
            there |= {image.place: image for image in inventory.images(*placed, chunks, located)}
        all_times, all_numbers = expected(times), expected(numbers)
        return {
            well: [
                there.get((well, time, number)) or ImageRef(well, time, number, problem="missing")
                for time in all_times[well] or [0.0]
                for number in all_numbers[well] or [0]
            ]
            for well in names
        }

    def _contents(self, wells: Sequence[str] | None) -> Contents:
        return contents_of(self.root, None if wells is None else [self.wells[well] for well in wells])

    def _list_fields(self, wells: Sequence[str], contents: Contents) -> Iterator[tuple[str, int, str]]:
        groups = contents.read([f"{self.wells[well]}/{self._group}" for well in wells])
        listings = {g: self._attributes(g)[0]["well"]["images"] for g in set(groups) if g is not None}
        for well, group in zip(wells, groups, strict=True):
            images = listings[group] if group else []
            if len({image.get("acquisition") for image in images}) > 1:
                raise InputError(
                    f"{self.root}: well {well} has several acquisitions. Store each as its own plate."
                )
            numbered = all(image["path"].isdecimal() for image in images)
            for place, image in enumerate(images):
                number = int(image["path"]) if numbered else place
                if str(number) not in self._absent.get(well, ()):
                    yield well, number, f"{self.wells[well]}/{image['path']}"

    def _attributes(self, content: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a group's OME attributes and ours."""
        document = json.loads(content)
        if self.zarr_format == 2:
            return document, {}
        return document["attributes"].get("ome", {}), document["attributes"].get(ngff.OURS, {})

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise InputError(
                f"{self.root}: this is not a valid OME-Zarr plate ({type(error).__name__}: {error}). "
                "Give the folder of a whole plate, of version 0.4 or 0.5."
            ) from error


def _well_paths(plate: dict[str, Any]) -> dict[str, str]:
    """Go by a well's path, since writers get its indices wrong. Rows that are numbered may start at 0."""
    from_zero = all(plate[axis][0]["name"] == "0" for axis in ("rows", "columns"))
    paths: dict[str, str] = {}
    for path in (well["path"] for well in plate["wells"]):
        row, column = path.split("/")
        well = well_at(int(row), int(column)) if from_zero else join_well(row, column)
        if paths.setdefault(well, path) != path:
            raise ValueError(f"{paths[well]} and {path} are both well {well}")
    return paths
