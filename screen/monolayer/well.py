"""Measure one well at all its times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from screen.errors import InputError
from screen.monolayer.columns import CELLS, POWERS, WELLS
from screen.monolayer.course import Row, profile, progress
from screen.monolayer.frames import Frame, check_inside
from screen.monolayer.patches import Patch, join_fields
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.summary import summarise
from screen.monolayer.survey import Anchor, Survey, Unmeasurable, survey_patch

VERSION = 1
"""Raised whenever the same centres and settings would give other measures."""


@dataclass(frozen=True)
class WellMeasures:
    """Rows for the three tables, less `plate` and `well`. NaN, None, a mask or an absent key is null."""

    cells: dict[str, np.ndarray]
    wells: list[Row]
    profile: Row


def measure_well(
    frames: Sequence[Frame], settings: MonolayerSettings, pixel_size: float | None
) -> WellMeasures:
    """`frames` are the well's times, at least one, in any order. `pixel_size` is in µm."""
    frames = sorted(frames, key=lambda frame: frame.time_h)
    _check(frames)
    anchors: dict[int, Anchor] = {}
    rows: list[Row] = []
    cells = [_no_cells()]
    for frame in frames:
        patches = join_fields(frame.fields)
        surveys, problem = _survey_frame(frame, patches, anchors, settings)
        sparse = [patch for patch in patches if patch.key not in anchors]
        measures = summarise(list(surveys.values()), sparse, settings) if surveys else {}
        scratched = any(row.get("wound_area") for row in rows)
        rows.append(_row(frame, patches, measures, problem, scratched, settings))
        cells += [_cell_columns(frame, patch, surveys.get(patch.key)) for patch in patches]
    if len(rows) > 1:
        rows = [row | progress(rows[0], row) for row in rows]
    rows = [_in_units(row, pixel_size) for row in rows]
    return WellMeasures(_join_cells(cells, pixel_size), rows, profile(rows, settings))


def _check(frames: Sequence[Frame]) -> None:
    if not frames or len({frame.time_h for frame in frames}) < len(frames):
        raise InputError("A well needs at least one time, and no time twice.")
    for frame in frames:
        for field in frame.fields:
            check_inside(np.reshape(field.points, (-1, 2)), field.shape)


def _survey_frame(
    frame: Frame, patches: Sequence[Patch], anchors: dict[int, Anchor], settings: MonolayerSettings
) -> tuple[dict[int, Survey], str | None]:
    """The surveys by patch, or else the status that says why there are none. Updates `anchors`."""
    if frame.problem or not patches:
        return {}, frame.problem or "missing"
    surveys, problem = {}, "missing"
    for patch in patches:
        try:
            surveys[patch.key] = survey_patch(patch, anchors.get(patch.key), settings)
        except Unmeasurable as reason:
            problem = str(reason)
    # Without a patch that held part of the wound, the rest would read as closure.
    if not surveys or any(anchor.start and key not in surveys for key, anchor in anchors.items()):
        return {}, problem
    anchors |= {key: survey.anchor for key, survey in surveys.items()}
    return surveys, None


def _row(
    frame: Frame,
    patches: Sequence[Patch],
    measures: Row,
    problem: str | None,
    scratched: bool,
    settings: MonolayerSettings,
) -> Row:
    row: Row = {"time_h": frame.time_h}
    if frame.problem or not patches:
        return row | {"status": problem}
    row |= {"n_cells": sum(len(patch.points) for patch in patches)} | _image_quality(frame) | measures
    if row["saturated_fraction"] > settings.max_saturated:
        problem = "saturated"
    elif row["blur"] > settings.max_blur:
        problem = "out_of_focus"
    gapless = "closed" if scratched else "no_wound"
    return row | {"status": problem or ("ok" if row["wound_area"] else gapless)}


def _image_quality(frame: Frame) -> Row:
    def median(name: str) -> float:
        values = [getattr(field.quality, name) for field in frame.fields if field.quality]
        known = sorted(value for value in values if not np.isnan(value))
        return known[len(known) // 2] if known else np.nan

    return {"saturated_fraction": median("saturated"), "blur": median("blur")}


def _in_units(row: Row, pixel_size: float | None) -> Row:
    """The declared columns alone, with lengths in the run's unit."""
    scale = pixel_size or 1.0
    return {"unit": "µm" if pixel_size else "px"} | {
        name: row[name] * scale ** POWERS[unit] if unit in POWERS else row[name]
        for name, _, unit, _ in WELLS
        if name in row
    }


def _cell_columns(frame: Frame, patch: Patch, survey: Survey | None) -> dict[str, np.ndarray]:
    fields = list(zip(patch.fields, patch.kept, strict=True))
    own = np.concatenate([np.reshape(field.points, (-1, 2))[rows] for field, rows in fields])
    scores = [np.full(len(rows), np.nan) if f.scores is None else f.scores[rows] for f, rows in fields]
    columns = _no_cells(len(own)) | {
        "time_h": np.full(len(own), frame.time_h),
        "field": np.repeat([field.index for field in patch.fields], [len(rows) for rows in patch.kept]),
        "y": own[:, 0],
        "x": own[:, 1],
        "score": np.concatenate(scores),
    }
    if patch.placed:
        columns |= {"well_y": patch.points[:, 0], "well_x": patch.points[:, 1]}
    if survey:
        columns |= survey.cells | {"normalised_density": survey.cells["lcd_36"] * survey.cells["nearness"]}
    return {column.name: columns[column.name].astype(column.type, copy=False) for column in CELLS}


def _no_cells(count: int = 0) -> dict[str, np.ndarray]:
    """Every column, for `count` cells of which nothing is known."""
    return {name: np.full(count, np.nan if "float" in kind else 0, kind) for name, kind, _, _ in CELLS}


def _join_cells(parts: Sequence[dict[str, np.ndarray]], pixel_size: float | None) -> dict[str, np.ndarray]:
    cells = {column.name: np.concatenate([part[column.name] for part in parts]) for column in CELLS}
    for column in CELLS:
        if pixel_size and column.unit in POWERS:
            cells[column.name] *= pixel_size ** POWERS[column.unit]
    cells["n_sides"] = np.ma.masked_array(cells["n_sides"], ~cells["interior"])
    return cells
