"""The user's own pattern, for names that no vendor's convention fits."""

import re
from pathlib import Path

from screen.errors import InputError
from screen.plates.exports.names import Named, climb, to_shot
from screen.plates.exports.vendor import Groups, Vendor
from screen.plates.wells import numbered_well

COLUMNS = {6: 3, 12: 4, 24: 6, 48: 8, 96: 12, 384: 24, 1536: 48}
_GROUPS = {
    **{name: name for name in ("plate", "well", "row", "column", "field", "channel", "z", "time", "date")},
    **{f"well_of_{size}": f"well_of_{size}" for size in COLUMNS},
    "col": "column",
    "site": "field",
    "time_h": "time",
    "t": "time",
    "timepoint": "tick",
}
EXAMPLE = r"--pattern '(?P<well>[A-P]\d+)_t(?P<time_h>\d+)'"
ONLY_WELL = "A01"


class PatternNamer:
    """Searches a file's name or, if the pattern has a `/` in it, its path below the input."""

    def __init__(self, text: str) -> None:
        try:
            self._pattern = re.compile(text)
        except re.error as error:
            raise InputError(
                f"--pattern is not a regular expression ({error}). Write it as in {EXAMPLE}."
            ) from error
        self._ours = {name: _GROUPS.get(name.lower(), "") for name in self._pattern.groupindex}
        ours = list(self._ours.values())
        if not ours or "" in ours or len(set(ours)) < len(ours) or ("row" in ours) != ("column" in ours):
            raise InputError(
                f"--pattern has the groups {', '.join(self._ours) or '(none)'}. Use well (or row and "
                f"column), plate, time_h, field, channel and z, each at most once, as in {EXAMPLE}."
            )
        self.names_wells = any(name.startswith(("well", "row")) for name in ours)
        self._on_paths = "/" in re.sub(r"\[\^[^]]*\]", "", text)
        self.vendor = Vendor("--pattern", (), first_tick=0, spans_folders="plate" in ours)

    def parse(self, root: Path, folder: str, name: str) -> Named | None:
        path = f"{folder}/{name}"
        text = path[len(str(root)) + 1 :] if self._on_paths else name
        matches = [found for found in self._pattern.finditer(text) if found[0] and self._whole(found)]
        if not matches:
            return None
        groups = self._groups(path, matches[0])
        if other := next((found for found in matches[1:] if self._groups(path, found) != groups), None):
            raise InputError(
                f"{path}: --pattern fits both {matches[0][0]!r} and {other[0]!r} in this name. "
                "Add the text that stands before or after the right one."
            )
        if self._on_paths:
            home = root / text[: matches[0].start()].rpartition("/")[0]
        else:
            home = climb(folder, self.vendor.folders, groups.get("well", ""))[0]
        return Named(self.vendor, home, groups.get("plate", ""), to_shot(path, groups, self.vendor))

    def _whole(self, found: re.Match[str]) -> bool:
        """Say whether no group was cut from a longer word: A01 from AA01 or from a barcode, 1 from 12."""
        text = found.string
        for name, ours in self._ours.items():
            start, end = found.span(name)
            if start == end or ours in ("plate", "channel"):
                continue
            before, after = text[max(start - 1, 0) : start], text[end : end + 1]
            joined = before.isdigit() or (before.isupper() and text[start].isalpha())
            if (start == found.start() and joined) or (end == found.end() and after.isdigit()):
                return False
        return True

    def _groups(self, path: str, found: re.Match[str]) -> Groups:
        groups = {self._ours[name]: text for name, text in found.groupdict().items() if text}
        for size, columns in COLUMNS.items():
            if number := groups.get(f"well_of_{size}"):
                if not number.isdecimal() or not 1 <= int(number) <= size:
                    raise InputError(f"{path}: {number} is not a well from 1 to {size}. Correct --pattern.")
                groups["well"] = numbered_well(int(number), columns)
        if not self.names_wells:
            groups["well"] = ONLY_WELL
        elif "well" not in groups and not {"row", "column"} <= groups.keys():
            raise InputError(
                f"{path}: --pattern fits this name, but finds no well in it. Correct the pattern."
            )
        return groups
