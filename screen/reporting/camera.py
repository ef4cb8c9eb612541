"""A picture of a well at its first and last time, with its cells and wound drawn on."""

import io
import logging
from base64 import b64encode
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from screen.errors import InputError
from screen.overlay import FOUND, draw_overlay
from screen.plates.planes import ImageRef, StoredPlane
from screen.plates.plate import Plate
from screen.reporting.monolayers import Monolayers, Place, in_one_frame

log = logging.getLogger(__name__)
MOST_PIXELS = 64_000_000
NO_IMAGES = "This run was made from cell centres, so it has no images. The pictures show the centres alone."


class Camera:
    def __init__(self, monolayers: Monolayers) -> None:
        self.monolayers, self.record = monolayers, monolayers.folder.record()
        self.notes = [] if self.record.images else [NO_IMAGES]
        self._plates: dict[str, Plate | None] = {}

    def shoot(self, place: Place, side: int) -> Iterator[dict[str, str]]:
        """Yield each picture's `caption` and `source`. Its longer side is at most `side` pixels."""
        rows = self.monolayers.of_well("wells", place, ("status", "n_cells", "outline", "outline_field"))
        cells = self.monolayers.of_well("cells", place, ("field", "y", "x", "well_y", "well_x"))
        images, ends = self._images(place), rows.sort_values("time_h").iloc[[0, -1]].drop_duplicates("time_h")
        for row in ends.itertuples():
            only = None if pd.isna(row.outline_field) else int(row.outline_field)
            points = in_one_frame(cells[cells["time_h"] == row.time_h], only)[["y", "x"]].to_numpy(float)
            rings = [np.stack(ring) for ring in (() if row.outline is None else row.outline)]
            mosaic = self._mosaic([image for image in images if image.time_h == row.time_h], only)
            if mosaic is None and not len(points):
                continue
            source = _on_image(*mosaic, points, rings, side) if mosaic else _on_black(points, rings, side)
            facts = [f"{row.time_h:g} h"] * (len(ends) > 1) + [f"{len(points):,} cells"] * pd.notna(
                row.n_cells
            )
            facts += [row.status] * (row.status != "ok") + ["centres only"] * (mosaic is None)
            yield {"caption": ", ".join(facts), "source": source}

    def _images(self, place: Place) -> list[ImageRef]:
        name, well = place
        try:
            if name not in self._plates:
                self._plates[name] = self._open(self.record.images.get(name))
            plate = self._plates[name]
            images = plate.images(self.record.channels[name], [well])[well] if plate else []
        except (InputError, OSError, KeyError):
            self._plates[name] = None
            self._lacks(f"The images at {self.record.images[name]} could not be read")
            return []
        return [image for image in images if not image.problem]

    def _open(self, where: str | None) -> Plate | None:
        return None if where is None else Plate(self.monolayers.folder.plate_root(where))

    def _mosaic(self, images: list[ImageRef], only: int | None) -> tuple[NDArray, NDArray] | None:
        """Return one field, or all of them in their places, and where its corner lies in the cells' frame."""
        placed = only is None and all(image.origin for image in images)
        images = images if placed else [image for image in images if only in (None, image.field)][:1]
        if not images:
            return None
        origins = np.rint([(placed and image.origin) or (0, 0) for image in images]).astype(int)
        corner = origins.min(axis=0)
        shape = (origins + np.array([image.shape for image in images])).max(axis=0) - corner
        if shape.prod() > MOST_PIXELS:
            self._lacks("Some images are too large to show")
            return None
        try:
            planes = [StoredPlane(image).whole() for image in images]
        except (OSError, ValueError, RuntimeError):
            self._lacks("Some images are damaged")
            return None
        canvas = np.full(shape, planes[0].min(), np.float32)
        for plane, (top, left) in zip(planes, origins - corner, strict=True):
            canvas[top : top + plane.shape[0], left : left + plane.shape[1]] = plane
        return canvas, corner

    def _lacks(self, why: str) -> None:
        if (note := f"{why}, so their pictures show the cell centres alone.") not in self.notes:
            self.notes.append(note)
            log.warning("%s", note)


def _on_image(pixels: NDArray, corner: NDArray, points: NDArray, rings: list[NDArray], side: int) -> str:
    zoom = min(side / max(pixels.shape), 2)
    dot = _dot(pixels.size * zoom**2, points)
    picture = draw_overlay(pixels, {FOUND: points - corner}, zoom, [ring - corner for ring in rings], dot)
    # Without full colour resolution, dots of a pixel or two would turn grey.
    return encoded(picture, "jpeg", quality=60, subsampling=0)


def _on_black(points: NDArray, rings: list[NDArray], side: int) -> str:
    everything = np.vstack([points, *rings])
    corner, extent = everything.min(axis=0), np.ptp(everything, axis=0) + 1
    zoom = min(side / extent.max(), 2)
    black = np.zeros(np.ceil(extent * zoom).astype(int), np.uint8)
    points, *rings = ((each - corner) * zoom for each in (points, *rings))
    picture = draw_overlay(black, {FOUND: points}, 1, rings, _dot(black.size, points))
    return encoded(picture.quantize(4, Image.Quantize.FASTOCTREE), "png")


def _dot(area: float, points: NDArray) -> float:
    """Return a radius that leaves most of each cell to be seen."""
    return float(np.clip(np.sqrt(area / max(len(points), 1)) / 7, 1, 2.5))


def encoded(picture: Image.Image, kind: str, **options: int) -> str:
    picture.save(buffer := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"
