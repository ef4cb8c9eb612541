"""A plate as one lazy, labelled array."""

from itertools import product

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from screen.plates.planes import StoredPlane
from screen.plates.plate import Plate
from screen.storage import Where, locate

DIMS = ("well", "field", "time_h", "channel", "z", "y", "x")
BLOCK_SIDE = 4096


def open_plate(path: Where) -> xr.DataArray:
    """Open an OME-Zarr plate, with dimensions well, field, time_h, channel, z, y and x.

    No pixel is read until it is needed. An image that the plate lacks reads as zeros, and is False in
    the coordinate `present`. An image that is smaller than the largest is padded with zeros. `attrs`
    holds the plate's name, and `pixel_size_um` and `z_step_um` where they are known.
    """
    plate = Plate(locate(path))
    first, fields = plate.first_field(), [placed.field for placed in plate.fields()]
    channels = list(dict.fromkeys(channel for field in (first, *fields) for channel in field.channels))
    images = {
        (image.well, image.field, image.time_h, channel): image
        for channel in channels
        for found in plate.images(channel).values()
        for image in found
    }
    labels: list[list] = [
        list(plate.wells),
        *(sorted({place[n] for place in images}) for n in (1, 2)),
        channels,
    ]
    images = {place: image for place, image in images.items() if not image.problem}
    present = np.reshape([place in images for place in product(*labels)], [len(each) for each in labels])
    dtype = np.result_type(*{field.dtype for field in fields})

    def read(block_info: dict) -> NDArray:
        *place, (z, _), rows, columns = block_info[None]["array-location"]
        block = np.zeros(block_info[None]["chunk-shape"], dtype)
        image = images.get(tuple(each[at] for each, (at, _) in zip(labels, place, strict=True)))
        if image and z in image.depths:
            pixels = StoredPlane(image).project((z,), (slice(*rows), slice(*columns)))
            block[..., : pixels.shape[0], : pixels.shape[1]] = pixels
        return block

    extent = [max(field.sizes[axis] for field in fields) for axis in "zyx"]
    chunks = da.core.normalize_chunks((1, 1, 1, 1, 1, BLOCK_SIDE, BLOCK_SIDE), (*present.shape, *extent))
    data = da.map_blocks(read, chunks=chunks, dtype=dtype, meta=np.empty((0,) * len(DIMS), dtype))
    coords = dict(zip(DIMS, [*map(np.array, labels), *map(np.arange, extent)], strict=True))
    attrs = {"plate": plate.name, "pixel_size_um": first.pixel_size, "z_step_um": first.z_step}
    known = {name: value for name, value in attrs.items() if value}
    return xr.DataArray(data, {**coords, "present": (DIMS[:4], present)}, DIMS, plate.name, known)
