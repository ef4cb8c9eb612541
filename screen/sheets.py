"""The one reader of users' tables: manifests, points and dots, as people save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from screen.errors import InputError

SEPARATORS = ",;\t"
POINT_SYNONYMS = {
    "y": ("axis-0", "Location_Center_Y", "centroid-0", "centroid_y", "YM"),
    "x": ("axis-1", "Location_Center_X", "centroid-1", "centroid_x", "XM"),
    "plate": ("Metadata_Plate",),
    "well": ("Metadata_Well",),
    "field": ("Metadata_Site", "site"),
    "time_h": ("time", "hours", "Metadata_Time"),
}
"""What napari, CellProfiler, scikit-image and Fiji call the columns of a table of points."""
HEADER_WITHIN = 30
"""The header must be among this many first lines. What stands above it is a title."""


@dataclass(frozen=True)
class Sheet:
    """A table's known columns, under our names. Its index is the line number in the file."""

    path: Path
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def line(self, row: int) -> int:
        return int(self.frame.index[row])

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.line(row)}: {message}")

    def text(self, column: str, default: str | None = None) -> NDArray:
        """Return a column as typed, less stray spaces. `default` stands in if the whole column is absent."""
        if default is not None and column not in self:
            return np.full(len(self), default, object)
        values = self.frame[column].astype("string").fillna("").str.strip()
        self._refuse(column, (values == "").to_numpy(bool), "is empty. Fill it in, or delete the row.")
        return values.to_numpy(object)

    def numbers(self, column: str, default: float | None = None) -> NDArray[np.float64]:
        """Return a column of finite numbers. A decimal comma is understood, unless it may mark thousands."""
        if default is not None and column not in self:
            return np.full(len(self), default, float)
        values = self.frame[column]
        if not pd.api.types.is_numeric_dtype(values):
            values = pd.Series(self.text(column), dtype="string")
            commas = values.str.contains(",", regex=False).to_numpy(bool)
            if values[commas].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all():
                self._refuse(
                    column,
                    commas,
                    "may have a decimal comma or a thousands mark. Write it with a point, or none.",
                )
            values = pd.to_numeric(values.str.replace(",", ".", regex=False), errors="coerce")
        numbers = values.to_numpy(float, na_value=np.nan)
        self._refuse(column, ~np.isfinite(numbers), "is not a number. Correct it.")
        return numbers

    def counts(self, column: str, default: int | None = None) -> NDArray[np.int64]:
        numbers = self.numbers(column, default)
        self._refuse(
            column,
            (numbers % 1 != 0) | (numbers < 0) | (numbers >= 2**31),
            "is not a whole number from 0. Correct it.",
        )
        return numbers.astype(np.int64)

    def _refuse(self, column: str, bad: NDArray[np.bool_], why: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            value = self.frame[column].iloc[row]
            shown = "" if pd.isna(value) or not str(value).strip() else f" {str(value)!r}"
            raise self.error(row, f"`{column}`{shown} {why}")


def read_sheet(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Mapping[str, Sequence[str]] | None = None,
    renamed: Mapping[str, str] | None = None,
) -> Sheet:
    """Read a CSV, TSV or Parquet file. Case, spaces and punctuation in a header do not count.

    A column goes by the user's name for it in `renamed`; otherwise by ours, or else by its `synonyms`.
    """
    renamed = {ours: theirs for ours, theirs in (renamed or {}).items() if ours in (*required, *optional)}
    names = {
        ours: [renamed[ours]] if ours in renamed else [ours, *(synonyms or {}).get(ours, ())]
        for ours in (*required, *optional)
    }
    needed = {ours: names[ours] for ours in (*required, *renamed)}
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    header, body = (
        _read_parquet(path, needed) if path.suffix.lower() == ".parquet" else _read_text(path, needed)
    )
    columns = {}
    for ours, spellings in names.items():
        places = _places(header, spellings)
        if len(places) > 1:
            raise InputError(f"{path}: {len(places)} columns are named `{header[places[0]]}`. Keep one.")
        if places:
            columns[ours] = body.iloc[:, places[0]]
    return Sheet(path, pd.DataFrame(columns))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _places(header: Sequence[str], spellings: Sequence[str]) -> list[int]:
    """Return where in `header` the first of the `spellings` that it has stands."""
    plain = [_plain(name) for name in header]
    found = ([i for i, name in enumerate(plain) if name == _plain(spelling)] for spelling in spellings)
    return next(filter(None, found), [])


def _lacking(header: Sequence[str], needed: Mapping[str, Sequence[str]]) -> list[str]:
    return [spellings[0] for spellings in needed.values() if not _places(header, spellings)]


def _check_header(path: Path, header: Sequence[str], needed: Mapping[str, Sequence[str]]) -> None:
    if lacking := _lacking(header, needed):
        raise InputError(
            f"{path}: there is no column named {' or '.join(f'`{name}`' for name in lacking)}; the header has "
            f"{', '.join(header)[:300] or 'nothing'}. Add it, or say which it is with --column OURS=THEIRS."
        )


def _read_parquet(path: Path, needed: Mapping[str, Sequence[str]]) -> tuple[list[str], pd.DataFrame]:
    try:
        body = pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise InputError(f"{path}: the Parquet file is damaged ({error}). Write it again.") from error
    _check_header(path, header := [str(name) for name in body.columns], needed)
    return header, body.set_axis(range(1, len(body) + 1))


def _read_text(path: Path, needed: Mapping[str, Sequence[str]]) -> tuple[list[str], pd.DataFrame]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(islice(file, HEADER_WITHIN))
        rows = [
            (next(csv.reader([line], delimiter=s)), n, s) for n, line in enumerate(lines) for s in SEPARATORS
        ]
        header, above, separator = min(
            rows, key=lambda r: (len(_lacking(r[0], needed)), len(r[0]) < 2), default=([], 0, ",")
        )
        _check_header(path, header, needed)
        text = path.read_text(encoding="utf-8-sig").split("\n", above)[-1]
        body = pd.read_csv(
            io.StringIO(text), sep=separator, header=None, dtype=str, na_filter=False, skip_blank_lines=False
        )
    except UnicodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise InputError(
            f"{path}: the rows do not fit the header ({cause}). Quote text that holds the separator."
        ) from error
    body = body.set_axis(range(above + 1, above + 1 + len(body))).iloc[1:]
    blank = body[body[0].str.strip() == ""]
    return header, body.drop(blank.index[(blank.apply(lambda c: c.str.strip()) == "").all(axis=1)])
