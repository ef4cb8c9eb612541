"""Which channel to find cells in."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.errors import InputError

log = logging.getLogger(__name__)
PROJECTION = " (projection)"
"""Ends the name of a channel that holds the microscope's own projection of another."""
NUCLEAR_EMISSION = (420, 480)
"""In nm: DAPI and the Hoechst dyes."""
LIKE_NUCLEI, UNLIKE_NUCLEI = 0.2, 0.1
"""Bounds on `nuclear_look`. Crowded nuclei give 0.2 to 0.5, and stains of the cytoplasm under 0.05."""
_NUCLEAR = re.compile(
    r"dapi|hoechst|nucle(?!ol)|nuclight|(?<![a-z])(?:dna|nuc)(?![a-z])|draq|h2b|to-?pro", re.I
)
_VIOLET = re.compile(r"(?<![a-z\d])(?:(?:ex|af|alexa)?(?:3[4-9]\d|40\d)(?:nm|ex)?|uv)(?![a-z\d])", re.I)
_TRANSMITTED = re.compile(r"bright ?-?field|phase|transm|(?<![a-z])(?:tl|bf|dic|dpc|trans)(?![a-z])", re.I)
_ANONYMOUS = re.compile(r"(?:c|ch|channel|w|d|wave)?[ _:-]?\d{1,2}", re.I)


class Clues(NamedTuple):
    emission: Mapping[str, float] = {}
    habit: str | None = None
    sample: Callable[[str], Sequence[NDArray]] = lambda _: ()
    """Returns a few images of a channel."""


def choose_channel(owner: str, channels: Sequence[str], asked: str | None, clues: Clues = Clues()) -> str:  # noqa: B008
    """Return the channel that was asked for, or else the nuclear one, saying why."""
    listed = ", ".join(channels)
    if asked is not None:
        found = [asked] if asked in channels else [c for c in channels if c.casefold() == asked.casefold()]
        if len(found) != 1:
            raise InputError(f"{owner} has no channel {asked!r}. Give --channel one of: {listed}.")
        return found[0]
    if len(channels) == 1:
        return channels[0]
    if not (choice := nuclear_channel(channels, clues)):
        raise InputError(
            f"{owner}: it is unclear which channel shows the cells. Give --channel one of: {listed}."
        )
    log.info("%s: cells are found in the channel %s, %s. --channel chooses another.", owner, *choice)
    return choice[0]


def nuclear_channel(channels: Sequence[str], clues: Clues) -> tuple[str, str] | None:
    """Return the nuclear channel and the reason to think so, or None if it is unclear."""
    own = [c for c in channels if not (c.endswith(PROJECTION) and c.removesuffix(PROJECTION) in channels)]
    if len(own) == 1:
        return own[0], "the only one"
    stains = [channel for channel in own if not _TRANSMITTED.search(channel)]
    named = [channel for channel in stains if _NUCLEAR.search(channel)]
    blue = [channel for channel in named or stains if _is_blue(channel, clues.emission.get(channel))]
    if len(named) == 1:
        return named[0], "by its name"
    if len(blue) == 1:
        return blue[0], "by its wavelength"
    return None if named or blue else _by_images(stains, clues)


def _is_blue(channel: str, emission: float | None) -> bool:
    return (
        NUCLEAR_EMISSION[0] <= emission <= NUCLEAR_EMISSION[1] if emission else bool(_VIOLET.search(channel))
    )


def _by_images(stains: Sequence[str], clues: Clues) -> tuple[str, str] | None:
    """Names such as GFP and RFP say that none is the usual nuclear stain, so looks alone do not decide."""
    habit = clues.habit if clues.habit in stains else None
    if not stains or not (habit or len(stains) == 1 or all(map(_ANONYMOUS.fullmatch, stains))):
        return None
    looks = {c: float(np.mean([nuclear_look(image) for image in clues.sample(c)] or [0])) for c in stains}
    best = max(looks, key=looks.__getitem__)
    clear = looks[best] >= LIKE_NUCLEI
    if habit:
        beaten = clear and looks[habit] < UNLIKE_NUCLEI
        return None if beaten else (habit, "by the vendor's habit, which the images do not contradict")
    if clear and all(look < UNLIKE_NUCLEI for channel, look in looks.items() if channel != best):
        return best, "the only one whose images look like nuclei"
    return None


def nuclear_look(image: NDArray) -> float:
    """Return the share of an image's bright area that lies in separate, filled ovals: near 1 for nuclei."""
    from scipy import ndimage
    from skimage.filters import threshold_otsu
    from skimage.measure import regionprops

    smooth = ndimage.gaussian_filter(image.astype(np.float32), 1)
    smooth = np.minimum(smooth, np.percentile(smooth[::2, ::2], 99.5))
    level = threshold_otsu(smooth)
    labels, count = ndimage.label(smooth > level)
    noise = np.median(np.abs(image - smooth))
    if count < 3 or smooth[labels > 0].mean() - smooth[labels == 0].mean() < 4 * noise:
        return 0.0
    blobs = [blob for blob in regionprops(labels) if blob.area >= 12]
    ovals = [
        blob.area
        for blob in blobs
        if blob.axis_major_length < 2.2 * blob.axis_minor_length
        and blob.area > 0.96 * np.pi / 4 * blob.axis_major_length * blob.axis_minor_length
    ]
    return float(sum(ovals) / np.count_nonzero(labels))
