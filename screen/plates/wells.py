"""Well names. One spelling, `A01`, is used everywhere past the door."""

import re
from functools import lru_cache

WELL = r"(?:[A-Z]|A[A-F])(?:0{0,2}[1-9]|0?[1-3]\d|0?4[0-8])"
"""A well of a plate of up to 1,536, for finding one in a longer name."""
_WELL = re.compile(r"([A-Z]{1,2})[ _/-]*0*([1-9]\d{0,2})|R0*([1-9]\d?)[ _-]?C0*([1-9]\d?)")


@lru_cache(maxsize=8192)
def split_well(name: str) -> tuple[str, int]:
    """Return the row and column of `A01`, `a1`, `A - 1` or `r01c01`. Raise ValueError for anything else."""
    parts = _WELL.fullmatch(name.strip().upper())
    if not parts:
        raise ValueError(f"{name[:80]!r} is not a well. Write a row and a column, such as A01.")
    return (parts[1], int(parts[2])) if parts[1] else (row_name(int(parts[3]) - 1), int(parts[4]))


@lru_cache(maxsize=8192)
def spell_well(name: str) -> str:
    row, column = split_well(name)
    return f"{row}{column:02}"


def join_well(row: str, column: str) -> str:
    """Spell the well in a row (letters, or a number from 1) and a column."""
    return spell_well(f"r{row}c{column}" if row.isdecimal() else f"{row} {column}")


@lru_cache(maxsize=8192)
def well_position(name: str) -> tuple[int, int]:
    """Return the row and column, counted from 0. As a sort key, it puts row B before row AA."""
    row, column = split_well(name)
    return sum(26**place * (ord(letter) - 64) for place, letter in enumerate(row[::-1])) - 1, column - 1


def row_name(index: int) -> str:
    """Count A, B ... Z, AA."""
    return (row_name(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def well_at(row: int, column: int) -> str:
    """Spell the well in a row and a column that are counted from 0."""
    return f"{row_name(row)}{column + 1:02}"


def numbered_well(number: int, columns: int) -> str:
    """Spell the well that is counted from 1 along rows of `columns`."""
    if number < 1:
        raise ValueError("wells are counted from 1, not from 0")
    return well_at(*divmod(number - 1, columns))
