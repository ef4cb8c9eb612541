"""The tasks that turn points into rows, and rows into a part of each table."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from screen.allocator import keep_freed_memory
from screen.engine.detect_tasks import worker_name
from screen.engine.folder import POINTS, Receipt, RunFolder
from screen.engine.found import Found, Outcome, write_points
from screen.monolayer.frames import Field, Frame
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.well import WellMeasures, measure_well
from screen.stopwatch import Stopwatch
from screen.tables.files import write_parquet
from screen.tables.schemas import TABLES, from_arrays, from_rows
from screen.transmitted.measures import wound_only


@dataclass(frozen=True)
class MeasureJob:
    folder: RunFolder
    settings: MonolayerSettings
    pixel_size: float | None
    method: str
    detection: str | None
    """The fingerprint that points are stored under. None for points that the user gave."""
    by_texture: bool


class Measured(NamedTuple):
    found: list[Found]
    cells: pa.Table
    wells: list[dict[str, Any]]
    profiles: list[dict[str, Any]]


def measure_wells(
    job: MeasureJob, plate: str, wells: Collection[str], *detected: Outcome[list[Found]]
) -> Outcome[Measured]:
    """Measure `wells`, each at all its times. `detected` may hold other wells' images too."""
    keep_freed_memory()
    stopwatch, images = Stopwatch(), defaultdict(list)
    for found in sorted(
        (each for outcome in detected for each in outcome.value), key=lambda f: f.image.place
    ):
        images[found.image.well].append(found)
    with stopwatch("measure"):
        measures = {well: _measure(job, images[well]) for well in wells}
    with stopwatch("tabulate"):
        names = {well: {"plate": plate, "well": well} for well in wells}
        measured = Measured(
            [found for well in wells for found in images[well]],
            _cell_table(plate, measures),
            [row | names[well] for well, measure in measures.items() for row in measure.wells],
            [measure.profile | names[well] for well, measure in measures.items()],
        )
    return Outcome.after(
        [*detected, Outcome(None, stopwatch.seconds, {("measure", worker_name())})], measured
    )


def _measure(job: MeasureJob, images: Sequence[Found]) -> WellMeasures:
    frames, errors = [], {}
    for time, group in groupby(images, key=lambda found: found.image.time_h):
        shown = list(group)
        worst = min(
            (found.image for found in shown),
            key=lambda image: ("failed", "missing", None).index(image.problem),
        )
        fields = [
            Field(f.image.field, f.points, f.scores, f.image.shape, f.image.origin, f.quality)
            for f in shown
            if not f.image.problem
        ]
        frames.append(Frame(time, fields, worst.problem))
        errors[time] = worst.error
    try:
        measures = measure_well(frames, job.settings, job.pixel_size)
    except (
        Exception
    ) as error:  # One odd well must not stop a screen. It is reported, and tried again next time.
        measures = measure_well([Frame(time, [], "failed") for time in errors], job.settings, job.pixel_size)
        errors = dict.fromkeys(errors, f"Measuring failed ({type(error).__name__}: {error}).")
    measures = wound_only(measures) if job.by_texture else measures
    for row in measures.wells:
        row["error"] = errors[row["time_h"]]
    for row in (*measures.wells, measures.profile):
        row["measured_from"] = "texture" if job.by_texture else "cells"
    return measures


def _cell_table(plate: str, measures: dict[str, WellMeasures]) -> pa.Table:
    cells = [measure.cells for measure in measures.values()]
    columns: dict[str, Any] = {}
    for name, first in cells[0].items():
        columns[name] = (np.ma.concatenate if np.ma.isMaskedArray(first) else np.concatenate)(
            [c[name] for c in cells]
        )
    counts = [len(each["y"]) for each in cells]
    columns["plate"] = pa.repeat(plate, sum(counts))
    columns["well"] = pa.concat_arrays(
        [pa.repeat(well, count) for well, count in zip(measures, counts, strict=True)]
    )
    return from_arrays(TABLES["cells"], columns)


def write_part(job: MeasureJob, name: str, plate: str, inputs: str, *chunks: Outcome[Measured]) -> Receipt:
    """Write a part of each table, and then its receipt."""
    stopwatch, measured = Stopwatch(), [chunk.value for chunk in chunks]
    wells, profiles = (
        [row for each in measured for row in getattr(each, table)] for table in ("wells", "profiles")
    )
    with stopwatch("write"):
        if job.detection:
            write_points(
                [f for each in measured for f in each.found], job.detection, job.folder.part(POINTS, name)
            )
        write_parquet(pa.concat_tables(each.cells for each in measured), job.folder.part("cells", name))
        write_parquet(from_rows(TABLES["wells"], wells), job.folder.part("wells", name))
        write_parquet(from_rows(TABLES["profiles"], profiles), job.folder.part("profiles", name))
    total = Outcome.after([*chunks, Outcome(None, stopwatch.seconds)], None)
    receipt = Receipt(
        plate=plate,
        wells=[row["well"] for row in profiles],
        method=job.method,
        inputs=inputs,
        failures={row["well"]: row["error"] for row in wells if row["error"]},
        seconds=total.seconds,
        workers={role: sorted(w for r, w in total.workers if r == role) for role in ("detect", "measure")},
    )
    job.folder.write_receipt(name, receipt)
    return receipt
