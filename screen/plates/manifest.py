"""Manifests: tables that say which plate, well, time, field and channel each image file shows."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from screen.errors import InputError
from screen.plates.places import PLACE_SYNONYMS, read_origins, read_wells
from screen.plates.sources import (
    UNNAMED_CHANNEL,
    Source,
    SourcePlate,
    describe_place,
    first_clash,
    in_natural_order,
)
from screen.plates.stacks import unstack
from screen.sheets import Sheet, read_sheet

REQUIRED = ("path", "plate")
OPTIONAL = ("well", "row", "column", "time_h", "field", "channel", "z", "field_y", "field_x")
SYNONYMS = PLACE_SYNONYMS | {
    "path": ("file", "filename", "file_path", "image"),
    "time_h": ("hours", "time_hours"),
    "field": ("site", "Metadata_Site"),
}


def read_manifest(path: Path, renamed: Mapping[str, str] | None = None) -> list[SourcePlate]:
    """Return a manifest's plates, having checked that each image exists and has a place of its own."""
    sheet = read_sheet(path, REQUIRED, OPTIONAL, SYNONYMS, renamed, others=True)
    if not len(sheet):
        raise InputError(f"{path}: the manifest lists no images. Add a row for each.")
    sources = _sources(sheet)
    if absent := [row for row, source in enumerate(sources) if not os.path.isfile(source.path)]:  # noqa: PTH113
        others = f", nor {len(absent) - 1} more of the files listed" if absent[1:] else ""
        raise sheet.error(
            absent[0],
            f"there is no file {sources[absent[0]].path}{others}. Correct the path, which is relative to the "
            "manifest, or delete the row.",
        )
    unused = [f"The manifest's columns {', '.join(sheet.others)} are not used."] if sheet.others else []
    plates = []
    for name, rows in sorted(pd.Series(sheet.text("plate")).groupby(sheet.text("plate")).indices.items()):
        own = [sources[row] for row in rows]
        if clash := first_clash(own):
            raise sheet.error(
                rows[clash[1]],
                f"a duplicate of line {sheet.line(rows[clash[0]])}: both are "
                f"{describe_place(name, own[clash[0]])}. Delete one, or tell them apart by time_h, field, "
                "channel or z.",
            )
        channels = in_natural_order(source.channel for source in own)
        plates.append(unstack(SourcePlate(name, own, channels, "manifest", notes=unused)))
    return plates


def _sources(sheet: Sheet) -> list[Source]:
    origins, folder = read_origins(sheet), str(sheet.path.parent)
    columns = (
        [os.path.join(folder, name.replace("\\", "/")) for name in sheet.text("path")],  # noqa: PTH118
        read_wells(sheet),
        sheet.numbers("time_h", 0).tolist(),
        sheet.counts("field", 0).tolist(),
        sheet.text("channel", UNNAMED_CHANNEL),
        sheet.numbers("z", 0).tolist(),
        [None] * len(sheet) if origins is None else list(map(tuple, origins.tolist())),
    )
    return [Source(*row) for row in zip(*columns, strict=True)]
