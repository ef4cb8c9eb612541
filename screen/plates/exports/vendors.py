"""Every convention that is recognised unaided. A name is tried against them in this order."""

import re

from screen.plates.exports import cellvoyager, cytation, harmony, imagexpress, incell, scanr
from screen.plates.exports.vendor import Groups, Vendor
from screen.plates.wells import WELL

_COLOUR = r"phase|green|red|orange|nir|gfp|rfp|bf|brightfield"
_COLOUR_IN_PREFIX = re.compile(rf"(?:^|[_ -])({_COLOUR})$|^({_COLOUR})[_ -]", re.IGNORECASE)


def _split_incucyte_prefix(groups: Groups) -> None:
    """Each channel is exported apart, under a prefix that the user types, or into a folder of its own."""
    if colour := _COLOUR_IN_PREFIX.search(groups.get("plate", "")):
        groups["channel"] = colour[1] or colour[2]
        groups["plate"] = groups["plate"][: colour.start()] + groups["plate"][colour.end() :]


INCUCYTE = Vendor(
    "Incucyte",
    [
        rf"(?:(?P<plate>.*)_)?(?P<well>{WELL})(?:_(?P<field>\d+))?_"
        r"(?:(?P<time>\d+d\d\dh\d\dm)|(?P<date>\d{4}y\d\dm\d\dd_\d\dh\d\dm))(?:_(?P<piece>\d+))?"
    ],
    folders=rf"images?|(?P<channel>{_COLOUR})",
    skipped={r"(?i:(?:^|_)mask)_.*\d\dh\d\dm": "an Incucyte mask, not an image"},
    spans_folders=True,
    adjust=_split_incucyte_prefix,
)
CELLOMICS = Vendor(
    "Cellomics",
    [rf"(?:(?P<plate>.+?)(?:_?i3t(?P<tick>\d+)_?|_))?(?P<well>{WELL})f(?P<field>\d+)(?P<channel>d\d)"],
    skipped={r"[A-Z]\d\df\d+o\d$": "a Cellomics overlay, not an image"},
    habit="d0",
    spans_folders=True,
)
WILLIAMS = Vendor(
    "Williams screen",
    [rf"(?P<plate>.+)_[tT](?P<time>\d+)_Well_(?P<well>{WELL})"],
    spans_folders=True,
)
NIKON = Vendor(
    "Nikon JOBS",
    [rf"Well(?P<well>{WELL})_(?:Point{WELL}_(?P<field>\d+)_)?(?:Channel.*_)?Seq\d+"],
)
VENDORS = (
    harmony.VENDOR,
    cellvoyager.VENDOR,
    scanr.VENDOR,
    incell.VENDOR,
    INCUCYTE,
    CELLOMICS,
    WILLIAMS,
    NIKON,
    cytation.VENDOR,
    imagexpress.VENDOR,
)
