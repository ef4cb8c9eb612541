"""A plate map's parts, joined into one row a well."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from screen.errors import InputError
from screen.plates.places import read_wells
from screen.plates.platemap import values
from screen.plates.platemap.parts import Part, part_of, read_parts
from screen.plates.settings import Controls
from screen.plates.wells import well_position
from screen.sheets import Sheet
from screen.sheets.headers import plain
from screen.sheets.pages import TEXT

log = logging.getLogger(__name__)
FIRST_COLUMNS = ("plate", "well", "perturbation", "role", "class", "reagent", "dose", "dose_unit")
ROLE_HEADERS = ("type", "content", "control", "category", "sampletype")
"""Taken for the role only if every value is one, since they as often mean something else."""


def read_platemap(
    path: Path,
    renamed: Mapping[str, str] | None = None,
    controls: Controls = Controls(),  # noqa: B008
) -> pd.DataFrame:
    """Return one row a well, in the plates' order, with `well`, `perturbation` and `role`.

    `plate`, `class`, `reagent`, `dose` (a float) and any other columns (text) are there if the map has
    them, and null where blank. A well without a perturbation is `empty`, and its perturbation is "".
    """
    return _from_parts(path, read_parts(path, renamed or {}), controls)


def platemap_in(sheet: Sheet, measurements: Sequence[str], controls: Controls) -> pd.DataFrame:
    """As `read_platemap`, for the map that a table of wells holds beside its `measurements`."""
    rest = replace(sheet, frame=sheet.frame.drop(columns=list(measurements)))
    return _from_parts(sheet.path, [part_of(rest)], controls)


def _from_parts(path: Path, parts: list[Part], controls: Controls) -> pd.DataFrame:
    plates = list(dict.fromkeys(plate for part in parts for plate in _plates(part) if plate))
    table = pd.DataFrame(_join(parts, plates))
    if table.empty:
        raise InputError(f"{path}: the plate map lists no wells. Add a row for each.")
    text = [name for name in table if name != "dose"]
    table[text] = table[text].fillna("")
    table["role"] = _roles(path, table, controls)
    unnamed = (table["perturbation"] == "") & table["role"].isin(["negative", "positive"])
    table["perturbation"] = table["perturbation"].mask(unnamed, table["role"])
    if "dose" in table:
        _settle_doses(path, table)
    for name in table.columns.difference(["well", "perturbation", "role", "dose"]):
        table[name] = table[name].astype(TEXT).replace("", None)
    unused = [name for name in ("class", "reagent", "dose") if name in table and table[name].isna().all()]
    table = table.drop(columns=unused)
    order = dict.fromkeys([*(name for name in FIRST_COLUMNS if name in table), *table])
    return table[[name for name in order if name != "plate" or plates]]


def _plates(part: Part) -> Sequence[str | None]:
    """Return each row's plate, or None for a row that serves every plate."""
    sheet = part.sheet
    if "plate" in sheet and (sheet.typed("plate") != "").any():
        # A blank map keeps a name such as -A from running as a formula by an apostrophe.
        return [re.sub(r"^'(?=[-=+@])", "", name) for name in sheet.text("plate")]
    return [part.plate] * len(sheet)


def _contents(part: Part) -> dict[str, list[Any]]:
    sheet = part.sheet
    values.check_names(sheet)
    columns: dict[str, list[Any]] = {name: sheet.typed(name).tolist() for name in part.columns}
    if "role" in sheet:
        columns["role"] = values.read_roles(sheet)
    if "dose" in sheet:
        columns["dose"], units = values.read_doses(sheet)
        columns["_unit"] = units if "dose_unit" in sheet else [unit or part.unit for unit in units]
    return columns


def _join(parts: list[Part], plates: list[str]) -> list[dict[str, Any]]:
    wells: dict[tuple[str, str], dict[str, Any]] = {}
    seen: dict[tuple[str, str], list[tuple[Sheet, int]]] = {}
    for part in parts:
        sheet, columns = part.sheet, _contents(part)
        for row, (own, well) in enumerate(zip(_plates(part), read_wells(sheet), strict=True)):
            for plate in [own] if own else plates or [""]:
                known = wells.setdefault((plate, well), {"plate": plate, "well": well})
                for name, column in columns.items():
                    if known.setdefault(name, column[row]) != column[row]:
                        raise _listed_twice(
                            well, "dose" if name == "_unit" else name, sheet, row, seen[plate, well]
                        )
                seen.setdefault((plate, well), []).append((sheet, row))
    rank = {plate: place for place, plate in enumerate(plates)}
    return [wells[key] for key in sorted(wells, key=lambda key: (rank.get(key[0], 0), well_position(key[1])))]


def _listed_twice(
    well: str, name: str, sheet: Sheet, row: int, before: list[tuple[Sheet, int]]
) -> InputError:
    first, its_row = next(each for each in before if name in each[0])
    return sheet.error(
        row,
        f"well {well} is listed twice: its `{name}` is {sheet.typed(name).iloc[row]!r} here, and "
        f"{first.typed(name).iloc[its_row]!r} at {first.where(its_row, name)}. "
        "Keep one, or name each one's plate.",
        name,
    )


def _roles(path: Path, table: pd.DataFrame, controls: Controls) -> pd.Series:
    """The settings decide first, then the role column, then a name such as `negcon`."""
    names = table["perturbation"]
    by_name = {word: role for role, words in values.ROLES_IN_NAMES.items() for word in words}
    roles = names.map(lambda name: by_name.get(plain(name), "sample") if name else "empty")
    stated = table["role"] if "role" in table else _roles_elsewhere(path, table)
    if stated is not None:
        roles = stated.where((stated != "") & ((stated != "sample") | (names != "")), roles)
    if both := set(controls.negative) & set(controls.positive):
        raise InputError(
            f"The settings name {min(both)!r} as both a negative and a positive control. Keep one."
        )
    for role, listed in (("negative", controls.negative), ("positive", controls.positive)):
        for name in listed:
            chosen = names == name if (names == name).any() else names.str.casefold() == name.casefold()
            if not chosen.any():
                raise InputError(
                    f"{path}: no well holds {name!r}, which the settings name as a {role} control. "
                    "Spell it as the map does."
                )
            roles = roles.mask(chosen, role)
    if blank := int(((names == "") & (roles == "empty")).sum()):
        log.info("%s names no perturbation for %d wells, which are taken as empty.", path, blank)
    return roles


def _roles_elsewhere(path: Path, table: pd.DataFrame) -> pd.Series | None:
    for name in table:
        if plain(name) in ROLE_HEADERS:
            roles = table[name].map(lambda word: values.ROLES.get(plain(word)) if word else "")
            if roles.notna().all():
                log.info("%s: the column `%s` gives the roles.", path, name)
                return roles
    return None


def _settle_doses(path: Path, table: pd.DataFrame) -> None:
    units = table.pop("_unit")
    if "dose_unit" in table:
        units = units.where(units != "", table["dose_unit"])
    table["dose"], units = values.in_one_unit(table["dose"].astype(float), units)
    if (units != "").any():
        table["dose_unit"] = units
    dosed = table["dose"] > 0
    for name, own in units[dosed].groupby(table["perturbation"][dosed]).unique().items():
        if len(own) > 1:
            raise InputError(
                f"{path}: the doses of {name} are in {own[0]!r} and in {own[1]!r}. Use one unit."
            )
