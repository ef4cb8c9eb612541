"""The tables and grids of a map's file, each as a table of wells, and the plate that each is for."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from screen.plates.places import read_wells
from screen.plates.platemap.columns import SYNONYMS, check_perturbation, unit_in, wanted_columns
from screen.plates.platemap.grids import Grid, corners, find_grids
from screen.sheets import Sheet, read_sheet
from screen.sheets.headers import Wanted, plain
from screen.sheets.pages import HEADER_WITHIN, Page, read_pages
from screen.sheets.reading import table_on

log = logging.getLogger(__name__)
_PLATE_TITLE = re.compile(r"(?:plate|barcode)\s*[:=]\s*(.+)|(plate[ _#-]*\d+)", re.IGNORECASE)
_DEFAULT_SHEET = re.compile(r"Sheet ?\d+")
_NO_NAME = ("", "row", "rows", "well", "wells", "rowcol", "rowcolumn")


@dataclass(frozen=True)
class Part:
    sheet: Sheet
    title: str | None = None
    plate: str | None = None
    """For a part without a `plate` column. None stands for every plate."""
    unit: str = ""
    """Of its doses, where their header gives it."""

    @property
    def columns(self) -> list[str]:
        """Those that say what is in a well."""
        return [name for name in self.sheet.frame if name not in ("plate", "well", "row", "column")]


def read_parts(path: Path, renamed: Mapping[str, str]) -> list[Part]:
    wanted = wanted_columns((), renamed)
    pages = read_pages(path, lambda row: (_names_wells(row, wanted), bool(corners(row)), wanted.fit(row)))
    parts, grids = [], []
    for page in pages:
        headers = [row for row in page.rows(HEADER_WITHIN) if _names_wells(row, wanted)]
        if headers:
            header = max(headers, key=wanted.fit)
            check_perturbation(page, header, renamed)
            sheet = table_on(page, wanted_columns(header, renamed), others=True)
            parts.append(
                Part(sheet, unit=unit_in(header[int(sheet.places["dose"])]) if "dose" in sheet else "")
            )
        elif found := list(find_grids(page)):
            grids += [(page, grid) for grid in found]
        elif len(pages) > 1 and any(map(any, page.rows())):
            log.info("%s holds neither a table of wells nor a grid, and is left out.", page)
    if not parts and not grids:
        read_sheet(path, ["well"], renamed=renamed)  # Raises, saying what the header has instead.
    return _assign_plates(_without_copies(parts + list(_grid_parts(grids, renamed, bool(parts)))))


def part_of(sheet: Sheet) -> Part:
    """Return a table that was read for another purpose, with the columns of a map under their names."""
    header = list(sheet.frame)
    ours = {header[at[0]]: name for name, at in wanted_columns(header, {}).places(header).items()}
    places = {ours.get(name, name): place for name, place in sheet.places.items()}
    unit = next((unit_in(theirs) for theirs, name in ours.items() if name == "dose"), "")
    return Part(replace(sheet, frame=sheet.frame.rename(columns=ours), places=places), unit=unit)


def _names_wells(row: Sequence[str], wanted: Wanted) -> bool:
    found = wanted.places(row)
    if "well" in found:
        return found["well"][0] not in corners(row)
    return {"row", "column"} <= found.keys()


def _grid_parts(grids: list[tuple[Page, Grid]], renamed: Mapping[str, str], tables: bool) -> Iterator[Part]:
    titles: dict[str | None, str] = {}
    for (page, grid), (label, ours) in zip(grids, _columns_of(grids, renamed, tables), strict=True):
        plates = filter(None, map(_PLATE_TITLE.fullmatch, [grid.corner, *grid.titles]))
        # A title holds for the blocks below it, down to the next title.
        if named := [found[1] or found[2] for found in plates] or [t for t in grid.titles if t != label]:
            titles[page.name] = named[0]
        column = ours or (f"{label}_grid" if label in SYNONYMS else label)
        lines, places, wells, values = zip(*grid.cells, strict=True)
        frame = pd.DataFrame({"well": wells, column: values}, list(lines))
        sheet = Sheet(page.path, frame, () if ours else (column,), page.name, {column: np.array(places)})
        yield Part(sheet, titles.get(page.name), unit=unit_in(label))


def _columns_of(
    grids: list[tuple[Page, Grid]], renamed: Mapping[str, str], tables: bool
) -> list[tuple[str, str | None]]:
    """Return each grid's own name for what it holds, and ours if it is a column that we know."""
    labels = [_label(page, grid, renamed) for page, grid in grids]
    names = list({plain(label): label for label in labels}.values())
    known = {plain(names[at[0]]): ours for ours, at in wanted_columns(names, renamed).places(names).items()}
    if any(ours == "dose" and unit_in(name) for name, ours in known.items()) and "dose" not in renamed:
        known |= {plain(name): "dose" for name in names if unit_in(name)}
    if grids and not tables:
        # One kind of grid, or grids with nothing in their corners, can only show the perturbations.
        bare = len(names) == 1 or not any(_has_label(grid) for _, grid in grids)
        if bare and not known and "perturbation" not in renamed:
            return [("", "perturbation")] * len(grids)
        check_perturbation(grids[0][0].path, names, renamed)
    return [(label, known.get(plain(label))) for label in labels]


