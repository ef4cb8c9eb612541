"""From acquisitions, in their vendors' terms, to named plates in ours."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from screen.plates.exports.timing import hours_of_ticks
from screen.plates.exports.vendor import Acquisition, Shot
from screen.plates.sources import Scale, Source, SourcePlate, expected, in_natural_order, refuse_clash
from screen.plates.stacks import unstack


def assemble(acquisitions: Sequence[Acquisition]) -> list[SourcePlate]:
    joined = _join_repeats(_join_across_folders(acquisitions))
    return [_to_plate(each, name) for each, name in zip(joined, _distinct_names(joined), strict=True)]


def _join_across_folders(acquisitions: Sequence[Acquisition]) -> list[Acquisition]:
    """Make one plate of folders that share its name, such as one a day, unless they claim the same places."""
    groups = defaultdict(list)
    for each in acquisitions:
        spans = each.vendor.spans_folders and each.name
        groups[each.vendor.name, each.name, None if spans else each.home].append(each)
    joined = []
    for group in groups.values():
        places = [{(s.well, s.field, s.channel, s.z, s.tick, s.hours) for s in each.shots} for each in group]
        # With --pattern the user has named the plate, so a clash is a fault and not a second plate.
        if len(set().union(*places)) == sum(map(len, places)) or not group[0].vendor.patterns:
            joined.append(replace(group[0], shots=[shot for each in group for shot in each.shots]))
        else:
            joined += group
    return joined


def _join_repeats(acquisitions: Sequence[Acquisition]) -> list[Acquisition]:
    """Make one time course of a barcode that was imaged again, as at 0 h and a day later."""
    groups = defaultdict(list)
    for n, each in enumerate(acquisitions):
        timed = each.vendor.barcoded and each.name and all(shot.clock is not None for shot in each.shots)
        alike = each.name, each.pixel_size, tuple(sorted(each.names.items()))
        groups[alike if timed else n].append(each)
    return [each for group in groups.values() for each in (_in_turn(group) if group[1:] else group)]


def _in_turn(group: list[Acquisition]) -> list[Acquisition]:
    """Join acquisitions that share wells and followed one another. Return any others as they are."""
    clocks = [[shot.clock or 0.0 for shot in each.shots] for each in group]
    spans = sorted((min(each), max(each), n) for n, each in enumerate(clocks))
    shared = set.intersection(*({shot.well for shot in each.shots} for each in group))
    if not shared or any(earlier[1] >= later[0] for earlier, later in pairwise(spans)):
        return group
    shots: list[Shot] = []
    for *_, n in spans:
        before = max(map(_tick, shots), default=0)
        shots += [replace(shot, tick=before + shot.tick) for shot in group[n].shots]
    note = f"{len(group)} measurements of this barcode are taken as one time course."
    return [replace(group[spans[0][2]], shots=shots, notes=[note])]


def _distinct_names(acquisitions: Sequence[Acquisition]) -> list[str]:
    """Name each plate as its files do, or else after its folder. Namesakes take their folders' names too."""
    stated = [each.name or each.home.name or "plate" for each in acquisitions]
    names = list(stated)
    for depth in range(1, max((len(each.home.parts) for each in acquisitions), default=0)):
        counts = Counter(names)
        for n, each in enumerate(acquisitions):
            if counts[names[n]] > 1:
                folders = "_".join(each.home.parts[1:][-depth:])
                names[n] = folders if stated[n] in folders else f"{stated[n]}_{folders}"
    counts = Counter(names)
    for n, each in enumerate(acquisitions):
        if counts[names[n]] > 1:
            names[n] = f"{stated[n]}_{each.vendor.name}"
        elif names[n] != stated[n]:
            each.notes.append(f"Several folders hold a plate named {stated[n]}. They are kept apart.")
    return names


def _to_plate(plate: Acquisition, name: str) -> SourcePlate:
    _set_steps_apart(plate)
    channels, hours, origins = _channel_names(plate), hours_of_ticks(plate), _origins(plate)
    scale = Scale(plate.pixel_size, plate.z_step)
    sources = [
        Source(
            shot.path,
            shot.well,
            hours[shot.tick] if shot.hours is None else shot.hours,
            shot.field,
            channels[shot.channel],
            shot.z,
            origins.get((shot.well, shot.field)),
            scale,
            missing=shot.missing,
        )
        for shot in plate.shots
    ]
    taken = {source.place for source in sources if not source.missing}
    # An index may record a failed try as well as the one that worked.
    lost = {source.place: source for source in sources if source.missing and source.place not in taken}
    sources = [source for source in sources if not source.missing] + list(lost.values())
    refuse_clash(name, sources, "Move one away, or tell them apart with --pattern.")
    built = SourcePlate(
        name,
        sources + _lost_planes(sources, one_depth=bool(plate.vendor.patterns)),
        list(channels.values()),
        plate.vendor.name,
        {channels[code]: nm for code, nm in plate.emission.items() if nm and code in channels},
        channels.get(plate.vendor.habit or ""),
        plate.notes,
    )
    return unstack(built)


def _set_steps_apart(plate: Acquisition) -> None:
    """Two steps that use one channel in one well may differ in anything, so they become two channels."""
    steps = Counter(key[:2] for key in {(s.channel, s.well, s.step) for s in plate.shots if s.step})
    repeated = {code for (code, _), count in steps.items() if count > 1}
    for shot in plate.shots if repeated else ():
        if shot.channel in repeated:
            code = f"{shot.channel} (step {shot.step})"
            plate.names[code] = f"{plate.names.get(shot.channel, shot.channel)} (step {shot.step})"
            plate.emission[code] = plate.emission.get(shot.channel, 0)
            shot.channel = code


def _channel_names(plate: Acquisition) -> dict[str, str]:
    codes = in_natural_order(shot.channel for shot in plate.shots)
    names = [plate.names.get(code) or code for code in codes]
    return {
        c: name if names.count(name) == 1 else f"{name} ({c})" for c, name in zip(codes, names, strict=True)
    }


def _origins(plate: Acquisition) -> dict[tuple[str, int], tuple[float, float]]:
    """Return each field's corner in pixels from that of its well's fields together."""
    wells: dict[str, dict[int, tuple[float, float]]] = defaultdict(dict)
    for shot in sorted(plate.shots, key=_tick, reverse=True) if plate.pixel_size else ():
        if shot.position:
            wells[shot.well][shot.field] = shot.position
    origins, size = {}, plate.pixel_size or 1.0
    for well, fields in wells.items():
        top, left = map(min, zip(*fields.values(), strict=True))
        for field, (y, x) in fields.items():
            origins[well, field] = round((y - top) / size, 2), round((x - left) / size, 2)
    return origins


def _tick(shot: Shot) -> int:
    return shot.tick


def _lost_planes(sources: Sequence[Source], one_depth: bool) -> list[Source]:
    """Return the z planes that a stack lacks and its channel's other stacks have.

    A plate reader takes every stack to `one_depth`. Elsewhere, only a gap within a stack is a loss.
    """
    if len({source.z for source in sources}) == 1:
        return []
    channels: dict[str, dict[tuple, set[float]]] = defaultdict(lambda: defaultdict(set))
    examples = {}
    for source in sources:
        channels[source.channel][source.place[:4]].add(source.z)
        examples[source.place[:4]] = source
    return [
        examples[image]._replace(path=f"a plane beside {Path(examples[image].path)}", z=z, missing=True)
        for stacks in channels.values()
        for image, depths in expected(stacks).items()
        for z in depths
        if z not in stacks[image] and (one_depth or min(stacks[image]) < z < max(stacks[image]))
    ]
