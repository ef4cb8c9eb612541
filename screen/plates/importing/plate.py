"""Bringing one plate's copy up to date."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from fnmatch import fnmatch
from typing import Any

import numpy as np

from screen.errors import InputError
from screen.fingerprint import fingerprint
from screen.plates import ngff
from screen.plates.importing.field import FieldImport, Stamps
from screen.plates.importing.writer import PlateWriter
from screen.plates.samples import readable
from screen.plates.sources import Scale, SourcePlate
from screen.plates.stacks import PlaneReader
from screen.plates.units import UNTIMED
from screen.plates.wells import split_well
from screen.storage import DRAFTS, Location

MEMORY = 2 * 2**30
"""What the threads may hold between them. Each needs about twice its image."""
_FIELD_FILE = re.compile(r"([A-Z]+/\d+/\d+)/\d+/(?:c[.\d]+|zarr\.json)")


def import_plate(
    plate: SourcePlate,
    folder: Location,
    stated: Scale,
    threads: int,
    advance: Callable[[int], None],
) -> list[str]:
    """Bring the plate's copy in `folder` up to date, and return a message for each unreadable image.

    Only new and changed images are read. One thread writes each field. The plate is marked incomplete
    before its first change and complete after its last, so it is never taken for one with empty wells.
    """
    jobs, ours = _plan(plate, stated)
    writer = PlateWriter(plate.destination(folder))
    if ngff.read_ours(writer.root) == ours | _state(writer.sizes, 0):
        advance(len(plate.present))
        return []
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda job: job.recall(writer), jobs.values()))
    _refuse_loss(writer.root, list(jobs.values()))
    _write_fields(plate, list(jobs.values()), writer, threads, advance)
    wells: dict[str, list[int]] = {}
    for well, number in jobs:
        wells.setdefault(well, []).append(number)
    groups = {split_well(well)[0]: ngff.group() for well in wells}
    groups |= {
        ngff.well_path(well): ngff.group(ngff.well_metadata(numbers)) for well, numbers in wells.items()
    }
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(writer.put, [f"{path}/{ngff.METADATA}" for path in groups], groups.values()))
    _remove_stale(writer, list(jobs.values()))
    problems = list(dict.fromkeys(error for job in jobs.values() for error in job.errors.values()))
    metadata = ngff.plate_metadata(plate.name, list(wells), max(map(len, wells.values())))
    writer.put(ngff.METADATA, ngff.group(metadata, ours | _state(writer.sizes, len(problems))))
    return problems


def _plan(plate: SourcePlate, stated: Scale) -> tuple[dict[tuple[str, int], FieldImport], dict[str, Any]]:
    """Return a job for each field that has an image, and our attributes of the plate."""
    jobs, stamps = {}, Stamps()
    absent: dict[str, dict[str, list[float]]] = {}
    for well, fields in plate.fields.items():
        for number, sources in fields.items():
            if all(source.missing for source in sources):
                absent.setdefault(well, {})[str(number)] = sorted({source.time_h for source in sources})
                continue
            if known := {name: size for name, size in stated._asdict().items() if size}:
                sources = [s._replace(scale=s.scale._replace(**known)) for s in sources]
            jobs[well, number] = FieldImport(
                f"{ngff.well_path(well)}/{number}", sources, plate.channels, stamps
            )
    return jobs, {
        "format_version": ngff.FORMAT_VERSION,
        "sources": fingerprint(plate.channels, [job.digest for job in jobs.values()]),
        "absent": absent,
        "held": plate.held,
        "emission": dict(plate.emission),
        "habit": plate.habit,
        "untimed": UNTIMED in plate.notes,
    }


def _state(sizes: Mapping[str, int], unreadable: int) -> dict[str, int]:
    """A plate that lacks a file, or part of one, does not add up to this."""
    return {"unreadable": unreadable, "bytes": sum(n for name, n in sizes.items() if name != ngff.METADATA)}


def _refuse_loss(root: Location, jobs: Sequence[FieldImport]) -> None:
    """Rewriting a field drops the planes whose files are gone, and ours may be the only copy of them."""
    given = Counter(Stamps.name_in(mark) for job in jobs for mark in job.stamps.values())
    lost = Counter(Stamps.name_in(mark) for job in jobs for mark in job.stored) - given
    for job in jobs if lost else ():
        gone = Counter(map(Stamps.name_in, job.stored)) - Counter(map(Stamps.name_in, job.stamps.values()))
        if gone := gone & lost:
            raise InputError(
                f"{root}: the input lacks {lost.total():,} of the stored images, such as {min(gone)}. Give "
                f"them too. To do without that one, delete {root / job.folder}; without all, the whole plate."
            )


def _write_fields(
    plate: SourcePlate,
    jobs: Sequence[FieldImport],
    writer: PlateWriter,
    threads: int,
    advance: Callable[[int], None],
) -> None:
    windows, largest = _survey(plate)
    with closing(PlaneReader()) as reader:
        pool = ThreadPoolExecutor(max(1, min(threads, MEMORY // (2 * largest))))
        try:
            for job, _ in zip(
                jobs, pool.map(lambda job: job.run(writer, reader, windows), jobs), strict=True
            ):
                advance(len(job.stamps))
        finally:
            pool.shutdown(cancel_futures=True)


def _survey(plate: SourcePlate) -> tuple[dict[str, tuple[float, float]], int]:
    """Return the range that viewers should show of each channel, and the bytes of the largest image seen."""
    windows, largest = dict.fromkeys(plate.channels, (0.0, 255.0)), 1
    for channel in plate.channels:
        with suppress(InputError, StopIteration):
            image = next(readable([source for source in plate.present if source.channel == channel]))
            low, high = np.percentile(
                image[:: 1 + image.shape[0] // 256, :: 1 + image.shape[1] // 256], [0.1, 99.9]
            )
            windows[channel] = float(low), float(high if high > low else low + 1)
            largest = max(largest, image.nbytes)
    return windows, largest


def _remove_stale(writer: PlateWriter, jobs: Sequence[FieldImport]) -> None:
    """Remove drafts, and chunks that no plane uses now. Labels, tables and unlisted wells are kept."""
    files = {job.folder: job.files for job in jobs}
    stale = [
        name
        for name in writer.sizes
        if (found := _FIELD_FILE.fullmatch(name)) and name not in files.get(found[1], (name,))
    ]
    writer.remove(stale + [name for name in writer.sizes if fnmatch(name.rpartition("/")[2], DRAFTS)])
