"""Lengths and times, as microscopes' files spell their units."""

from screen.errors import InputError

MICROMETRES = {
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    # The micro sign, the Greek letter, and the escape that ImageJ writes for the first.
    **dict.fromkeys(("µm", "μm", "\\u00B5m", "um", "micron", "microns", "micrometer"), 1.0),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    "centimeter": 1e4,
    **dict.fromkeys(("m", "meter"), 1e6),
}
"""`cm` and `inch` are left out: in a TIFF they describe a printer, not a specimen."""
HOURS = {
    **dict.fromkeys(("ms", "msec", "millisecond"), 1 / 3.6e6),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1 / 3600),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 1 / 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 1.0),
    **dict.fromkeys(("d", "day", "days"), 24.0),
}
UNTIMED = (
    "The time points are numbered, and their hours are unknown. `time_h` counts them, and speeds and "
    "durations are null. A manifest can give the hours."
)


def micrometres(value: str | float | None, unit: str | None = "µm") -> float | None:
    """Return a size in µm, or None if it is absent, not positive or in no known unit."""
    size = float(value or 0) * MICROMETRES.get(unit or "", 0)
    return float(f"{size:.12g}") if 0 < size < float("inf") else None


def voxel_size_of(
    name: object,
    axes: int,
    own: tuple[float | None, float | None],
    voxel_size: tuple[float, ...] | None,
    pixel_size: float | None,
) -> tuple[float, ...] | None:
    """Return a voxel's sides in µm: as given, or else from the file's `own` pixel size and z step.

    A flat image may have none. A stack must, since its voxels are seldom cubes.
    """
    side, step = pixel_size or own[0], own[1]
    if voxel_size:
        return voxel_size[-axes:]
    if axes == 2:
        return (side, side) if side else None
    if not side or not step:
        lacking = " or ".join(what for what, size in (("pixel size", side), ("z step", step)) if not size)
        raise InputError(f"{name}: the stack does not give its {lacking}. Give --voxel-size Z Y X, in µm.")
    return step, side, side
