"""Olympus's ScanR. Older versions number the wells along the rows, and do not name them."""

from pathlib import Path
from xml.etree import ElementTree

from screen.errors import InputError
from screen.plates.exports.vendor import Acquisition, Groups, Vendor, find_beside, reading_index
from screen.plates.units import micrometres
from screen.plates.wells import WELL, numbered_well, well_position

_REST = r"--P(?P<field>\d+)--Z(?P<z>\d+)--T(?P<tick>\d+)--(?P<channel>.+)"


def _adjust(groups: Groups) -> None:
    groups.setdefault("well", "")


def _number(path: str) -> int:
    return int(Path(path).name.split("--W")[1].split("--")[0])


def _complete(plate: Acquisition) -> None:
    columns = 0
    if descriptor := find_beside([plate.home], r"experiment_descriptor\.xml"):
        plate.read.append(descriptor)
        with reading_index(descriptor):
            root = ElementTree.parse(descriptor, ElementTree.XMLParser(encoding="iso-8859-1")).getroot()
            values = {
                each.findtext("{*}Name"): each.findtext("{*}Val") for each in reversed(list(root.iter()))
            }
            plate.name = plate.name or (values.get("plate name") or "").strip()
            plate.pixel_size = micrometres(values.get("conversion factor um/pixel"))
            columns = int(values.get("Columns") or 0) or int(values.get("custom column") or 0)
    if unnamed := [shot for shot in plate.shots if not shot.well]:
        columns = columns or _columns_by_named_wells(plate)
        for shot in unnamed:
            if not columns and _number(shot.path) != 1:
                raise InputError(
                    f"{shot.path}: the well has only a number, and no experiment_descriptor.xml gives the "
                    f"plate's size. Put that file in {plate.home}, or give the size as in "
                    f"--pattern '--W(?P<well_of_384>\\d+){_REST.replace('tick', 'timepoint')}\\.tif'."
                )
            shot.well = numbered_well(_number(shot.path), columns or 1)


def _columns_by_named_wells(plate: Acquisition) -> int:
    for shot in plate.shots:
        if shot.well and (place := well_position(shot.well))[0]:
            return (_number(shot.path) - 1 - place[1]) // place[0]
    return 0


VENDOR = Vendor(
    "ScanR",
    [rf"(?:(?P<well>{WELL})|(?P<plate>.*?))--W\d+{_REST}"],
    folders="data",
    first_tick=0,
    adjust=_adjust,
    complete=_complete,
)
