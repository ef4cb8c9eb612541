"""One field of an OME-Zarr plate, from the metadata of any writer."""

from dataclasses import dataclass
from typing import Any

from screen.plates.chunks import AXES, Chunking
from screen.plates.shards import Sharding
from screen.plates.units import HOURS, micrometres


@dataclass(frozen=True)
class StoredField:
    """One field's array, at full resolution. Fields that are alike share one description."""

    level: str
    """The array's path within the field."""
    axes: str
    sizes: dict[str, int]
    chunks: dict[str, int]
    """The extent of one chunk along each axis."""
    dtype: str
    times: list[float]
    untimed: bool
    """The times have no unit, and are taken as hours."""
    channels: list[str]
    emission: dict[str, float]
    pixel_size: float | None
    z_step: float | None
    """In µm, as is `pixel_size`."""
    origin: tuple[float, float]
    ours: dict[str, Any]
    chunking: Chunking | None
    sharding: Sharding | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.sizes["y"], self.sizes["x"]


def finest_level(ome: dict[str, Any]) -> str:
    return ome["multiscales"][0]["datasets"][0]["path"]


def describe_field(ome: dict[str, Any], ours: dict[str, Any], array: dict[str, Any]) -> StoredField:
    multiscale = ome["multiscales"][0]
    axes = "".join(
        {"time": "t", "channel": "c"}.get(a.get("type")) or a["name"].lower() for a in multiscale["axes"]
    )
    if not {"y", "x"} <= set(axes) <= set(AXES) or len(set(axes)) != len(multiscale["axes"]):
        raise ValueError(f"the axes are {axes}")
    units = {name: axis.get("unit") for name, axis in zip(axes, multiscale["axes"], strict=True)}
    scale, shift = _placement(multiscale, axes)
    grid = array["chunks"] if "chunks" in array else array["chunk_grid"]["configuration"]["chunk_shape"]
    if sharding := Sharding.of(array):
        grid = sharding.chunk
    sizes, chunks = (dict.fromkeys(AXES, 1) | dict(zip(axes, v, strict=True)) for v in (array["shape"], grid))
    hours = HOURS[units.get("t") or "hour"]
    times = ours.get("times_h") or [
        round((shift["t"] + t * scale["t"]) * hours, 9) for t in range(sizes["t"])
    ]
    if len(set(times)) != sizes["t"]:
        raise ValueError("the time points are not all different")
    described = ome.get("omero", {}).get("channels", [])
    channels = _channel_names(described, sizes["c"])
    return StoredField(
        finest_level(ome),
        axes,
        sizes,
        chunks,
        array.get("data_type") or array["dtype"],
        times,
        len(times) > 1 and not (ours or units["t"]),
        channels,
        {
            name: nm
            for name, each in zip(channels, described, strict=False)
            if (nm := each.get("emissionWave"))
        },
        micrometres(scale["x"], units["x"]),
        micrometres(scale["z"], units.get("z")),
        (round(shift["y"] / scale["y"], 6), round(shift["x"] / scale["x"], 6)),
        ours,
        Chunking.of(array) if ours and axes == AXES else None,
        sharding,
    )


def _placement(multiscale: dict[str, Any], axes: str) -> tuple[dict[str, float], dict[str, float]]:
    """Return the finest level's scale and shift, with the transformations that all levels share."""
    scale, shift = dict.fromkeys(AXES, 1.0), dict.fromkeys(AXES, 0.0)
    shared = multiscale.get("coordinateTransformations") or []
    for step in multiscale["datasets"][0]["coordinateTransformations"] + shared:
        for name, value in zip(axes, step[step["type"]], strict=True) if step["type"] != "identity" else ():
            if step["type"] == "scale":
                scale[name], shift[name] = scale[name] * value, shift[name] * value
            else:
                shift[name] += value
    return scale, shift


def _channel_names(described: list[dict[str, Any]], count: int) -> list[str]:
    labels = [str(each.get("label") or n) for n, each in enumerate(described)]
    if len(labels) != count:
        return [str(c) for c in range(count)]
    return [label if labels.count(label) == 1 else f"{label} ({c})" for c, label in enumerate(labels)]
