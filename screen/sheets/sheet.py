"""A table's columns as text or numbers, with errors that point at the cell."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from screen.errors import InputError
from screen.sheets.pages import TEXT, column_letters

NUMBER = r"[-+−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_GROUPED = {
    r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})+\.[0-9]+": ",",
    r"-?[1-9][0-9]{0,2}(?:\.[0-9]{3})+,[0-9]+": ".",
    "-?[1-9][0-9]{0,2}(?:\xa0[0-9]{3})+(?:[.,][0-9]+)?": "\xa0",
}
"""Numbers whose thousands mark cannot be mistaken, and that mark."""
_EITHER_COMMA = r"-?[1-9][0-9]{0,2},[0-9]{3}"
NO_VALUE = ("", "-", "na", "n/a", "nan", "null", "none", "inf", "-inf", "#n/a", "#div/0!", "#num!", "#value!")
"""What R, pandas and Excel write where there is no number."""


@dataclass(frozen=True)
class Sheet:
    """A table's known columns, under our names. Its index is the line number in the file."""

    path: Path
    frame: pd.DataFrame
    others: tuple[str, ...] = ()
    """The columns that were kept without being asked for by name."""
    name: str | None = None
    """The sheet's name, in a workbook."""
    places: Mapping[str, int | NDArray] = field(default_factory=dict)
    """Where each column stands in the file, from 0: one place, or one for each row."""

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def line(self, row: int) -> int:
        return int(self.frame.index[row])

    def where(self, row: int, column: str | None = None) -> str:
        """Name a row, or one cell as a spreadsheet shows it."""
        parts = [] if self.name is None else [f"sheet {self.name}"]
        parts.append(f"{'line' if self.name is None else 'row'} {self.line(row)}")
        if column and column in self.places:
            place = np.broadcast_to(self.places[column], len(self))[row]
            parts.append(f"cell {column_letters(int(place))}{self.line(row)}")
        return ", ".join(parts)

    def error(self, row: int, message: str, column: str | None = None) -> InputError:
        return InputError(f"{self.path}, {self.where(row, column)}: {message}")

    def refuse(self, column: str, bad: ArrayLike, why: str) -> None:
        """Raise for the first row that is `bad`."""
        if np.any(bad):
            row = int(np.argmax(bad))
            value = self.typed(column).iloc[row]
            raise self.error(row, f"`{column}`{f' {value[:80]!r}' if value else ''} {why}", column)

    def typed(self, column: str) -> pd.Series:
        """Return a column as typed, less stray spaces, with "" where it is blank."""
        return self.frame[column].astype(TEXT).fillna("").str.strip()

    def text(self, column: str, default: str | None = None) -> NDArray:
        """As `typed`, refusing a blank. `default` stands in if the whole column is absent."""
        if default is not None and column not in self:
            return np.full(len(self), default, object)
        values = self.typed(column)
        self.refuse(column, (values == "").to_numpy(bool), "is empty. Fill it in, or delete the row.")
        return values.to_numpy(object)

    def numbers(self, column: str, default: float | None = None) -> NDArray[np.float64]:
        """Return a column of finite numbers."""
        if default is not None and column not in self:
            return np.full(len(self), default, float)
        numbers = self.nullable(column)
        if np.isnan(numbers).any():
            self.text(column)
            self.refuse(column, np.isnan(numbers), "is not a number. Correct it.")
        return numbers

    def nullable(self, column: str) -> NDArray[np.float64]:
        """Return a column of numbers, with NaN for a blank, NA, NaN or an infinity."""
        numbers, words = self._parse(column)
        self.refuse(column, words, "is not a number. Correct it, or leave the cell blank.")
        return numbers

    def measurements(self) -> pd.DataFrame:
        """Return, as `nullable` does, those of the `others` that hold numbers.

        A column of mostly numbers with a word among them is refused, since dropping it would hide a slip.
        """
        columns = {}
        for column in self.others:
            numbers, words = self._parse(column)
            if np.isfinite(numbers).sum() > 9 * words.sum():
                columns[column] = self.nullable(column) if words.any() else numbers
        return pd.DataFrame(columns, self.frame.index)

    def counts(self, column: str, default: int | None = None) -> NDArray[np.int64]:
        numbers = self.numbers(column, default)
        bad = (numbers % 1 != 0) | (numbers < 0) | (numbers >= 2**31)
        self.refuse(column, bad, "is not a whole number from 0. Correct it.")
        return numbers.astype(np.int64)

    def _parse(self, column: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the numbers, and where there is a word instead."""
        values, words = self.frame[column], np.zeros(len(self), bool)
        if pd.api.types.is_numeric_dtype(values):
            numbers = values.to_numpy(float, na_value=np.nan)
        else:
            text = pa.array(values.astype(TEXT))
            blank = pc.is_in(pc.ascii_lower(text), pa.array(NO_VALUE, text.type))
            try:
                numbers = np.asarray(pc.cast(pc.if_else(blank, None, text), pa.float64()))
            except pa.ArrowInvalid:
                numbers = self._parse_slowly(column)
                words = np.isnan(numbers) & ~np.asarray(pc.or_(blank, pc.is_null(text)))
        return np.where(np.isfinite(numbers), numbers, np.nan), words

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any(
            (text.str.fullmatch(r"-?[0-9]+,[0-9]+") & ~text.str.fullmatch(_EITHER_COMMA)).any()
            for text in map(self.typed, self.frame)
        )

    def _parse_slowly(self, column: str) -> NDArray[np.float64]:
        """A decimal comma is understood, unless every comma of the table may as well mark thousands."""
        text = self.typed(column)
        for pattern, mark in _GROUPED.items():
            if (grouped := text.str.fullmatch(pattern)).any():
                text = text.mask(grouped, text.str.replace(mark, "", regex=False))
        text = text.where(text.str.fullmatch(NUMBER), "nan")
        commas = text.str.contains(",", regex=False).to_numpy(bool)
        if commas.any() and text[commas].str.fullmatch(_EITHER_COMMA).all() and not self._has_decimal_commas:
            why = "may have a decimal comma or a thousands mark. Write it with a point, or with neither."
            self.refuse(column, commas, why)
        text = text.str.replace(",", ".", regex=False).str.replace("−", "-", regex=False)
        return np.asarray(pc.cast(pa.array(text), pa.float64()))
