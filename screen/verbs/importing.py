"""`import`, and the reading of inputs that `run` shares with it."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from screen.errors import InputError, UnreadableImages
from screen.plates.channels import choose_channel
from screen.plates.images import check_size
from screen.plates.importing import SourcePlate, check_import, group_plates, import_plate
from screen.plates.manifest import read_manifest
from screen.plates.plate import Plate
from screen.progress import show_progress
from screen.settings import Settings, load_settings
from screen.storage import Location, Where, listed, locate, storage_errors

log = logging.getLogger(__name__)


def import_plates(
    inputs: Where | Iterable[Where], out: Where, *, config: str | Path | None = None, **options: Any
) -> list[Location]:
    """Copy the images that manifests list into OME-Zarr plates, `out/<plate>.ome.zarr`, and return those.

    Run again, it reads only new and changed images. `options` are settings, and override `config`.
    """
    settings, folder = load_settings(config, options), locate(out)
    with storage_errors(folder):
        stored, sources = read_inputs(inputs, settings)
        if stored:
            raise InputError(f"{stored[0].root} is already an OME-Zarr plate. Give it to `run` as it is.")
        check_import(sources, folder)
        problems = import_all(sources, folder, settings)
    if problems:
        raise UnreadableImages(problems)
    return [plate.destination(folder) for plate in sources]


def read_inputs(inputs: Where | Iterable[Where], settings: Settings) -> tuple[list[Plate], list[SourcePlate]]:
    """Return the OME-Zarr plates among `inputs`, and the plates that have yet to be imported."""
    stored, sources = [], []
    for path in map(locate, listed(inputs)):
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        if isinstance(path, Path) and path.is_file():
            sources += group_plates(read_manifest(path, settings.columns))
        elif path.name.endswith(".zarr") or not (plates := sorted(path.glob("*.zarr"))):
            stored.append(Plate(path))
        else:
            stored += map(Plate, plates)
    names = Counter([plate.name for plate in stored] + [plate.name for plate in sources])
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(
            f"Two inputs both hold a plate named {twice[0]}. Give each plate once, under its own name."
        )
    return stored, sources


def import_all(plates: Sequence[SourcePlate], folder: Location, settings: Settings) -> list[str]:
    """Import `plates`, and return a message for each image that could not be read."""
    if not plates:
        return []
    threads = settings.workers or min(os.cpu_count() or 1, 16)
    with show_progress("Importing", sum(len(plate.sources) for plate in plates)) as progress:
        return [
            p
            for plate in plates
            for p in import_plate(plate, folder, settings.pixel_size, threads, progress.advance)
        ]


class PlateTraits(NamedTuple):
    """What must be known of a plate before any work."""

    channel: str
    pixel_size: float | None
    images_a_well: int


def plate_traits(plate: Plate | SourcePlate, settings: Settings) -> PlateTraits:
    if isinstance(plate, Plate):
        field = plate.first_field()
        check_size(plate.root, field.shape)
        channels, depth, pixel_size, images = (
            field.channels,
            field.sizes["z"],
            field.pixel_size,
            len(field.times),
        )
    else:
        channels, depth, pixel_size = plate.channels, plate.depth, None
        images = len({(source.time_h, source.field) for source in plate.sources})
    if depth > 1 and not settings.assay:
        raise InputError(f"Plate {plate.name} has {depth} z planes. To project them, give --assay scratch.")
    return PlateTraits(choose_channel(plate.name, channels, settings.channel), pixel_size, images)
