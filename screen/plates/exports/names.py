"""From a file's name and folders to its place, by a vendor's patterns."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from screen.errors import InputError
from screen.plates.exports.vendor import Groups, Shot, Vendor
from screen.plates.sources import UNNAMED_CHANNEL
from screen.plates.units import HOURS
from screen.plates.wells import join_well, spell_well

PIECES = 1000
"""Piece 2 of field 3 is field 2002, so that the pieces of a lone field keep their numbers."""
_DURATION = re.compile(r"(\d+(?:[.,]\d+)?)[ _]?([a-z]*)[ _]?")


class Named(NamedTuple):
    vendor: Vendor
    home: Path
    """The plate's own folder."""
    plate: str
    shot: Shot


class Namer:
    def __init__(self, vendors: Sequence[Vendor]) -> None:
        self._patterns = [(vendor, re.compile(text)) for vendor in vendors for text in vendor.patterns]
        self._skipped = [(re.compile(text), why) for each in vendors for text, why in each.skipped.items()]

    def reason_to_skip(self, name: str) -> str | None:
        stem = name.rpartition(".")[0]
        return next((why for pattern, why in self._skipped if pattern.search(stem)), None)

    def parse(self, folder: str, name: str) -> Named | None:
        stem = name.rpartition(".")[0].removesuffix(".ome")
        for vendor, pattern in self._patterns:
            if found := pattern.fullmatch(stem):
                own = {group: text for group, text in found.groupdict().items() if text}
                home, outer = climb(folder, vendor.folders, own.get("well", ""))
                groups = outer | own
                if vendor.adjust:
                    vendor.adjust(groups)
                return Named(
                    vendor, home, groups.get("plate", ""), to_shot(f"{folder}/{name}", groups, vendor)
                )
        return None


@lru_cache(maxsize=4096)
def climb(folder: str, inner: str, well: str = "") -> tuple[Path, Groups]:
    """Return the plate's folder, above those that match `inner` or the well's name, and their groups."""
    home, groups = Path(folder), Groups()
    pattern = re.compile(f"{inner}|{re.escape(well)}" if well else inner, re.IGNORECASE)
    while home.name and (found := pattern.fullmatch(home.name)):
        groups |= {group: text for group, text in found.groupdict().items() if text}
        home = home.parent
    return home, groups


def to_shot(path: str, groups: Groups, vendor: Vendor) -> Shot:
    try:
        well = groups["well"] if "well" in groups else join_well(groups["row"], groups["column"])
        shot = Shot(
            path,
            well and spell_well(well),
            int(groups.get("field", 0)),
            groups.get("channel", UNNAMED_CHANNEL),
            float(groups.get("z", 0)),
            int(groups.get("tick", vendor.first_tick)),
            _hours(groups["time"]) if "time" in groups else None,
            float(groups["clock"]) if "clock" in groups else None,
            groups.get("step", ""),
        )
        if "piece" in groups:
            shot.field = max(shot.field - 1, 0) * PIECES + int(groups["piece"])
        if "date" in groups:
            shot.clock = _moment(groups["date"])
            shot.tick = int(shot.clock)
    except ValueError as error:
        raise InputError(
            f"{path}: the name cannot be understood ({error}). Rename the file, or give a --pattern "
            "that fits it."
        ) from error
    return shot


@lru_cache(maxsize=4096)
def _hours(text: str) -> float:
    """Return the hours in `24`, `1.5h`, `30min` or `01d04h30m`."""
    parts = _DURATION.findall(text.lower())
    if _DURATION.sub("", text.lower()) or any(unit not in HOURS for _, unit in parts if unit or parts[1:]):
        raise ValueError(f"{text!r} is not a time, such as 24, 24h or 1d02h30m")
    return round(sum(float(number.replace(",", ".")) * HOURS[unit or "h"] for number, unit in parts), 9)


@lru_cache(maxsize=4096)
def _moment(text: str) -> float:
    """Return the seconds of a date written from the year down, to the day, the minute or the second."""
    digits = re.sub(r"\D", "", text)
    if len(digits) not in (8, 12, 14):
        raise ValueError(f"{text!r} is not a date, such as 2024-03-05_1230")
    return datetime.strptime(digits.ljust(14, "0"), "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
