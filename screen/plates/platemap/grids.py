"""Plate-shaped blocks of cells: numbers along the top, letters down the side."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from screen.errors import InputError
from screen.plates.wells import join_well, row_name, well_position
from screen.sheets.pages import Page, column_letters

WIDTHS = (3, 4, 6, 8, 12, 24, 48)
"""Of whole plates. Text beside a grid of another width is more likely a column that has lost its number."""
_NUMBER = re.compile(r"0?[1-9]\d?")
_LETTERS = re.compile(r"[A-Z]|[AB][A-Z]", re.IGNORECASE)


class Grid(NamedTuple):
    corner: str
    titles: list[str]
    """The text above the block, back to the block before it, the nearest first."""
    cells: list[tuple[int, int, str, str]]
    """Each well's line and place in the file, its name and its text."""


def corners(row: Sequence[str]) -> list[int]:
    """Return the places in `row` that are followed by a plate's column numbers."""
    numbers = [int(cell) if _NUMBER.fullmatch(cell.strip()) else 0 for cell in row]
    return [
        place
        for place in range(len(row) - 2)
        if not numbers[place] and 0 < numbers[place + 1] < numbers[place + 2] <= numbers[place + 1] + 2
    ]


def find_grids(page: Page) -> Iterator[Grid]:
    """Yield every block of a page, wherever it stands. A block with a gap in its labels is refused."""
    lines = [(line, row) for line, row in zip(page.cells.index, page.rows(), strict=True) if any(row)]
    taken: set[tuple[int, int]] = set()
    for n, (_, row) in enumerate(lines[:-1]):
        starts = [left for left in corners(row) if (n, left) not in taken]
        starts = [left for left in starts if _LETTERS.fullmatch(lines[n + 1][1][left])]
        for left, limit in zip(starts, [*starts[1:], len(row)], strict=False):
            right = left + 1 + len(list(takewhile(_NUMBER.fullmatch, row[left + 1 : limit])))
            _check_numbers(page, lines[n], left, right, limit)
            body = _body(page, lines[n + 1 :], left, right)
            if right < limit and right - left - 1 not in WIDTHS and all(values[right] for _, values in body):
                raise _gap(page, lines[n][0], right, row[right], f"column number {int(row[right - 1]) + 1}")
            above = range(n - 1, max((m for m, at in taken if at == left), default=-1), -1)
            titles = [next(filter(None, lines[m][1][left:right]), "") for m in above]
            taken |= {(m, at) for m in range(n, n + len(body) + 1) for at in range(left, right)}
            cells = [
                (line, at, join_well(values[left], row[at]), values[at])
                for line, values in body
                for at in range(left + 1, right)
            ]
            yield Grid(row[left], list(filter(None, titles)), cells)


def _check_numbers(page: Page, header: tuple[int, list[str]], left: int, right: int, limit: int) -> None:
    line, row = header
    for at in range(left + 2, min(right + 1, limit)):
        due = int(row[at - 1]) + 1
        resumes = at + 1 < limit and row[at + 1].lstrip("0") == str(due + 1)
        if int(row[at]) != due if at < right else resumes:
            raise _gap(page, line, at, row[at], f"column number {due}")


def _body(
    page: Page, lines: list[tuple[int, list[str]]], left: int, right: int
) -> list[tuple[int, list[str]]]:
    """Return the block's rows: those whose letters count on from the first."""
    first = well_position(f"{lines[0][1][left]}1")[0]
    body: list[tuple[int, list[str]]] = []
    for n, (line, row) in enumerate(lines):
        due, label = row_name(first + len(body)), row[left].upper()
        if label == due:
            body.append((line, row))
        elif any(row[left:right]):
            after = lines[n + 1][1][left].upper() if n + 1 < len(lines) else ""
            filled = sum(map(bool, row[left + 1 : right]))
            unlabelled = not label and line == body[-1][0] + 1 and 2 * filled > right - left
            stray = after == row_name(first + len(body) + 1) or (filled and _LETTERS.fullmatch(label))
            if (unlabelled or stray) and not (left in corners(row) and after in ("A", row_name(first))):
                raise _gap(page, line, left, row[left], f"row letter {due}")
            break
    return body


def _gap(page: Page, line: int, place: int, found: str, due: str) -> InputError:
    return InputError(
        f"{page}, line {line}, cell {column_letters(place)}{line}: the grid's {due} is missing"
        f"{f', and {found!r} stands there' if found else ''}. Label every row and column, in order."
    )
