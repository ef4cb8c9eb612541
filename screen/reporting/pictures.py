"""Pictures of wells, with their cells and wound drawn on, for as many hits as the report has room for."""

import io
import logging
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from screen.engine.folder import Record
from screen.errors import InputError
from screen.overlay import FOUND, draw_overlay
from screen.plates.planes import ImageRef, StoredPlane
from screen.plates.plate import Plate
from screen.reporting.monolayers import Monolayers, Place, in_one_frame
from screen.storage import locate

log = logging.getLogger(__name__)
WELLS_A_HIT, FEW_WELLS = 4, 40
LARGE_SIDE, SMALL_SIDE = 1100, 760
MOST_BYTES, MOST_PIXELS = 28_000_000, 64_000_000
NO_IMAGES = "This run was made from cell centres, so it has no images. The pictures show the centres alone."


@dataclass
class Gallery:
    pictures: dict[int, list[dict[str, str]]] = field(default_factory=dict)
    """By row of `scores`: a `caption` and a `source` for the first time and the last."""
    controls: dict[str, int] = field(default_factory=dict)
    """By plate: the row of the well that the others are shown beside."""
    notes: list[str] = field(default_factory=list)


def typical_controls(scores: pd.DataFrame) -> dict[str, int]:
    """Return each plate's most ordinary negative control or, without any, its most ordinary sample."""
    usable = scores[scores["set_aside"].isna()]
    negative = usable["role"] == "negative"
    usable = usable[
        negative | (~negative.groupby(usable["plate"]).transform("any") & (usable["role"] == "sample"))
    ]
    offsets = usable["normalised"] - usable.groupby("plate")["normalised"].transform("median")
    return {str(plate): int(row) for plate, row in offsets.abs().groupby(usable["plate"]).idxmin().items()}


def make_gallery(
    monolayers: Monolayers, record: Record, scores: pd.DataFrame, hits: pd.DataFrame, most: int
) -> Gallery:
    """`scores` has each well's row of `hits` as `entry`. A small experiment is pictured whole."""
    measured = scores[
        [place in monolayers.parts for place in zip(scores["plate"], scores["well"], strict=True)]
    ]
    gallery, camera = Gallery(controls=typical_controls(measured)), _Camera(monolayers, record)
    if len(measured) > FEW_WELLS:
        measured = measured[measured["entry"].isin(hits.index[hits["verdict"].notna()])]
    # Wells are taken from each plate in turn, so that a control is shown on several.
    turns = measured.assign(turn=measured.groupby(["entry", "plate"]).cumcount())
    chosen = turns.sort_values(["entry", "turn"], kind="stable").groupby("entry").head(WELLS_A_HIT)
    paired = [[gallery.controls.get(plate, row), row] for row, plate in chosen["plate"].items()]
    queue, size = list(dict.fromkeys(row for pair in paired for row in pair)), 0
    for row in queue:
        if len(gallery.pictures) >= most or size > MOST_BYTES:
            gallery.notes.append(
                f"Only the strongest hits have pictures: {len(gallery.pictures)} wells in all."
            )
            break
        place = scores.at[row, "plate"], scores.at[row, "well"]
        gallery.pictures[row] = list(
            camera.shoot(place, LARGE_SIDE if len(queue) <= FEW_WELLS else SMALL_SIDE)
        )
        size += sum(len(picture["source"]) for picture in gallery.pictures[row])
    gallery.notes += camera.notes
    return gallery


