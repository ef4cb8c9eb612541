"""The OME-Zarr 0.5 metadata that we write, and our own additions to it."""

import json
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from screen.errors import InputError
from screen.plates.sources import Scale
from screen.plates.wells import row_name, split_well, well_position
from screen.storage import Location

FORMAT_VERSION = 1
OURS = "platescreen"
"""The attribute, beside `ome`, that holds what the specification has no place for."""
METADATA = "zarr.json"
COLOURS = ("00FFFF", "FF00FF", "FFFF00", "00FF00", "FF0000", "0000FF")


def group(ome: dict[str, Any] | None = None, ours: dict[str, Any] | None = None) -> bytes:
    attributes = ({"ome": {"version": "0.5", **ome}} if ome else {}) | ({OURS: ours} if ours else {})
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


def read_ours(folder: Location) -> dict[str, Any]:
    """Return our attributes of a group, or nothing if it is absent or not ours."""
    try:
        return json.loads((folder / METADATA).read_bytes())["attributes"][OURS]
    except (FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError):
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


def label_metadata(axes: str, voxel: Sequence[float] | None) -> dict[str, Any]:
    scale = {"type": "scale", "scale": list(voxel or [1.0] * len(axes))}
    multiscale = {
        "name": "nuclei",
        "axes": [_space_axis(name, bool(voxel)) for name in axes],
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    return {"multiscales": [multiscale], "image-label": {}}


def _space_axis(name: str, calibrated: bool) -> dict[str, str]:
    return {"name": name, "type": "space"} | ({"unit": "micrometer"} if calibrated else {})


def multiscales(
    times: Sequence[float], scale: Scale, origin: tuple[float, float] | None, levels: int
) -> list[dict[str, Any]]:
    # The specification can only describe evenly spaced times. The true ones are in our own attributes.
    steps = np.diff(times)
    even = len(times) == 1 or np.allclose(steps, steps[0], rtol=0.01)
    interval = float(steps.mean()) if even and len(steps) else 1.0
    size, (top, left) = scale.pixel_size or 1.0, origin or (0, 0)
    axes = [
        {"name": "t", "type": "time"} | ({"unit": "hour"} if even else {}),
        {"name": "c", "type": "channel"},
        _space_axis("z", bool(scale.z_step)),
        *(_space_axis(name, bool(scale.pixel_size)) for name in "yx"),
    ]
    datasets = []
    for level in range(levels):
        centre = (2**level - 1) / 2
        shift = [times[0] if even else 0.0, 0.0, 0.0, (top + centre) * size, (left + centre) * size]
        transforms = [
            {
                "type": "scale",
                "scale": [interval, 1.0, scale.z_step or 1.0, size * 2**level, size * 2**level],
            },
            {"type": "translation", "translation": shift},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": transforms})
    return [{"name": "image", "type": "mean", "axes": axes, "datasets": datasets}]


def omero(windows: dict[str, tuple[float, float]], dtype: str) -> dict[str, Any]:
    """Name the channels, and tell viewers which range of each to show."""
    limits = np.iinfo(dtype) if np.dtype(dtype).kind in "ui" else None
    channels = []
    for (name, (start, end)), colour in zip(
        windows.items(), cycle(COLOURS if len(windows) > 1 else ["FFFFFF"])
    ):
        least, most = (float(limits.min), float(limits.max)) if limits else (start, end)
        window = {"min": least, "max": most, "start": start, "end": end}
        channels.append({"label": name, "color": colour, "active": True, "window": window})
    return {"channels": channels}


def check_version(root: Location, ours: dict[str, Any]) -> None:
    if ours.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(
            f"{root}: the plate has format {ours['format_version']}, and this platescreen reads up to "
            f"{FORMAT_VERSION}. Upgrade platescreen."
        )


def zarr_store(folder: Location) -> Path | str:
    """Return what zarr takes for a location. A string would be parsed as a URL, so a path stays a path."""
    return folder if isinstance(folder, Path) else str(folder)
