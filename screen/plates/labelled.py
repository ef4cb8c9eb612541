"""A plate as one lazy, labelled array."""

from itertools import product

import dask.array as da
import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates.ngff import AXES, zarr_store
from screen.plates.plate import Plate, StoredField
from screen.storage import Location, Where, locate

DIMS = ("well", "field", "time_h", "channel", "z", "y", "x")
BLOCK_SIDE = 4096


def open_plate(path: Where) -> xr.DataArray:
    """Open an OME-Zarr plate, with dimensions well, field, time_h, channel, z, y and x.

    No pixel is read until it is needed. An image that the plate lacks reads as zeros, and is False in
    the coordinate `present`. `attrs` holds the plate's name, and `pixel_size_um` where it is known.
    """
    plate = Plate(locate(path))
    first, wells = plate.first_field(), list(plate.wells)
    stored = {(well, field.index): field for well, found in plate.fields(wells).items() for field in found}
    indices = sorted({index for _, index in stored})
    times = sorted({time for field in stored.values() for time in field.times})
    images = [
        (channel, image)
        for channel in first.channels
        for found in plate.images(channel).values()
        for image in found
        if not image.problem
    ]
    if len(shapes := {image.shape for _, image in images}) > 1:
        raise InputError(
            f"{plate.root}: its images differ in size ({sorted(shapes)}). Open each field with zarr."
        )
    there = {(image.well, image.field, image.time_h, channel) for channel, image in images}
    labels = wells, indices, times, first.channels
    present = np.reshape([place in there for place in product(*labels)], [len(values) for values in labels])
    arrays = {field.path: _open(plate.root, field) for field in stored.values()}
    dtype = np.result_type(*{array.dtype for array in arrays.values()})

    def read(block_info: dict) -> NDArray:
        w, f, t, c, z, rows, columns = block_info[None]["array-location"]
        block = np.zeros(block_info[None]["chunk-shape"], dtype)
        field = stored.get((wells[w[0]], indices[f[0]]))
        if field and present[w[0], f[0], t[0], c[0]] and z[0] < field.sizes["z"]:
            places = field.times.index(times[t[0]]), field.channels.index(first.channels[c[0]]), z[0]
            at = dict(zip(AXES, (*places, slice(*rows), slice(*columns)), strict=True))
            pixels = np.asarray(arrays[field.path][tuple(at[axis] for axis in field.axes)])
            block[:] = pixels if field.axes.index("y") < field.axes.index("x") else pixels.T
        return block

    depth = max(field.sizes["z"] for field in stored.values())
    chunks = da.core.normalize_chunks(
        (1, 1, 1, 1, 1, BLOCK_SIDE, BLOCK_SIDE), (*present.shape, depth, *first.shape)
    )
    data = da.map_blocks(read, chunks=chunks, dtype=dtype, meta=np.empty((0,) * len(DIMS), dtype), name=False)
    coords = {name: np.arange(n) for name, n in zip(DIMS[4:], data.shape[4:], strict=True)}
    coords |= dict(zip(DIMS[:4], map(np.array, labels), strict=True))
    attrs = {"plate": plate.name} | ({"pixel_size_um": first.pixel_size} if first.pixel_size else {})
    return xr.DataArray(data, {**coords, "present": (DIMS[:4], present)}, DIMS, plate.name, attrs)


def _open(root: Location, field: StoredField) -> zarr.Array:
    return zarr.open_array(zarr_store(root / field.path), mode="r")
