"""What each of a command's inputs is: an OME-Zarr plate, a manifest, an export or an image."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from screen.errors import InputError
from screen.plates.exports import read_exports
from screen.plates.exports.listing import IMAGE_SUFFIXES
from screen.plates.manifest import read_manifest
from screen.plates.plate import Plate
from screen.plates.sources import SourcePlate
from screen.storage import Location

log = logging.getLogger(__name__)
MANIFEST = "manifest.csv"
INDEX_SUFFIXES = (".xml", ".htd", ".mlf", ".xdce")


@dataclass
class Inputs:
    stored: list[Plate] = field(default_factory=list)
    sources: list[SourcePlate] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)
    """The reason for each file that is not imported."""


def sort_inputs(paths: Sequence[Location], pattern: str | None, renamed: Mapping[str, str]) -> Inputs:
    found, exports = Inputs(), []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        if plates := _stored_plates(path):
            found.stored += map(Plate, plates)
        elif not isinstance(path, Path):
            raise InputError(f"{path}: only OME-Zarr plates are read from a URL. Copy this to a disk first.")
        elif path.is_dir() and not pattern and (path / MANIFEST).is_file():
            log.info("%s is read by its %s.", path, MANIFEST)
            found.sources += read_manifest(path / MANIFEST, renamed)
        elif path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
            exports.append(path)
        elif path.suffix.lower() in INDEX_SUFFIXES:
            exports.append(path.parent)
        else:
            found.sources += read_manifest(path, renamed)
    read = read_exports(exports, pattern)
    found.sources, found.ignored = found.sources + read.plates, read.ignored
    names = Counter([plate.name for plate in found.stored] + [plate.name for plate in found.sources])
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(
            f"Two inputs both hold a plate named {twice[0]}. Give each plate once, under its own name."
        )
    return found


def _stored_plates(path: Location) -> list[Location]:
    """Return `path` if it is a Zarr group, or else the plates in it, unless it holds images too."""
    if path.is_file():
        return []
    if path.name.endswith(".zarr") or any((path / name).exists() for name in ("zarr.json", ".zattrs")):
        return [path]
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    plates = [entry for entry in entries if entry.name.endswith(".zarr")]
    if plates and (image := next((e for e in entries if e.suffix.lower() in IMAGE_SUFFIXES), None)):
        raise InputError(
            f"{path} holds both OME-Zarr plates and images, such as {plates[0].name} and {image.name}. "
            "Give the plates themselves, or move them out of the export."
        )
    return plates
