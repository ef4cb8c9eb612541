"""The OME-Zarr 0.5 metadata that we write, and our own additions to it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from screen.errors import InputError
from screen.plates.wells import row_name, split_well, well_position
from screen.storage import Location, write_atomically

FORMAT_VERSION = 1
OURS = "platescreen"
"""The attribute, beside `ome`, that holds what the specification has no place for."""
AXES = "tczyx"


def write_group(
    folder: Location, ome: dict[str, Any] | None = None, ours: dict[str, Any] | None = None
) -> None:
    attributes = ({"ome": {"version": "0.5", **ome}} if ome else {}) | ({OURS: ours} if ours else {})
    content = json.dumps(
        {"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=1
    ).encode()
    path = folder / "zarr.json"
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)


def read_ours(folder: Location) -> dict[str, Any]:
    """Return our attributes of a group, or nothing if it is absent or not ours."""
    try:
        return json.loads((folder / "zarr.json").read_bytes())["attributes"][OURS]
    except (FileNotFoundError, NotADirectoryError, KeyError, ValueError):
        return {}


def well_path(well: str) -> str:
    return "{}/{}".format(*split_well(well))


def plate_metadata(name: str, wells: Sequence[str], field_count: int) -> dict[str, Any]:
    positions = [well_position(well) for well in wells]
    rows, columns = np.max(positions, axis=0) + 1
    listed = [
        {"path": well_path(well), "rowIndex": row, "columnIndex": column}
        for well, (row, column) in zip(wells, positions, strict=True)
    ]
    plate = {
        "version": "0.5",
        "name": name,
        "rows": [{"name": row_name(row)} for row in range(rows)],
        "columns": [{"name": str(column + 1)} for column in range(columns)],
        "wells": listed,
        "field_count": field_count,
    }
    return {"plate": plate}


def well_metadata(fields: Sequence[int]) -> dict[str, Any]:
    return {"well": {"images": [{"path": str(field)} for field in fields]}}


def image_metadata(
    channels: Sequence[str],
    times: Sequence[float],
    brightest: float,
    pixel_size: float | None,
    origin: tuple[float, float] | None,
) -> dict[str, Any]:
    length = {"type": "space"} | ({"unit": "micrometer"} if pixel_size else {})
    # The specification can only describe evenly spaced times. The true ones are in our own attributes.
    even = len(times) > 1 and np.allclose(np.diff(times), times[1] - times[0])
    axes = [
        {"name": "t", "type": "time"} | ({"unit": "hour"} if even else {}),
        {"name": "c", "type": "channel"},
        {"name": "z", "type": "space"},
        {"name": "y", **length},
        {"name": "x", **length},
    ]
    size = pixel_size or 1.0
    transforms = [{"type": "scale", "scale": [times[1] - times[0] if even else 1.0, 1.0, 1.0, size, size]}]
    if origin:
        transforms.append(
            {"type": "translation", "translation": [0.0, 0.0, 0.0, origin[0] * size, origin[1] * size]}
        )
    window = {"min": 0.0, "max": brightest, "start": 0.0, "end": brightest}
    return {
        "multiscales": [{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": transforms}]}],
        "omero": {"channels": [{"label": name, "color": "FFFFFF", "window": window} for name in channels]},
    }


def check_version(root: Location, ours: dict[str, Any]) -> None:
    if ours.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(
            f"{root}: the plate has format {ours['format_version']}, and this platescreen reads up to "
            f"{FORMAT_VERSION}. Upgrade platescreen."
        )


def zarr_store(folder: Location) -> Path | str:
    """Return what zarr takes for a location. A string would be parsed as a URL, so a path stays a path."""
    return folder if isinstance(folder, Path) else str(folder)
