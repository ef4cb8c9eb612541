"""Harmony, the software of the Operetta and the Opera Phenix."""

import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

from screen.plates.exports.timing import z_step
from screen.plates.exports.vendor import Acquisition, Groups, Shot, Vendor
from screen.plates.units import micrometres
from screen.plates.wells import join_well

_NAME = (
    r"r(?P<row>\d\d)c(?P<column>\d\d)f(?P<field>\d+)p(?P<z>\d+)(?:rc\d+)?-ch(?P<channel>\d+)"
    r"(?:(?:sk|t)(?P<tick>\d+))?(?:fk(?P<fast>\d+))?(?:fl(?P<step>\d+))?"
)
_TICK = re.compile(r"-ch\d+(?:sk|t)(\d+)(?:fk(\d+))?")
FAST_TICKS = 100_000


def _tick(slow: str, fast: str | None) -> int:
    """Fast kinetics repeat within a time point. They are numbered apart, and ordered by the clock."""
    return int(slow) + (int(fast or 1) - 1) * FAST_TICKS


def _adjust(groups: Groups) -> None:
    groups["channel"] = f"ch{int(groups['channel'])}"
    groups["tick"] = str(_tick(groups.get("tick", "1"), groups.get("fast")))


def _read_index(path: Path, vendor: Vendor) -> Acquisition:
    """Read the index record by record: that of a whole plate can be hundreds of megabytes."""
    plate = Acquisition(vendor, path.parent, "")
    planned: list[float] = []
    began = None
    heights: dict[tuple, dict[float, float]] = defaultdict(dict)
    for _, element in ElementTree.iterparse(path):
        if not len(element):
            continue
        start = element.tag.find("}") + 1
        kind, record = element.tag[start:], {child.tag[start:]: child.text or "" for child in element}
        if kind == "Plate":
            if plate.name:
                raise ValueError("it lists several plates")
            began = _seconds(record.get("MeasurementStartTime"))
            plate.name = (record.get("PlateID") or record.get("Name", "")).strip()
        elif kind == "Entry":  # From version 6, a channel is described once, not with each image.
            _describe_channel(plate, f"ch{element.get('ChannelID')}", record)
        elif kind == "Image":
            plate.shots.append(shot := _shot(record))
            planned.append(float(record.get("MeasurementTimeOffset") or 0))
            heights[shot.well, shot.field, shot.channel][shot.z] = float(record.get("PositionZ") or 0) * 1e6
            if shot.channel not in plate.names:
                _describe_channel(plate, shot.channel, record)
        element.clear()
    # The planned times are round, and the same for every well.
    if len(set(planned)) == len({shot.tick for shot in plate.shots}):
        for shot, seconds in zip(plate.shots, planned, strict=True):
            shot.clock = (began or 0) + seconds
    plate.z_step = z_step(heights.values())
    return plate


def _describe_channel(plate: Acquisition, code: str, record: dict[str, str]) -> None:
    if record.get("ChannelName"):
        plate.names[code] = record["ChannelName"].strip()
        plate.emission[code] = float(record.get("MainEmissionWavelength") or 0)
    plate.pixel_size = plate.pixel_size or micrometres(record.get("ImageResolutionX"), "m")


def _seconds(moment: str | None) -> float | None:
    return datetime.fromisoformat(moment).timestamp() if moment else None


def _complete(plate: Acquisition) -> None:
    """Without an index, the barcode still begins the folder's name."""
    if not plate.name and (folder := re.fullmatch(r"(.+)__\d{4}-\d\d-\d\dT.*Measurement.*", plate.home.name)):
        plate.name = folder[1]


def _shot(record: dict[str, str]) -> Shot:
    # Versions count TimepointID from 0 or from 1, and all count the names from 1.
    numbers = _TICK.search(name := record.get("URL", ""))
    numbers = numbers or re.search(r"K(\d+)()F", record.get("id", ""))
    x, y = record.get("PositionX"), record.get("PositionY")
    return Shot(
        name,
        join_well(record["Row"], record["Col"]),
        int(record["FieldID"]),
        f"ch{int(record['ChannelID'])}",
        float(record["PlaneID"]),
        _tick(numbers[1], numbers[2]) if numbers else int(record["TimepointID"]),
        clock=_seconds(record.get("AbsTime")),
        step=record.get("FlimID", "1"),
        position=(-float(y) * 1e6, float(x) * 1e6) if x and y else None,  # The stage's y runs up the image.
    )


VENDOR = Vendor(
    "Harmony",
    [_NAME],
    folders=r"images?|r\d\dc\d\d|tp-\d+",
    barcoded=True,
    adjust=_adjust,
    index=r"index(\.idx)?\.xml",
    read_index=_read_index,
    complete=_complete,
)
