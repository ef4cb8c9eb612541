"""Measured wells, from a run's tables or from anyone's."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa

from screen.analysis.annotate import PLACE, Measured
from screen.errors import InputError
from screen.plates.manifest import PLACE_SYNONYMS, read_wells
from screen.plates.platemap.columns import SYNONYMS
from screen.sheets import read_sheet
from screen.storage import Location, list_stamps
from screen.tables.files import read_parquet
from screen.tables.schemas import TABLES

_OF_THE_MAP = ("perturbation", "role", "class", "reagent", "dose")
_RENAMEABLE = ("closure", "wound_fraction", "n_cells", "first_n_cells", "first_wound_width", "first_density")
_NOT_FEATURES = ("time_h", "n_times", "duration_h", "replicate")
_BEHAVIOUR = ("closure", "front_speed", "relative_wound_density")


def part_names(folder: Location) -> list[str]:
    return sorted(name for name in list_stamps(folder) if name.endswith(".parquet"))


def read_parts(folder: Location, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Return a table that is stored in parts."""
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(lambda name: read_parquet(folder / name, columns), part_names(folder)))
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
    extra = [c.name for c in TABLES["wells"] if c.name in (*looks, readout) and c.name not in table]
    if table["closure"].isna().all() and (table["duration_h"] > 0).any() and readout is None:
        extra.append("wound_fraction")
    if extra:
        wells = read_parts(root / "wells", list(dict.fromkeys([*PLACE, "time_h", *extra])))
        table = table.merge(wells.sort_values("time_h").drop_duplicates(PLACE, keep="last"), "left", PLACE)
    expected = pd.DataFrame([(plate, well) for plate in plates for well in plates[plate]], columns=PLACE)
    table = expected.merge(table, "left", PLACE).fillna({"status": "missing"})
    return Measured(
        table[[*PLACE, "status"]], table.select_dtypes("number"), looks or features, str(root), False
    )


def _appearance() -> list[str]:
    changed = {column.name.removesuffix("_change") for column in TABLES["profiles"]} - {"closure"}
    return ["wound_fraction"] + [
        column.name
        for column in TABLES["wells"]
        if column.name in changed and column.type != "string" and column.name not in _BEHAVIOUR
    ]


def from_table(path: Path, renamed: Mapping[str, str]) -> tuple[Measured, bool]:
    """Return a table's wells, and whether it names their perturbations itself."""
    synonyms = {name: SYNONYMS[name] for name in _OF_THE_MAP} | PLACE_SYNONYMS
    numeric = [name for name in _RENAMEABLE if name in renamed]
    sheet = read_sheet(path, (), [*synonyms, "status", *numeric], synonyms, renamed, others=True)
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
    numbers = sheet.measurements().reset_index(drop=True)
    blank = [name for name in sheet.others if name not in numbers and (sheet.typed(name) == "").all()]
    numbers = numbers.reindex(columns=[*numbers, *blank]).assign(**{n: sheet.nullable(n) for n in numeric})
    if not numbers.notna().any(axis=None):
        raise InputError(f"{path}: no column holds measurements. Add one of numbers.")
    features = [name for name in numbers if name.casefold() not in _NOT_FEATURES]
    return Measured(places, numbers, features, str(path)), "perturbation" in sheet
