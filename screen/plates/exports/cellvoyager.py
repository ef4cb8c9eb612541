"""Yokogawa's CellVoyager."""

import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from screen.plates.exports.timing import z_step
from screen.plates.exports.vendor import Acquisition, Shot, Vendor, find_beside, reading_index
from screen.plates.units import micrometres
from screen.plates.wells import WELL, join_well


def _attributes(element: Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _read_index(path: Path, vendor: Vendor) -> Acquisition:
    plate = Acquisition(vendor, path.parent, "")
    heights: dict[tuple, dict[float, float]] = defaultdict(dict)
    for _, element in ElementTree.iterparse(path):
        record = _attributes(element)
        # A failed image has a record of type ERR, which holds a message instead of a name.
        if element.tag.endswith("MeasurementRecord") and "Ch" in record and "FieldIndex" in record:
            plate.shots.append(shot := _shot(element.text or "" if record["Type"] == "IMG" else "", record))
            heights[shot.well, shot.field, shot.channel][shot.z] = float(record.get("Z", 0))
        element.clear()
    plate.z_step = z_step(heights.values())
    return plate


def _shot(name: str, record: dict[str, str]) -> Shot:
    return Shot(
        name,
        join_well(record["Row"], record["Column"]),
        int(record["FieldIndex"]),
        f"C{int(record['Ch']):02}",
        float(record.get("ZIndex", 1)),
        int(record["TimePoint"]),
        clock=datetime.fromisoformat(record["Time"]).timestamp() if "Time" in record else None,
        step=f"L{int(record.get('TimelineIndex', 1)):02}A{int(record.get('ActionIndex', 1)):02}",
        # The stage's y runs up the image.
        position=(-float(record["Y"]), float(record["X"])) if "X" in record else None,
    )


def _complete(plate: Acquisition) -> None:
    if detail := find_beside([plate.home], r"MeasurementDetail\.mrf"):
        plate.read.append(detail)
        with reading_index(detail):
            for record in map(_attributes, ElementTree.parse(detail).iter()):
                plate.pixel_size = plate.pixel_size or micrometres(record.get("HorizontalPixelDimension"))
                if "WellPlateFileName" in record:
                    plate.name = plate.name or record["Name"]
    if settings := find_beside([plate.home], r"[^.].*\.mes"):
        plate.read.append(settings)
        with reading_index(settings):
            for record in map(
                _attributes, ElementTree.parse(settings).iterfind(".//{*}ChannelList/{*}Channel")
            ):
                code = f"C{int(record['Ch']):02}"
                plate.names[code] = record.get("Target") or record.get("Fluorophore") or code
                band = re.match(r"BP(\d{3})", record.get("Acquisition", ""))
                if band and "Fluorescence" in record.get("Kind", "Fluorescence"):
                    plate.emission[code] = float(band[1])


VENDOR = Vendor(
    "CellVoyager",
    [
        rf"(?:(?P<plate>.*)_)?(?P<well>{WELL})_T(?P<tick>\d+)F(?P<field>\d+)(?P<step>L\d+A\d+)"
        r"Z(?P<z>\d+)(?P<channel>C\d+)"
    ],
    skipped={r"^(?:DC_.*CAM\d|SC_.*_CH\d\d)": "a CellVoyager correction image"},
    index=r"MeasurementData\.mlf",
    read_index=_read_index,
    complete=_complete,
)
