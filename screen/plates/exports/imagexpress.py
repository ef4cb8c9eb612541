"""MetaXpress, the software of the ImageXpress: its own folders, and its exports with an HTD file."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Any

from screen.plates.channels import PROJECTION
from screen.plates.exports.headers import read_header
from screen.plates.exports.timing import z_step
from screen.plates.exports.vendor import (
    Acquisition,
    Groups,
    Shot,
    Unrecognised,
    Vendor,
    find_beside,
    reading_index,
)
from screen.plates.units import micrometres
from screen.plates.wells import WELL, split_well, well_at

_GUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_NAME = (
    rf"(?:(?P<plate>.*?)(?:_t(?P<tick>\d+))?_)?(?P<well>{WELL})(?:_s(?P<field>\d+?))?(?:_z(?P<z>\d+))?"
    rf"(?:_(?P<channel>w\d))?(?:_z(?P<z_last>\d+))?(?:_t(?P<tick_last>\d+))?(?:{_GUID})?"
)


def _adjust(groups: Groups) -> None:
    groups.setdefault("channel", "w1")
    groups.setdefault("field", "1")
    groups.setdefault("z", groups.get("z_last", "0"))
    groups.setdefault("tick", groups.get("tick_last", "1"))


def _complete(plate: Acquisition) -> None:
    folders = [plate.home, Path(plate.shots[0].path).parent]
    index = find_beside(folders, re.escape(plate.name) + r"\.htd")
    if not index:
        _check_bare_names(plate)
    _read_headers(plate)
    if index:
        plate.read.append(index)
        with reading_index(index):
            _read_htd(plate, index)
    _set_projections_apart(plate)


def _check_bare_names(plate: Acquisition) -> None:
    """`x_C01.tif` may as well be a channel, and `x_T01.tif` a time. Such names need more to be believed."""
    if any(
        re.search(rf"(_[sw]\d+|{_GUID})[^/]*$|TimePoint_|ZStep_", shot.path) for shot in plate.shots[:100]
    ):
        return
    rows = {split_well(shot.well)[0] for shot in plate.shots}
    other_well = any(re.fullmatch(WELL, word) for word in re.split(r"[_ -]", plate.name))
    if other_well or not (min(rows) <= "B" or len(rows) > 3):
        raise Unrecognised


def _read_headers(plate: Acquisition) -> None:
    """Open a few images, for what all share. Sites lie alike in every well, so the fullest speaks for all."""
    shots = sorted(plate.shots, key=lambda shot: (shot.well, shot.tick, shot.field, shot.channel, shot.z))
    for code, header in _headers(shots, lambda shot: shot.channel).items():
        plate.names[code] = str(header.get("_IllumSetting_") or code)
        plate.emission[code] = float(header.get("wavelength") or 0)
        if header.get("spatial-calibration-state"):
            size, unit = header.get("spatial-calibration-x"), header.get("spatial-calibration-units")
            plate.pixel_size = plate.pixel_size or micrometres(size, unit)
    wells = defaultdict(list)
    for shot in shots:
        wells[shot.well].append(shot)
    fullest = max(wells.values(), key=len)
    sites = _headers(fullest, lambda shot: shot.field)
    # An export repeats the last image of a channel that is skipped at a time point, so the latest counts.
    clocks: dict[int, float] = {}
    for (tick, _), header in _headers([*fullest, *shots], lambda shot: (shot.tick, shot.channel)).items():
        if isinstance(taken := header.get("acquisition-time-local"), datetime):
            clocks[tick] = max(clocks.get(tick, 0), taken.replace(tzinfo=UTC).timestamp())
    for shot in shots:
        shot.clock, site = clocks.get(shot.tick), sites.get(shot.field, {})
        if "stage-position-x" in site:
            shot.position = site["stage-position-y"], site["stage-position-x"]
    first = [
        shot for shot in fullest if shot.z and (shot.field, shot.tick) == (fullest[0].field, fullest[0].tick)
    ]
    heights: dict[str, dict[float, float]] = defaultdict(dict)
    for (code, z), header in _headers(first, lambda shot: (shot.channel, shot.z)).items():
        heights[code][z] = header.get("z-position", 0.0)
    plate.z_step = z_step(heights.values())


def _headers(shots: Iterable[Shot], key: Callable[[Shot], Hashable]) -> dict[Any, dict[str, Any]]:
    """Return the header of the first image of each kind that has one, trying a few."""
    kinds = defaultdict(list)
    for shot in shots:
        kinds[key(shot)].append(shot)
    found = {kind: read_header(each, _plane_info) for kind, each in kinds.items()}
    return {kind: header for kind, header in found.items() if header}


def _plane_info(file: Any) -> dict[str, Any] | None:
    return (file.metaseries_metadata or {}).get("PlaneInfo")


def _read_htd(plate: Acquisition, path: Path) -> None:
    """Take the channels' names, and add the images that were planned and are not there."""
    with path.open(encoding="latin-1", newline="") as file:
        plan = {row[0]: row[1:] for row in csv.reader(file, skipinitialspace=True) if row}

    def selected(name: str) -> list[tuple[int, int]]:
        lines = [
            (int(key[len(name) :]), row) for key, row in plan.items() if re.fullmatch(name + r"\d+", key)
        ]
        return [(line, n) for line, row in lines for n, word in enumerate(row, 1) if word.strip() == "TRUE"]

    waves = range(1, int(plan.get("NWavelengths", ["1"])[0]) + 1)
    plate.names |= {f"w{n}": plan[f"WaveName{n}"][0] for n in waves if any(plan.get(f"WaveName{n}", ()))}
    codes = [f"w{n}" for n in waves if plan.get(f"WaveCollect{n}") != ["0"]]
    wells = [well_at(row - 1, column - 1) for row, column in selected("WellsSelection")]
    sites, count = {shot.field for shot in plate.shots}, max(1, len(selected("SiteSelection")))
    if plan.get("Sites") == ["TRUE"] and max(sites) <= count:
        sites = set(range(1, count + 1))
    ticks = range(1, int(plan.get("TimePoints", ["1"])[0]) + 1)
    depths = {float(z) for z in range(1, int(plan.get("ZSteps", ["0"])[0]) + 1)} or {0.0}
    own = {code: {shot.z for shot in plate.shots if shot.channel == code} or depths for code in codes}
    there = {(shot.well, shot.field, shot.tick, shot.channel, shot.z) for shot in plate.shots}
    plate.shots += [
        Shot(f"{path}: {well} s{site} {code}", well, site, code, z, tick, missing=True)
        for well, site, tick, code in product(wells, sorted(sites), ticks, codes)
        for z in sorted(own[code])
        if (well, site, tick, code, z) not in there
    ]


def _set_projections_apart(plate: Acquisition) -> None:
    """The image in ZStep_0, or beside the ZStep folders, is a projection: no plane of the stack."""
    if any("ZStep_" in shot.path for shot in plate.shots):
        stacked = {shot.channel for shot in plate.shots if shot.z}
        for shot in plate.shots:
            if not shot.z and shot.channel in stacked:
                plate.names[shot.channel + PROJECTION] = (
                    plate.names.get(shot.channel, shot.channel) + PROJECTION
                )
                shot.channel += PROJECTION


VENDOR = Vendor(
    "ImageXpress",
    [_NAME],
    folders=r"TimePoint_(?P<tick>\d+)|ZStep_(?P<z>\d+)",
    adjust=_adjust,
    complete=_complete,
)