def _has_label(grid: Grid) -> bool:
    return plain(grid.corner) not in _NO_NAME and not _PLATE_TITLE.fullmatch(grid.corner)


def _label(page: Page, grid: Grid, renamed: Mapping[str, str]) -> str:
    """Say what a grid holds: its corner does, or else the line above it, or else its sheet's name."""
    if _has_label(grid):
        return grid.corner
    names = [*grid.titles[:1], page.name or ""]
    for name in names:
        if wanted_columns([name], renamed).places([name]).keys() - {"plate", "well", "row", "column"}:
            return name
    if grid.titles and not _PLATE_TITLE.fullmatch(grid.titles[0]):
        return grid.titles[0]
    return renamed.get("perturbation", "perturbation")


def _without_copies(parts: list[Part]) -> list[Part]:
    """`Sheet2` names no plate. If it scores no well otherwise than an earlier sheet does, it is a copy."""
    sheets: dict[str, set[tuple[str, str, str]]] = defaultdict(set)
    for part in parts:
        if "plate" not in part.sheet and _DEFAULT_SHEET.fullmatch(name := part.sheet.name or ""):
            for column in set(part.columns) - set(part.sheet.others):
                sheets[name] |= {(column, *cell) for cell in _content(part, column) if cell[1]}
    copies = [b for a, b in combinations(sheets, 2) if sheets[b] and sheets[b] <= sheets[a]]
    for name in dict.fromkeys(copies):
        log.info("%s: %s repeats an earlier sheet's layout, and is left out.", parts[0].sheet.path, name)
    return [part for part in parts if part.sheet.name not in copies]


def _assign_plates(parts: list[Part]) -> list[Part]:
    """Parts that fill one column differently are different plates, named by their titles or their sheets."""
    loose = [part for part in parts if "plate" not in part.sheet]
    sharing = defaultdict(list)
    for part in loose:
        for column in part.columns:
            sharing[column].append(part)
    rivals = [each for column, each in sharing.items() if len({_content(p, column) for p in each}) > 1]
    for name in (lambda part: part.sheet.name, lambda part: part.title):
        if rivals and all(len(set(map(name, each)) - {None}) == len(each) for each in rivals):
            plates = dict.fromkeys(name(part) for each in rivals for part in each)
            log.info("%s has a layout for each of the plates %s.", parts[0].sheet.path, ", ".join(plates))
            return [replace(part, plate=name(part)) if name(part) in plates else part for part in parts]
    return parts


def _content(part: Part, column: str) -> frozenset[tuple[str, str]]:
    unit = part.unit if column == "dose" else ""
    cells = (text and text + unit for text in part.sheet.typed(column))
    return frozenset(zip(read_wells(part.sheet), cells, strict=True))
