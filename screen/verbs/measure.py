"""`measure`: anyone's cell centres to the same tables."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from distributed import Client

from screen.engine.cluster import check_cluster, connect
from screen.engine.execute import Result, Work, execute
from screen.engine.folder import RunFolder
from screen.engine.found import Found
from screen.engine.parts import Part, divide
from screen.engine.scratch_rows import ScratchRows
from screen.errors import InputError
from screen.monolayer.frames import check_inside
from screen.plates.places import read_origins, read_wells
from screen.plates.planes import ImageRef
from screen.plates.sources import expected
from screen.plates.wells import well_position
from screen.settings import Settings, load_settings
from screen.sheets import POINT_SYNONYMS, Sheet, read_sheet
from screen.storage import Where, locate, storage_errors
from screen.verbs.analyze import check_platemap, conclude


def measure(
    points: str | Path,
    out: Where,
    shape: tuple[int, int],
    *,
    config: str | Path | None = None,
    client: Client | None = None,
    **options: Any,
) -> Result:
    """As `run`, from a table of centres in images of `shape` (height, width).

    The table has `plate, well, y, x`, and optionally `time_h, field, score, field_y, field_x`.
    """
    settings, folder = load_settings(config, options), RunFolder(locate(out))
    check_cluster(settings, client)
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"--shape is an image's height and width in pixels, and cannot be {shape}.")
    plates = _read_points(Path(points), (int(shape[0]), int(shape[1])), settings)
    parts = {plate: list(_parts(plate, found)) for plate, found in plates.items()}
    wells = {plate: [well for part in each for well in part.wells] for plate, each in parts.items()}
    guesses = {plate: len(each[0].images) // len(each[0].wells) for plate, each in parts.items()}
    check_platemap(settings, wells)
    with storage_errors(folder.root), folder.writing("points", wells) as (record, still_held):
        settings = settings.after(record.settings)
        record.plates, record.pixel_size, record.settings = wells, settings.pixel_size, settings.recorded
        with connect(settings, client, detects=False) as pools:
            work = Work(parts.values(), guesses, ScratchRows(settings.monolayer, settings.pixel_size))
            result = execute(work, folder, record, pools, still_held)
        conclude(folder, settings)
    return result


def _read_points(path: Path, shape: tuple[int, int], settings: Settings) -> dict[str, dict[tuple, Found]]:
    """Return each plate's images, by their place."""
    optional = ("time_h", "field", "score", "field_y", "field_x")
    sheet = read_sheet(path, ("plate", "well", "y", "x"), optional, POINT_SYNONYMS, settings.columns)
    if not len(sheet):
        raise InputError(f"{path}: the table has no rows. Add one for each cell.")
    points = np.column_stack([sheet.numbers("y"), sheet.numbers("x")])
    try:
        check_inside(points, shape)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    scores = sheet.numbers("score").astype(np.float32) if "score" in sheet else None
    origins = read_origins(sheet)
    keys = {
        "plate": sheet.text("plate"),
        "well": read_wells(sheet),
        "time": sheet.numbers("time_h", 0),
        "field": sheet.counts("field", 0),
    }
    plates: dict[str, dict[tuple, Found]] = {}
    for (plate, well, time, field), rows in pd.DataFrame(keys).groupby(list(keys)).indices.items():
        own, scored = points[rows], None if scores is None else scores[rows]
        stamp = hashlib.blake2b(
            own.tobytes() + (b"" if scored is None else scored.tobytes()), digest_size=10
        ).hexdigest()
        image = ImageRef(well, float(time), int(field), shape, _origin(sheet, origins, rows), stamp=stamp)
        plates.setdefault(plate, {})[image.place] = Found(image, own, scored)
    return dict(sorted(plates.items()))


def _origin(sheet: Sheet, origins: np.ndarray | None, rows: np.ndarray) -> tuple[float, float] | None:
    if origins is None:
        return None
    if (moved := (origins[rows] != origins[rows[0]]).any(axis=1)).any():
        raise sheet.error(
            rows[moved.argmax()],
            f"this field has another position on line {sheet.line(rows[0])}. Give it one.",
        )
    return float(origins[rows[0], 0]), float(origins[rows[0], 1])


def _parts(plate: str, found: dict[tuple, Found]) -> Iterator[Part]:
    """A time or field that only other wells have is `missing`: a lack of rows does not prove it empty."""
    wells = sorted({well for well, _, _ in found}, key=well_position)
    times: dict[str, set[float]] = {well: set() for well in wells}
    fields: dict[str, set[int]] = {well: set() for well in wells}
    for well, time, field in found:
        times[well].add(time)
        fields[well].add(field)
    all_times, all_fields = expected(times), expected(fields)
    images = {
        well: [
            found[well, time, field].image
            if (well, time, field) in found
            else ImageRef(well, time, field, problem="missing")
            for time in all_times[well]
            for field in all_fields[well]
        ]
        for well in wells
    }
    for part in divide(plate, images):
        part.given = {image.place: found[image.place] for image in part.images if not image.problem}
        yield part
