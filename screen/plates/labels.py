"""Images of labels, written a plane at a time as OME-TIFF or OME-Zarr."""

import io
from collections.abc import Iterable, Sequence
from math import prod

import numpy as np
import tifffile
from numpy.typing import NDArray

from screen.plates import ngff
from screen.storage import Location, remove_tree, retrying, write_atomically

SUFFIXES = {"tiff": ".tif", "zarr": ".ome.zarr"}
CHUNK_SIDE = 2048


def write_labels(
    planes: Iterable[NDArray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    voxel: Sequence[float] | None,
    path: Location,
) -> None:
    """Write in the format of the path's suffix. `voxel` is in µm."""
    (_write_tiff if path.suffix == SUFFIXES["tiff"] else _write_zarr)(planes, shape, dtype, voxel, path)


def _write_tiff(
    planes: Iterable[NDArray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    voxel: Sequence[float] | None,
    path: Location,
) -> None:
    axes = "ZYX"[-len(shape) :]
    metadata = {"axes": axes} | {
        f"PhysicalSize{axis}": side for axis, side in zip(axes, voxel or (), strict=False)
    }
    # Labels shrink about fiftyfold, so the file fits in memory where the stack does not.
    with tifffile.TiffWriter(buffer := io.BytesIO(), ome=True, bigtiff=prod(shape) > 2**33) as file:
        coding = {"compression": "zlib", "compressionargs": {"level": 1}, "photometric": "minisblack"}
        file.write(iter(planes), shape=shape, dtype=dtype, metadata=metadata, maxworkers=1, **coding)  # type: ignore[arg-type]
    retrying(lambda: write_atomically(path, buffer.getbuffer()))


def _write_zarr(
    planes: Iterable[NDArray],
    shape: tuple[int, ...],
    dtype: np.dtype,
    voxel: Sequence[float] | None,
    path: Location,
) -> None:
    import zarr

    remove_tree(path)
    names, chunks = "zyx"[-len(shape) :], (1, *(min(n, CHUNK_SIDE) for n in shape[-2:]))[-len(shape) :]
    array = zarr.create_array(
        ngff.zarr_store(path / "0"), shape=shape, dtype=dtype, chunks=chunks, dimension_names=list(names)
    )
    for z, plane in zip(np.ndindex(shape[:-2]), planes, strict=True):
        array[z] = plane
    scale = {"type": "scale", "scale": list(voxel or [1.0] * len(shape))}
    multiscale = {
        "name": "nuclei",
        "axes": [
            {"name": name, "type": "space"} | ({"unit": "micrometer"} if voxel else {}) for name in names
        ],
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    # Last, so that no reader takes an interrupted image for a whole one.
    write_atomically(path / ngff.METADATA, ngff.group({"multiscales": [multiscale], "image-label": {}}))
