"""The planes of multi-plane files, given their wells, fields, times and channels."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

from screen.errors import InputError
from screen.plates.images import read_shape
from screen.plates.sources import UNNAMED_CHANNEL, Scale, Source, SourcePlate, StackPlane, refuse_clash
from screen.plates.stacks.opening import STACK_SUFFIXES, ExtraNeeded, is_stack, open_stack
from screen.plates.stacks.series import Series, wells_in_names
from screen.plates.units import UNTIMED
from screen.plates.wells import numbered_well, spell_well

log = logging.getLogger(__name__)
PROBED = 3
"""How many of a plate's files are opened to learn whether it is made of stacks."""


def unstack(plate: SourcePlate) -> SourcePlate:
    """Return a plate whose files have their wells with each file's planes, and the scale that they state.

    A file's series become fields of its well. A plate of single planes has only a few files opened.
    """
    probed = plate.present[:: max(1, len(plate.present) // PROBED)]
    if not any(is_stack(Path(source.path)) for source in probed):
        scale = _stated_scale(probed) if probed and not probed[0].scale.pixel_size else None
        return replace(plate, sources=[s._replace(scale=scale) for s in plate.sources]) if scale else plate
    builder, damaged, members = _Builder(), [], []
    for source in plate.present:
        try:
            found = builder.usable(source.path, _series(Path(source.path)))
        except ExtraNeeded:
            raise
        except InputError:
            damaged.append(source)
            continue
        members += [] if found else [source]
        _refuse_many_wells(source, [series for _, series in found])
        for place, (index, series) in enumerate(found):
            builder.add(source._replace(field=source.field * len(found) + place), index, series)
    damaged += _unclaimed(members, builder.sources)
    # Import tries a damaged file again, and fails its well with the cause.
    for source in damaged:
        channels = [source.channel] if source.channel != UNNAMED_CHANNEL else list(builder.channels)
        first = builder.sources[0] if builder.sources else source
        builder.sources += [
            source._replace(channel=name, scale=first.scale, plane=StackPlane(0, 0, 0, 0))
            for name in channels or [UNNAMED_CHANNEL]
        ]
    built = builder.plate(plate.name, plate.kind)
    return replace(built, notes=[*plate.notes, *built.notes])


def _unclaimed(members: Sequence[Source], sources: Sequence[Source]) -> list[Source]:
    """Return those files that only continue another's series, unless that series is in the same well."""
    claimed = {(s.well, os.path.realpath(name)) for s in sources if s.plane for name in s.plane.beside}
    return [member for member in members if (member.well, os.path.realpath(member.path)) not in claimed]


def loose_plates(paths: Sequence[Path]) -> list[SourcePlate]:
    """Return a plate for each file that nothing else places, or for each of its magnifications."""
    sets = defaultdict(list)
    for path in paths:
        name = re.sub(r"(_MMStack.*|\.ome)$", "", path.stem, flags=re.IGNORECASE)
        sets[name, path.parent].append(path)
    return [plate for (name, _), files in sets.items() for plate in _loose_plates(name, files)]


def _loose_plates(name: str, files: list[Path]) -> Iterator[SourcePlate]:
    sorter, sizes = _Builder(), defaultdict(list)
    for path in files:
        for index, series in sorter.usable(str(path), _series(path)):
            sizes[f"{series.scale.pixel_size or 0:.3g}"].append((path, index, series))
    if not sizes:
        log.info("%s only continues the images of another file, and is read with that one.", files[0])
    for size, found in sizes.items():
        builder, fields = _Builder(), Counter[str]()
        builder.notes |= sorter.notes
        wells = _wells([series for *_, series in found])
        for n, (path, index, series) in enumerate(found):
            well = wells[n] if wells else numbered_well(n + 1, 24)
            if not wells:
                label = f"image {index + 1}" + (f" ({series.name})" if series.name else "")
                builder.notes[f"{path.name} names no well, so its {label} is taken as {well}."] = None
            builder.add(Source(str(path), well, 0.0, fields[well], UNNAMED_CHANNEL, 0.0), index, series)
            fields[well] += 1
        yield builder.plate(name if len(sizes) == 1 else f"{name}_{size}um", f"{files[0].suffix} file")


def _series(path: Path) -> list[Series]:
    if path.suffix.lower() not in STACK_SUFFIXES:
        return [Series("", (1, 1, 1, *read_shape(path)))]
    with closing(open_stack(path)) as stack:
        return stack.series


def _stated_scale(sources: Sequence[Source]) -> Scale | None:
    for path in (Path(source.path) for source in sources):
        with suppress(InputError):
            return next((series.scale for series in _series(path) if series.scale.pixel_size), None)
    return None


def _wells(series: Sequence[Series]) -> list[str] | None:
    if series and all(each.well for each in series):
        with suppress(ValueError):
            return [spell_well(each.well or "") for each in series]
    return wells_in_names([each.name for each in series])


def _refuse_many_wells(source: Source, series: Sequence[Series]) -> None:
    if len(wells := sorted(set(_wells(series) or ()))) > 1:
        raise InputError(
            f"{source.path} is given as well {source.well}, but holds both {wells[0]} and {wells[1]}. "
            "Give the file itself as the input."
        )


class _Builder:
    """Gathers the planes of one plate. Its dictionaries serve as ordered sets."""

    def __init__(self) -> None:
        self.sources: list[Source] = []
        self.channels: dict[str, float | None] = {}
        self.notes: dict[str, None] = {}

    def usable(self, path: str, series: Sequence[Series]) -> list[tuple[int, Series]]:
        reasons = [
            f"{each.name or 'the image'} is left out: {each.unusable}" for each in series if each.unusable
        ]
        if series and len(reasons) == len(series):
            raise InputError(f"{path}: {reasons[0]}. Save it as a hyperstack or an OME-TIFF.")
        self.notes |= dict.fromkeys(f"In {Path(path).name}, {reason}." for reason in reasons)
        return [(index, each) for index, each in enumerate(series) if not each.unusable]

    def add(self, file: Source, index: int, series: Series) -> None:
        times, channels, depth = self._hours(series), _channels(file.channel, series), series.shape[2]
        self.channels |= dict(zip(channels, [*series.emission, *[None] * len(channels)], strict=False))
        self.notes |= dict.fromkeys([series.note] if series.note else [])
        single = Path(file.path).suffix.lower() not in STACK_SUFFIXES
        self.sources += [
            file._replace(
                time_h=round(file.time_h + times[t], 9),
                channel=channels[c],
                z=file.z + z,
                scale=series.scale,
                plane=None if single else StackPlane(index, t, c, z, series.beside),
            )
            for t, c, z in product(range(len(times)), range(len(channels)), range(depth))
        ]

    def _hours(self, series: Series) -> list[float]:
        frames, seconds = series.shape[0], series.seconds
        if len(seconds) == frames and all(later > earlier for earlier, later in pairwise(seconds)):
            return [float(moment - seconds[0]) / 3600 for moment in seconds]
        if frames > 1:
            self.notes[UNTIMED] = None
        return [float(t) for t in range(frames)]

    def plate(self, name: str, kind: str) -> SourcePlate:
        refuse_clash(name, self.sources, "Remove one, or give each its own well or field.")
        channels = list(dict.fromkeys([*self.channels, *(source.channel for source in self.sources)]))
        emission = {channel: nm for channel, nm in self.channels.items() if nm}
        return SourcePlate(name, self.sources, channels, kind, emission, notes=list(self.notes))


def _channels(given: str, series: Series) -> list[str]:
    """Return the file's names for its channels, or their numbers. A name that was given comes first."""
    count = series.shape[1]
    names = [name or "" for name in series.channels]
    if len(names) != count or len(set(names) - {""}) != count:
        names = [str(c) for c in range(count)]
    if given == UNNAMED_CHANNEL:
        return names
    return [given] if count == 1 else [f"{given} {name}" for name in names]
