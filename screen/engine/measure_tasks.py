"""The tasks that turn what was found into rows, and rows into a part of each table."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from screen.allocator import keep_freed_memory
from screen.engine.detect_tasks import worker_name
from screen.engine.folder import LABELS, POINTS, Receipt, RunFolder
from screen.engine.found import Found, Outcome, Rows, write_points
from screen.engine.scaffold_rows import ScaffoldRows
from screen.engine.scratch_rows import ScratchRows
from screen.stopwatch import Stopwatch
from screen.storage import Location
from screen.tables.files import write_parquet
from screen.tables.schemas import ASSAY_TABLES, from_rows

Measurer = ScratchRows | ScaffoldRows


@dataclass(frozen=True)
class MeasureJob:
    root: Location
    assay: str
    measurer: Measurer
    method: str
    detection: str | None
    """The fingerprint that points are stored under. None for points that the user gave."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.root)


class Measured(NamedTuple):
    found: list[Found]
    rows: Rows


def measure_wells(
    job: MeasureJob, name: str, plate: str, wells: Collection[str], *detected: Outcome[list[Found]]
) -> Outcome[Measured]:
    """Measure `wells` of the part `name`, each at all its times."""
    keep_freed_memory()
    stopwatch = Stopwatch()
    images: dict[str, list[Found]] = {well: [] for well in wells}
    for found in sorted(
        (each for outcome in detected for each in outcome.value), key=lambda f: f.image.place
    ):
        images[found.image.well].append(found)
    with stopwatch("measure"):
        rows = job.measurer(plate, images, job.root / LABELS / name)
    measured = Measured([found for each in images.values() for found in each], rows)
    return Outcome.after(
        [*detected, Outcome(None, stopwatch.seconds, {("measure", worker_name())})], measured
    )


def write_part(job: MeasureJob, name: str, plate: str, inputs: str, *chunks: Outcome[Measured]) -> Receipt:
    """Write a part of each table, and then its receipt."""
    stopwatch, rows = Stopwatch(), [chunk.value.rows for chunk in chunks]
    listed = {table: [row for each in rows for row in each.listed[table]] for table in rows[0].listed}
    with stopwatch("write"):
        if job.detection:
            found = [each for chunk in chunks for each in chunk.value.found]
            write_points(found, job.detection, job.folder.part(POINTS, name))
        for table, columns in ASSAY_TABLES[job.assay].items():
            whole = (
                from_rows(columns, listed[table])
                if table in listed
                else pa.concat_tables(each.built[table] for each in rows)
            )
            write_parquet(whole, job.folder.part(table, name))
    total = Outcome.after([*chunks, Outcome(None, stopwatch.seconds)], None)
    receipt = Receipt(
        plate=plate,
        wells=list(dict.fromkeys(row["well"] for row in listed["wells"])),
        method=job.method,
        inputs=inputs,
        failures={row["well"]: row["error"] for row in listed["wells"] if row["error"]},
        seconds=total.seconds,
        workers={role: sorted(w for r, w in total.workers if r == role) for role in ("detect", "measure")},
    )
    job.folder.write_receipt(name, receipt)
    return receipt
