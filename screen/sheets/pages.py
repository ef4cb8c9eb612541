"""A text file, or each sheet of a workbook, as cells of text with nothing yet made of them."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from screen.errors import InputError

SEPARATORS = ",;\t"
WORKBOOKS = (".xlsx", ".xlsm")
TEXT = pd.StringDtype("pyarrow")
HEADER_WITHIN = 50
"""A header must be among this many first lines. What stands above it is a title."""
MOST_CELLS = 20_000_000
"""In one sheet of a workbook, which is read cell by cell."""


@dataclass(frozen=True)
class Page:
    path: Path
    name: str | None
    """The sheet's name, in a workbook."""
    cells: pd.DataFrame
    """Text less stray spaces, by line (from 1) and column (from 0). Null where a line has ended."""

    def __str__(self) -> str:
        return str(self.path) if self.name is None else f"{self.path}, sheet {self.name}"

    def rows(self, count: int | None = None) -> list[list[str]]:
        return self.cells.iloc[:count].to_numpy(object, na_value="").tolist()


def column_letters(place: int) -> str:
    """Name a column, counted from 0, as a spreadsheet does."""
    return (column_letters(place // 26 - 1) if place >= 26 else "") + chr(65 + place % 26)


def read_pages(path: Path, fit: Callable[[Sequence[str]], Any]) -> list[Page]:
    """Return a file's pages. Text is split at the separator that makes the row with the best `fit`."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    try:
        return _read_workbook(path) if path.suffix.lower() in WORKBOOKS else [_read_text(path, fit)]
    except PermissionError as error:
        raise InputError(f"{path}: the file may not be read. Check its permissions.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV UTF-8, or as XLSX.") from error
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(
            f"{path}: this is not a table ({str(error)[:200]}). Look for a quote that is never closed."
        ) from error


def _read_text(path: Path, fit: Callable[[Sequence[str]], Any]) -> Page:
    text = path.read_text(encoding="utf-8-sig")
    lines = [line[:100_000] for line in islice(io.StringIO(text[:5_000_000]), HEADER_WITHIN)]
    splits = [(next(csv.reader([line], delimiter=s)), s) for line in lines for s in SEPARATORS]
    header, separator = max(splits, key=lambda split: fit(split[0]), default=([], ","))
    cells = _split(text.rstrip("\n") + "\n", separator, max(len(header), 1))
    # An open quote swallows the rest of the file, down to its last line break.
    if any(cell.endswith("\n") for cell in cells.iloc[-1].dropna()) and not text.rstrip().endswith('"'):
        raise InputError(f"{path}, line {len(cells)}: a quote is never closed. Close it, or delete it.")
    trimmed = {n: pd.array(pc.utf8_trim_whitespace(pa.array(cells[n])), TEXT) for n in cells}
    return Page(path, None, pd.DataFrame(trimmed, cells.index))


def _split(text: str, separator: str, width: int) -> pd.DataFrame:
    """Arrow is fast, but takes only rows of one width. It hands the others back to be split singly."""
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = [str(n) for n in range(width)]
    table = pa.csv.read_csv(
        pa.BufferReader(text.encode()),
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    cells = table.to_pandas(types_mapper=lambda _: TEXT).set_axis(range(width), axis=1)
    cells.index = np.setdiff1d(np.arange(1, len(cells) + len(ragged) + 1), list(ragged), assume_unique=True)
    if not ragged:
        return cells
    rows = [next(csv.reader([row + "\n"], delimiter=separator)) for row in ragged.values()]
    return pd.concat([cells, pd.DataFrame(rows, list(ragged), dtype=TEXT)]).astype(TEXT).sort_index()


def _read_workbook(path: Path) -> list[Page]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            return [
                _page(path, book.get_sheet_by_name(each.name, load_merged_cells=True))
                for each in book.sheets_metadata
                if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
            ]
    except CalamineError as error:
        raise InputError(
            f"{path}: the workbook is damaged, locked, or not XLSX ({error}). Save it again from Excel."
        ) from error


def _page(path: Path, sheet: Any) -> Page:
    if np.prod(np.add(sheet.end or (0, 0), 1)) > MOST_CELLS:
        raise InputError(f"{path}, sheet {sheet.name}: over {MOST_CELLS:,} cells. Save it as CSV UTF-8.")
    rows = [list(map(_as_typed, row)) for row in sheet.to_python(skip_empty_area=False)] or [[""]]
    cells = np.array(rows, object)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if top < cells.shape[0] and left < cells.shape[1]:
            cells[top : bottom + 1, left : right + 1] = cells[top, left]
    return Page(path, sheet.name, pd.DataFrame(cells, range(1, len(rows) + 1), dtype=TEXT))


def _as_typed(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).upper() if isinstance(value, bool) else str(value).strip()
