"""Gen5, the software of the Cytation and the Lionheart."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from screen.plates.exports.headers import read_header
from screen.plates.exports.vendor import Acquisition, Groups, Vendor
from screen.plates.units import micrometres
from screen.plates.wells import WELL


def _adjust(groups: Groups) -> None:
    if "region" in groups:
        groups["field"], groups["piece"] = groups["region"], groups["field"]


def _tags(file: Any) -> dict[str, str]:
    """Gen5's XML is not always well formed, so its few plain values are picked out of the text."""
    return dict(reversed(re.findall(r"<(\w+)>([^<]+)</", file.pages.first.description)))


def _pixel_size(file: Any) -> float | None:
    tags = _tags(file)
    return micrometres(float(tags["ImageWidthMicrons"]) / float(tags["PixelWidth"]))


def _clock(file: Any) -> float:
    tags = _tags(file)
    taken = datetime.strptime(f"{tags['Date']} {tags['Time']}", "%m/%d/%y %H:%M:%S")
    return taken.replace(tzinfo=UTC).timestamp()


def _complete(plate: Acquisition) -> None:
    ticks = defaultdict(list)
    for shot in sorted(plate.shots, key=lambda shot: shot.path):
        ticks[shot.tick].append(shot)
    plate.pixel_size = read_header(ticks[min(ticks)], _pixel_size)
    for shots in ticks.values():
        shots[0].clock = read_header(shots, _clock)


VENDOR = Vendor(
    "Cytation",
    [
        rf"(?P<well>{WELL})(?:ROI(?P<region>\d+))?_(?P<step>-?\d+)_{middle}_(?P<channel>.+)_T?(?P<tick>\d{{3,}})"
        for middle in (r"\d+_(?P<field>\d+)(?:Z(?P<z>\d+))?", r"SP(?P<field>\d+)(?:Z(?P<z>\d+))?_C\d+")
    ],
    adjust=_adjust,
    complete=_complete,
)
