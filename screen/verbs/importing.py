"""`import`, and the reading of inputs that `run` shares with it."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from screen.cores import usable_cores
from screen.errors import InputError, UnreadableImages
from screen.plates.exports.reading import UNKNOWN_NAME, UNMATCHED
from screen.plates.importing import check_import, import_plate
from screen.plates.inputs import Inputs, sort_inputs
from screen.plates.plate import Plate
from screen.plates.preview import preview
from screen.plates.sources import Scale, SourcePlate
from screen.progress import show_progress
from screen.settings import Settings, load_settings
from screen.storage import Location, Where, listed, locate, storage_errors

log = logging.getLogger(__name__)
MOST_THREADS = 16
NOTES_LOGGED = 8


@overload
def import_plates(
    inputs: Where | Iterable[Where], out: Where | None = None, *, dry_run: Literal[True], **options: Any
) -> str: ...
@overload
def import_plates(inputs: Where | Iterable[Where], out: Where, **options: Any) -> list[Location]: ...
def import_plates(
    inputs: Where | Iterable[Where],
    out: Where | None = None,
    *,
    dry_run: bool = False,
    config: str | Path | None = None,
    **options: Any,
) -> list[Location] | str:
    """Copy exports, manifests' images and stacks into `out/<plate>.ome.zarr`, and return those plates.

    Run again, it reads only new and changed images. With `dry_run`, nothing is written, and the result
    is a text of what was understood. `options` are settings, and override `config`.
    """
    settings, paths = load_settings(config, options), [locate(each) for each in listed(inputs)]
    if out is None and not dry_run:
        raise InputError("Say where the plates go with -o, or only look with --dry-run.")
    folder = paths[0] if out is None else locate(out)
    if folder in paths and not dry_run:
        raise InputError(
            f"{folder}: this is the input, which is never written to. Choose another folder with -o."
        )
    with storage_errors(folder):
        found = sort_inputs(paths, settings.pattern, settings.columns)
        if found.stored:
            raise InputError(
                f"{found.stored[0].root} is already an OME-Zarr plate. Give it to `run` as it is."
            )
        if dry_run:
            return preview(found.sources, found.ignored, settings.pixel_size)
        sources = _importable(found)
        check_import(sources, folder)
        problems = import_all(sources, folder, settings)
    if problems:
        raise UnreadableImages(problems)
    return [plate.destination(folder) for plate in sources]


def read_inputs(inputs: Where | Iterable[Where], settings: Settings) -> tuple[list[Plate], list[SourcePlate]]:
    """Return the OME-Zarr plates among `inputs`, and the plates that have yet to be imported."""
    found = sort_inputs([locate(each) for each in listed(inputs)], settings.pattern, settings.columns)
    return found.stored, _importable(found)


def _importable(found: Inputs) -> list[SourcePlate]:
    """Say what was assumed, missed and ignored, and return the plates that have an image."""
    for plate in found.sources:
        for note in plate.notes[:NOTES_LOGGED]:
            log.warning("Plate %s: %s", plate.name, note)
        if missing := [source.path for source in plate.sources if source.missing]:
            lack = f"{len(missing):,} of {len(plate.sources):,} images are missing, such as {missing[0]}."
            if not found.stored and not any(each.present for each in found.sources):
                raise InputError(f"Plate {plate.name}: {lack} Put the images beside their index.")
            log.warning("Plate %s: %s%s", plate.name, lack, "" if plate.present else " It is left out.")
    if found.ignored:
        counts = "; ".join(f"{count:,}: {why}" for why, count in Counter(found.ignored.values()).items())
        level = logging.WARNING if {UNKNOWN_NAME, UNMATCHED} & set(found.ignored.values()) else logging.INFO
        log.log(level, "Some files are ignored (%s). `import --dry-run` lists them.", counts)
    if not found.stored and not found.sources:
        raise InputError("The inputs hold no whole image. Give the folder that they are in.")
    return [plate for plate in found.sources if plate.present]


def import_all(plates: Sequence[SourcePlate], folder: Location, settings: Settings) -> list[str]:
    """Import `plates`, and return a message for each image that could not be read."""
    if not plates:
        return []
    # Threads that write to an object store mostly wait.
    threads = (
        min(settings.workers or usable_cores(), MOST_THREADS) if isinstance(folder, Path) else MOST_THREADS
    )
    stated = Scale(settings.pixel_size, settings.voxel_size[0] if settings.voxel_size else None)
    with show_progress("Importing", sum(len(plate.present) for plate in plates)) as progress:
        return [
            problem
            for plate in plates
            for problem in import_plate(plate, folder, stated, threads, progress.advance)
        ]
