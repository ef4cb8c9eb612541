"""From a file to a `Sheet`: find the header, and keep the rows under it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from screen.errors import InputError
from screen.sheets.headers import Wanted
from screen.sheets.pages import HEADER_WITHIN, Page, read_pages
from screen.sheets.sheet import Sheet


def read_sheet(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Mapping[str, Sequence[str]] | None = None,
    renamed: Mapping[str, str] | None = None,
    *,
    others: bool = False,
) -> Sheet:
    """Read a CSV, TSV, XLSX or Parquet file. Case, spaces and punctuation in a header do not count.

    A column goes by the user's name for it in `renamed`; otherwise by ours, or else by its `synonyms`.
    With `others`, every other named column is kept too, under the table's own name for it.
    """
    wanted = Wanted(required, optional, synonyms, renamed)
    if path.suffix.lower() == ".parquet" and path.exists():
        return _read_parquet(path, wanted, others)
    pages = read_pages(path, wanted.fit)
    fits = [max(map(wanted.fit, page.rows(HEADER_WITHIN)))[0] for page in pages]
    best = [page for page, fit in zip(pages, fits, strict=True) if fit == max(fits)]
    sheet = table_on(best[0], wanted, others)
    if best[1:]:
        raise InputError(
            f"{path}: the sheets {best[0].name} and {best[1].name} both hold such a table. Put it all in one."
        )
    return sheet


def table_on(page: Page, wanted: Wanted, others: bool) -> Sheet:
    """Return the table under the row of `page` that is most like the header."""
    rows = page.rows(HEADER_WITHIN)
    above = max(range(len(rows)), key=lambda n: wanted.fit(rows[n]))
    places = _places(page, rows[above], wanted, others)
    body = page.cells.iloc[above + 1 :]
    filled = np.array([(body[n] != "").to_numpy(bool, na_value=False) for n in body])
    beyond = filled[page.cells.iloc[above].isna().to_numpy()].any(axis=0)
    if beyond.any():
        raise InputError(
            f"{page}, line {body.index[beyond.argmax()]}: the row has more cells than the header. "
            "Put quotes around text that holds the separator, and around decimal commas."
        )
    kept = filled.any(axis=0)
    frame = body[list(places.values())].set_axis(list(places), axis=1)
    return Sheet(page.path, frame if kept.all() else frame[kept], _others(places, wanted), page.name, places)


def _places(where: object, header: Sequence[str], wanted: Wanted, others: bool) -> dict[str, int]:
    places = wanted.check(where, header)
    ours = set(places.values())
    for place, name in enumerate(header if others else ()):
        if name and place not in ours:
            # A name that is taken, or that would pass for one of ours, is told apart by its place.
            clash = name in places or name in wanted.spellings
            places[f"{name}_{place + 1}" if clash else name] = place
    return places


def _others(places: Mapping[str, int], wanted: Wanted) -> tuple[str, ...]:
    return tuple(name for name in places if name not in wanted.spellings)


def _read_parquet(path: Path, wanted: Wanted, others: bool) -> Sheet:
    try:
        body = pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise InputError(f"{path}: the Parquet file is damaged ({error}). Write it again.") from error
    body = body.reset_index(drop=not any(body.index.names))
    places = _places(path, [str(name) for name in body.columns], wanted, others)
    frame = body.iloc[:, list(places.values())].set_axis(list(places), axis=1)
    return Sheet(path, frame.set_axis(range(1, len(body) + 1)), _others(places, wanted))
