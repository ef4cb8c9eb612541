"""The IN Cell Analyzer."""

from pathlib import Path
from xml.etree import ElementTree

from screen.plates.exports.names import Namer
from screen.plates.exports.vendor import Acquisition, Groups, Vendor, find_beside, reading_index
from screen.plates.units import micrometres


def _adjust(groups: Groups) -> None:
    if "ms" in groups:
        groups["clock"] = str(int(groups["ms"]) / 1000)


def _complete(plate: Acquisition) -> None:
    """Take the pixel size from the `.xdce` file, and add the images that it lists and the folder lacks."""
    index = None if plate.name else find_beside([plate.home], r"[^.].*\.xdce")
    if not index:
        return
    plate.read.append(index)
    there, namer = {Path(shot.path).stem for shot in plate.shots}, Namer([plate.vendor])
    with reading_index(index):
        for _, element in ElementTree.iterparse(index):
            if element.tag == "ObjectiveCalibration":
                plate.pixel_size = micrometres(element.get("pixel_width"))
            elif element.tag == "Image":
                name = element.get("filename", "")
                if Path(name).stem not in there and (named := namer.parse(str(plate.home), name)):
                    named.shot.missing = True
                    plate.shots.append(named.shot)
                element.clear()


VENDOR = Vendor(
    "IN Cell",
    [
        r"(?:(?P<plate>.*)_)?(?P<row>[A-Z]|A[A-F]) - (?P<column>\d{1,3})(?:\((?:fld (?P<field>\d+))? ?"
        r"(?:wv (?P<channel>.+?))?(?:(?: -)? ?z (?P<z>\d+))?"
        r"(?:(?: -)? ?time (?P<tick>\d+)(?: - (?P<ms>\d+) ?ms)?)?\))?"
    ],
    adjust=_adjust,
    complete=_complete,
)
