"""Finding our columns in someone else's header."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from unicodedata import normalize

from screen.errors import InputError

POINT_SYNONYMS = {
    "y": ("axis-0", "Location_Center_Y", "centroid-0", "centroid_y", "YM"),
    "x": ("axis-1", "Location_Center_X", "centroid-1", "centroid_x", "XM"),
    "plate": ("Metadata_Plate",),
    "well": ("Metadata_Well",),
    "field": ("Metadata_Site", "site"),
    "time_h": ("time", "hours", "Metadata_Time"),
}
"""What napari, CellProfiler, scikit-image and Fiji call the columns of a table of points."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Return a name without what does not count in it: case, width, spaces and punctuation."""
    return re.sub(r"[\W_]", "", normalize("NFKC", name).casefold())


class Wanted:
    """The columns to look for. Each goes by the user's name for it, or else by ours, or else by a synonym."""

    def __init__(
        self,
        required: Sequence[str],
        optional: Sequence[str] = (),
        synonyms: Mapping[str, Sequence[str]] | None = None,
        renamed: Mapping[str, str] | None = None,
    ) -> None:
        self.required = required
        self.renamed = {o: theirs for o, theirs in (renamed or {}).items() if o in (*required, *optional)}
        taken = set(map(plain, self.renamed.values()))
        self.spellings = {
            ours: [self.renamed[ours]]
            if ours in self.renamed
            else [name for name in (ours, *(synonyms or {}).get(ours, ())) if plain(name) not in taken]
            for ours in (*required, *optional)
        }

    def places(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return where each column that `header` has stands in it, by its best spelling there."""
        names, found = [plain(name) for name in header], {}
        for ours, spellings in self.spellings.items():
            if best := next((name for name in map(plain, spellings) if name and name in names), None):
                found[ours] = [place for place, name in enumerate(names) if name == best]
        return found

    def fit(self, row: Sequence[str]) -> tuple[int, int, bool]:
        """Say how like the header a row is. More is better."""
        found = self.places(row)
        return sum(ours in found for ours in self.required), len(found), sum(map(bool, row)) > 1

    def check(self, where: object, header: Sequence[str]) -> dict[str, int]:
        """Return each column's one place, refusing a header that lacks a needed one or repeats one."""
        found = self.places(header)
        if lacking := [ours for ours in dict.fromkeys((*self.required, *self.renamed)) if ours not in found]:
            names = " or ".join(f"`{self.renamed.get(ours, ours)}`" for ours in lacking)
            raise InputError(
                f"{where}: there is no column named {names}; the header has "
                f"{', '.join(filter(None, header))[:300] or 'nothing'}. "
                f"Add it, or say which it is with --column {lacking[0]}=NAME."
            )
        for first, *others in found.values():
            if others:
                raise InputError(f"{where}: {len(others) + 1} columns are named `{header[first]}`. Keep one.")
        return {ours: first for ours, (first,) in found.items()}