class _Camera:
    def __init__(self, monolayers: Monolayers, record: Record) -> None:
        self.monolayers, self.record = monolayers, record
        self.notes = [] if record.images else [NO_IMAGES]
        self._plates: dict[str, Plate | None] = {}

    def shoot(self, place: Place, side: int) -> Iterator[dict[str, str]]:
        rows = self.monolayers.of_well("wells", place, ("status", "n_cells", "outline", "outline_field"))
        cells = self.monolayers.of_well("cells", place, ("field", "y", "x", "well_y", "well_x"))
        images, ends = self._images(place), rows.sort_values("time_h").iloc[[0, -1]].drop_duplicates("time_h")
        for row in ends.itertuples():
            only = None if pd.isna(row.outline_field) else int(row.outline_field)
            own = in_one_frame(cells[cells["time_h"] == row.time_h], only)
            pixels, corner = self._pixels([image for image in images if image.time_h == row.time_h], own)
            if pixels is None and own.empty:
                continue
            rings = [np.stack(ring) - corner for ring in (() if row.outline is None else row.outline)]
            picture = _draw(pixels, own[["y", "x"]].to_numpy() - corner, rings, side)
            facts = [f"{row.time_h:g} h"] * (len(ends) > 1) + [f"{len(own):,} cells"]
            facts += [row.status] * (row.status != "ok") + ["centres only"] * (pixels is None)
            yield {"caption": ", ".join(facts), "source": _encoded(picture, pixels is None)}

    def _images(self, place: Place) -> list[ImageRef]:
        name, well = place
        if not (where := self.record.images.get(name)) or self._plates.get(name, True) is None:
            return []
        try:
            if name not in self._plates:
                inside = "://" not in where and not where.startswith("/")
                self._plates[name] = Plate(self.monolayers.folder.root / where if inside else locate(where))
            plate = self._plates[name]
            images = plate.images(self.record.channels[name], [well])[well] if plate else []
        except (InputError, OSError, KeyError) as error:
            self._plates[name] = None
            self._lacks(f"The images of plate {name} could not be read ({error})")
            return []
        return [image for image in images if not image.problem]

    def _pixels(self, images: list[ImageRef], cells: pd.DataFrame) -> tuple[NDArray | None, NDArray]:
        """Return the fields that hold `cells` as one image, and where its corner lies in their frame."""
        offsets = cells.groupby("field")[["top", "left"]].median().round().astype(int)
        placed = [
            (image, offsets.loc[image.field].to_numpy()) for image in images if image.field in offsets.index
        ]
        placed = placed or [(image, np.zeros(2, int)) for image in images[:1]]
        if placed:
            corner = np.min([at for _, at in placed], axis=0)
            shape = np.max([at + image.shape for image, at in placed], axis=0) - corner
            if shape.prod() > MOST_PIXELS:
                self._lacks("Some images are too large to show")
            elif (canvas := self._joined(placed, corner, shape)) is not None:
                return canvas, corner
        return None, np.minimum(offsets.min().fillna(0).to_numpy(), 0)

    def _joined(
        self, placed: list[tuple[ImageRef, NDArray]], corner: NDArray, shape: NDArray
    ) -> NDArray | None:
        try:
            planes = [StoredPlane(image).whole() for image, _ in placed]
        except (OSError, ValueError, RuntimeError):
            self._lacks("Some images are damaged")
            return None
        canvas = np.full(shape, planes[0].min(), np.float32)
        for plane, (_, at) in zip(planes, placed, strict=True):
            top, left = at - corner
            canvas[top : top + plane.shape[0], left : left + plane.shape[1]] = plane
        return canvas

    def _lacks(self, why: str) -> None:
        if (note := f"{why}, so their pictures show the cell centres alone.") not in self.notes:
            self.notes.append(note)
            log.warning("%s", note)


def _draw(pixels: NDArray | None, points: NDArray, rings: list[NDArray], side: int) -> Image.Image:
    extent = np.array(pixels.shape) if pixels is not None else np.vstack([points, *rings]).max(axis=0) + 1
    zoom = min(side / extent.max(), 2)
    spacing = zoom * np.sqrt(extent.prod() / max(len(points), 1))
    dot = float(np.clip(spacing / 7, 1, 2.5))
    if pixels is not None:
        return draw_overlay(pixels, {FOUND: points}, zoom, rings, dot)
    blank = np.zeros(np.ceil(extent * zoom).astype(int), np.uint8)
    return draw_overlay(blank, {FOUND: points * zoom}, 1, [ring * zoom for ring in rings], dot)


def _encoded(picture: Image.Image, few_colours: bool) -> str:
    buffer = io.BytesIO()
    if few_colours:
        picture.quantize(4, Image.Quantize.FASTOCTREE).save(buffer, "PNG")
    else:
        # Without full colour resolution, dots of a pixel or two would turn grey.
        picture.save(buffer, "JPEG", quality=60, subsampling=0)
    return f"data:image/{'png' if few_colours else 'jpeg'};base64,{b64encode(buffer.getvalue()).decode()}"
