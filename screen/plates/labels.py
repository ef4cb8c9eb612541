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
    axes = "zyx"[-len(shape) :]
    if path.suffix == SUFFIXES["tiff"]:
        sides = {f"PhysicalSize{axis}": side for axis, side in zip(axes.upper(), voxel or (), strict=False)}
        metadata = {"axes": axes.upper()} | sides
        coding = {"compression": "zlib", "compressionargs": {"level": 1}, "photometric": "minisblack"}
        # Labels shrink about fiftyfold, so the file fits in memory where the stack does not.
        with tifffile.TiffWriter(buffer := io.BytesIO(), ome=True, bigtiff=prod(shape) > 2**33) as file:
            file.write(iter(planes), shape=shape, dtype=dtype, metadata=metadata, maxworkers=1, **coding)  # type: ignore[arg-type]
        retrying(lambda: write_atomically(path, buffer.getbuffer()))
    else:
        import zarr

        remove_tree(path)
        chunks = (1, *(min(n, CHUNK_SIDE) for n in shape[-2:]))[-len(shape) :]
        array = zarr.create_array(
            ngff.zarr_store(path / "0"), shape=shape, dtype=dtype, chunks=chunks, dimension_names=list(axes)
        )
        for z, plane in zip(np.ndindex(shape[:-2]), planes, strict=True):
            array[z] = plane
        # Last, so that no reader takes an interrupted image for a whole one.
        write_atomically(path / ngff.METADATA, ngff.group(ngff.label_metadata(axes, voxel)))
