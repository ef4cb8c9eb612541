"""A scratch assay's rows, from its images' points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from screen.engine.found import Found, Rows, by_time
from screen.monolayer.frames import Field, Frame
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.well import VERSION, WellMeasures, measure_well
from screen.storage import Location
from screen.tables.schemas import SCRATCH_TABLES, from_arrays
from screen.transmitted.measures import wound_only

IN_HOURS = ("duration_h", "front_speed", "half_closure_h")


@dataclass(frozen=True)
class ScratchRows:
    settings: MonolayerSettings
    pixel_size: float | None
    by_texture: bool = False
    untimed: frozenset[str] = frozenset()
    """The plates whose time points are only numbered, and so give no speed."""

    @property
    def method(self) -> tuple:
        return self.settings.model_dump(), self.pixel_size, VERSION

    def __call__(self, plate: str, wells: Mapping[str, Sequence[Found]], labels: Location) -> Rows:
        measures = {well: _measure(self, images) for well, images in wells.items()}
        names = {well: {"plate": plate, "well": well} for well in wells}
        listed = {
            "wells": [row | names[well] for well, measure in measures.items() for row in measure.wells],
            "profiles": [measure.profile | names[well] for well, measure in measures.items()],
        }
        if plate in self.untimed:
            listed["profiles"] = [row | dict.fromkeys(IN_HOURS) for row in listed["profiles"]]
        return Rows({"cells": _cell_table(plate, measures)}, listed)


def _measure(job: ScratchRows, images: Sequence[Found]) -> WellMeasures:
    frames, errors = [], {}
    for time, shown, worst in by_time(images):
        fields = [
            Field(f.image.field, f.points, f.scores, f.image.shape, f.image.origin, f.quality)
            for f in shown
            if not f.image.problem
        ]
        frames.append(Frame(time, fields, worst.problem))
        errors[time] = worst.error
    try:
        measures = measure_well(frames, job.settings, job.pixel_size)
    except Exception as error:
        # One odd well must not stop a screen. It is reported, and tried again next time.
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
    return from_arrays(SCRATCH_TABLES["cells"], columns)
