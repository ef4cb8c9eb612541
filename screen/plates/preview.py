"""What an import would do, in words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from screen.errors import InputError
from screen.plates.channels import nuclear_channel
from screen.plates.importing import estimate_size
from screen.plates.samples import clues_of, readable
from screen.plates.sources import SourcePlate
from screen.plates.wells import row_name, well_position


def preview(plates: Sequence[SourcePlate], ignored: Mapping[str, str], pixel_size: float | None) -> str:
    reasons = defaultdict(list)
    for path, why in ignored.items():
        reasons[why].append(path)
    blocks = ["\n".join(_plate(plate, pixel_size)) for plate in plates]
    blocks += ["\n  ".join([f"Ignored ({len(paths):,}): {why}", *paths]) for why, paths in reasons.items()]
    return "\n\n".join(blocks)


def _plate(plate: SourcePlate, pixel_size: float | None) -> Iterator[str]:
    missing, scale = [source.path for source in plate.sources if source.missing], plate.sources[0].scale
    size = pixel_size or scale.pixel_size
    placed = (
        ", with positions" if any(source.origin and any(source.origin) for source in plate.sources) else ""
    )
    facts = {
        "wells": _some(list(plate.fields)),
        "fields": _some([str(field) for field in sorted({s.field for s in plate.sources})]) + placed,
        "times (h)": _some([f"{time:g}" for time in sorted({s.time_h for s in plate.sources})]),
        "channels": _some(plate.channels),
        "cells in": _choice(plate),
        "z planes": f"{plate.depth}" + (f", {scale.z_step:g} µm apart" if scale.z_step else ""),
        "pixel size": f"{size:g} µm" if size else "unknown",
        "images": f"{len(plate.present):,} present, {len(missing):,} missing",
        "size on disk": _size(plate),
    }
    yield f"Plate {plate.name} ({plate.kind})"
    yield from (f"  {name:<13}{value}" for name, value in facts.items())
    yield from (f"  Note: {note}" for note in plate.notes)
    yield from _layout(plate)
    yield from (f"  missing: {path}" for path in missing)


def _some(values: Sequence[str]) -> str:
    return f"{len(values)}: " + ", ".join(values if len(values) <= 12 else [*values[:8], "...", *values[-2:]])


def _choice(plate: SourcePlate) -> str:
    choice = nuclear_channel(plate.channels, clues_of(plate))
    return ", ".join(choice) if choice else "unclear; `run` will need --channel"


def _size(plate: SourcePlate) -> str:
    if not plate.present:
        return "nothing"
    try:
        image = next(readable(plate.present))
    except InputError as error:
        return f"unknown. {error}"
    size = estimate_size(plate, image)
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
    return f"about {amount}, for images of {image.shape[0]} x {image.shape[1]}, {image.dtype}"


def _layout(plate: SourcePlate) -> Iterator[str]:
    marks = {}
    for well, fields in plate.fields.items():
        lacking = {source.missing for sources in fields.values() for source in sources}
        marks[well_position(well)] = "+" if len(lacking) > 1 else "?" if True in lacking else "#"
    rows, columns = (range(max(axis) + 1) for axis in zip(*marks, strict=True))
    yield "  Layout (# whole, + some images missing, ? all missing):"
    yield "    " + "".join(f"{column + 1:>3}" for column in columns)
    for row in rows:
        yield f"  {row_name(row):>2}" + "".join(f"{marks.get((row, column), '.'):>3}" for column in columns)
