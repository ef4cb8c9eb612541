"""Manifests: tables that say which plate, well, time, field and channel each image file shows."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates.sources import Source
from screen.plates.wells import join_well, spell_well
from screen.sheets import Sheet, read_sheet

REQUIRED = ("path", "plate", "well")
OPTIONAL = ("time_h", "field", "channel", "z", "field_y", "field_x")
UNNAMED_CHANNEL = "0"
PLACE_SYNONYMS = {
    "plate": ("Metadata_Plate", "plate_id", "plate_name", "plate_barcode", "barcode", "assay_plate_barcode"),
    "well": ("well_position", "Metadata_Well", "well_id", "well_name", "wells", "destination_well"),
    "row": ("well_row", "Metadata_Row"),
    "column": ("col", "well_column", "well_col", "Metadata_Column", "Metadata_Col"),
}


def read_wells(sheet: Sheet) -> NDArray:
    """Return the `well` column, or else `row` and `column` joined, spelled `A01`."""
    if "well" in sheet:
        given = sheet.text("well")
    elif "row" in sheet and "column" in sheet:
        given = sheet.text("row") + "\n" + sheet.text("column")
    else:
        raise InputError(
            f"{sheet.path}: there is no `well` column, nor a `row` and a `column`; the header has "
            f"{', '.join(sheet.frame)[:300]}. Add one, or say which it is with --column well=NAME."
        )
    codes, names = pd.factorize(given)
    for code, name in enumerate(names):
        try:
            # Quotes and apostrophes are how people keep a spreadsheet from dropping the 0 of 03.
            parts = [part.strip("\"'") for part in name.split("\n", 1)]
            names[code] = spell_well(name) if "well" in sheet else join_well(*parts)
        except ValueError as error:
            raise sheet.error(int((codes == code).argmax()), str(error), "well") from error
    return names[codes]


def read_origins(sheet: Sheet) -> NDArray | None:
    """Return each row's (`field_y`, `field_x`), if the table has them."""
    if ("field_y" in sheet) != ("field_x" in sheet):
        raise InputError(
            f"{sheet.path}: a field's position needs both `field_y` and `field_x`. Add the other."
        )
    if "field_y" not in sheet:
        return None
    return np.column_stack([sheet.numbers("field_y"), sheet.numbers("field_x")])


def read_manifest(path: Path, renamed: Mapping[str, str] | None = None) -> list[Source]:
    """Return a manifest's images, having checked that each exists and has a place of its own."""
    sheet = read_sheet(path, REQUIRED, OPTIONAL, renamed=renamed)
    if not len(sheet):
        raise InputError(f"{path}: the manifest lists no images. Add a row for each.")
    origins = read_origins(sheet)
    columns = (
        [path.parent / name.replace("\\", "/") for name in sheet.text("path")],
        sheet.text("plate"),
        read_wells(sheet),
        sheet.numbers("time_h", 0).tolist(),
        sheet.counts("field", 0).tolist(),
        sheet.text("channel", UNNAMED_CHANNEL),
        sheet.numbers("z", 0).tolist(),
        [None] * len(sheet) if origins is None else list(map(tuple, origins.tolist())),
    )
    sources = [Source(*row) for row in zip(*columns, strict=True)]
    places: dict[tuple, int] = {}
    for row, s in enumerate(sources):
        if (first := places.setdefault((s.plate, s.well, s.time_h, s.field, s.channel, s.z), row)) != row:
            raise sheet.error(
                row,
                f"a duplicate of line {sheet.line(first)}: both are plate {s.plate}, well {s.well}, time_h "
                f"{s.time_h:g}, field {s.field}. Delete one, or tell them apart by time_h, field, channel or z.",
            )
    absent = [row for row, source in enumerate(sources) if not os.path.isfile(source.path)]  # noqa: PTH113
    if absent:
        others = f", nor {len(absent) - 1} more of the files listed" if absent[1:] else ""
        raise sheet.error(
            absent[0],
            f"there is no file {sources[absent[0]].path}{others}. Correct the path, which is relative to the "
            "manifest, or delete the row.",
        )
    return sources
