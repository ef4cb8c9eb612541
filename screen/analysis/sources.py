"""Measured wells, from a run's tables or from anyone's."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa

from screen.analysis.annotate import COUNTS, MAIN_READOUTS, MAP_COLUMNS, PLACE, START, Measured, for_plates
from screen.analysis.store import Request
from screen.errors import InputError
from screen.plates.places import PLACE_SYNONYMS, read_wells
from screen.plates.platemap import platemap_in, read_platemap
from screen.plates.platemap.columns import SYNONYMS, wanted_columns
from screen.sheets import read_sheet
from screen.storage import Location, list_stamps
from screen.tables.files import read_parquet
from screen.tables.schemas import SCRATCH_TABLES

_UNDERSTOOD = (*MAIN_READOUTS, *COUNTS, "first_n_cells", *chain(*START.values()))
"""Columns that mean something to the analysis, however a table spells them."""
_NOT_FEATURES = ("time_h", "n_times", "duration_h", "replicate")
_BEHAVIOUR = ("closure", "front_speed", "relative_wound_density")


def read_inputs(
    request: Request, root: Location, plates: Mapping[str, Sequence[str]]
) -> tuple[Measured, pd.DataFrame | None]:
    """Return the wells and the plate map of `request`. Without a table, they are a run's, in `root`."""
    own_map = None
    if request.table:
        measured, own_map = from_table(Path(request.table), request)
    else:
        measured = from_run(root, plates, request.analysis.readout)
    if request.platemap:
        return measured, fitting_platemap(request, measured.places)
    return measured, None if own_map is None else for_plates(own_map, measured.places, request.table)


def read_specimens(
    request: Request, root: Location, plates: Mapping[str, Sequence[str]]
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the wells of a scaffold assay in `root`, and the plate map of `request`."""
    if request.analysis.readout:
        raise InputError(f"{root}: a scaffold assay is compared by its counts. Leave out --readout.")
    places = places_of(plates)
    wells = places.merge(read_parts(root / "wells"), "left", PLACE).fillna({"status": "missing"})
    return wells, fitting_platemap(request, places) if request.platemap else None


def fitting_platemap(request: Request, places: pd.DataFrame) -> pd.DataFrame:
    path = Path(str(request.platemap))
    return for_plates(read_platemap(path, request.columns, request.controls), places, path)


def places_of(plates: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    return pd.DataFrame([(plate, well) for plate in plates for well in plates[plate]], columns=PLACE)


def read_parts(folder: Location, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Return a table that is stored in parts."""
    names = sorted(name for name in list_stamps(folder) if name.endswith(".parquet"))
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(lambda name: read_parquet(folder / name, columns), names))
    if not parts:
        raise InputError(f"{folder}: the table has no rows yet. Let the run finish first.")
    return pa.concat_tables(parts).to_pandas()


def from_run(root: Location, plates: Mapping[str, Sequence[str]], readout: str | None) -> Measured:
    """A well's profile is how it changed or, if no well was imaged twice, how it looks.

    `plates` lists the wells that the run should have. Those that it has not reached are `missing`.
    """
    table = read_parts(root / "profiles")
    features = [name for name in table if name.endswith("_change") or name in _BEHAVIOUR]
    looks = _appearance() if not (table["duration_h"] > 0).any() else []
    extra = [c.name for c in SCRATCH_TABLES["wells"] if c.name in (*looks, readout) and c.name not in table]
    if table["closure"].isna().all() and (table["duration_h"] > 0).any() and readout is None:
        extra.append("wound_fraction")
    if extra:
        wells = read_parts(root / "wells", list(dict.fromkeys([*PLACE, "time_h", *extra])))
        table = table.merge(wells.sort_values("time_h").drop_duplicates(PLACE, keep="last"), "left", PLACE)
    table = places_of(plates).merge(table, "left", PLACE).fillna({"status": "missing"})
    return Measured(
        table[[*PLACE, "status"]], table.select_dtypes("number"), looks or features, str(root), False
    )


def _appearance() -> list[str]:
    changed = {column.name.removesuffix("_change") for column in SCRATCH_TABLES["profiles"]} - {"closure"}
    return ["wound_fraction"] + [
        column.name
        for column in SCRATCH_TABLES["wells"]
        if column.name in changed and column.type != "string" and column.name not in _BEHAVIOUR
    ]


def from_table(path: Path, request: Request) -> tuple[Measured, pd.DataFrame | None]:
    """Return a table's wells and, if it names their perturbations and no other is given, its plate map."""
    renamed = request.columns
    synonyms = {name: SYNONYMS[name] for name in MAP_COLUMNS} | PLACE_SYNONYMS
    sheet = read_sheet(path, (), [*synonyms, "status", *_UNDERSTOOD], synonyms, renamed, others=True)
    if not len(sheet):
        raise InputError(f"{path}: the table has no rows. Add one for each well.")
    places = pd.DataFrame({"well": read_wells(sheet), "plate": sheet.text("plate", path.stem)})
    places["status"] = sheet.typed("status").replace("", "ok").to_numpy() if "status" in sheet else "ok"
    if (again := places.duplicated(PLACE)).any():
        plate, well = places.loc[again.argmax(), PLACE]
        raise sheet.error(
            int(again.argmax()),
            f"well {well} of plate {plate} is listed again. Give one row a well, and each replicate plate a "
            "name of its own in a `plate` column.",
        )
    numeric = [name for name in _UNDERSTOOD if name in sheet]
    # A dose under a name such as `Conc (µM)` is the map's, and no measurement.
    doses = wanted_columns(sheet.others, {}).places(sheet.others).get("dose", ())
    numbers = sheet.measurements().drop(columns=[sheet.others[n] for n in doses], errors="ignore")
    numbers = numbers.reset_index(drop=True)
    blank = [name for name in sheet.others if name not in numbers and (sheet.typed(name) == "").all()]
    numbers = numbers.reindex(columns=[*numbers, *blank]).assign(**{n: sheet.nullable(n) for n in numeric})
    if not numbers.notna().any(axis=None):
        raise InputError(f"{path}: no column holds measurements. Add one of numbers.")
    features = [name for name in numbers if name.casefold() not in _NOT_FEATURES]
    mapped = "perturbation" in sheet and not request.platemap
    own_map = platemap_in(sheet, list(numbers), request.controls) if mapped else None
    # The readout may be asked for by the table's own name.
    theirs = {
        renamed[name]: numbers[name] for name in numeric if renamed.get(name, "") == request.analysis.readout
    }
    return Measured(places, numbers.assign(**theirs), features, str(path)), own_map
