"""Pictures of an image with points and outlines drawn on it."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from screen.storage import write_atomically

FOUND, FALSE, MISSED, WOUND = "#00e070", "#ff2fa0", "#30b0ff", "#ffb000"
SHOWN_DIAMETER = 16
LONGEST_SIDE = 4096


def draw_overlay(
    pixels: NDArray,
    marks: Mapping[str, NDArray],
    zoom: float,
    outline: Sequence[NDArray] = (),
    dot: float = 2.5,
) -> Image.Image:
    """Return the image, `zoom` times its size, with (n, 2) points in each colour, and closed rings."""
    size = max(1, round(pixels.shape[1] * zoom)), max(1, round(pixels.shape[0] * zoom))
    method = Image.Resampling.BOX if zoom < 1 else Image.Resampling.BILINEAR
    resized = np.asarray(Image.fromarray(pixels.astype(np.float32)).resize(size, method))
    low, high = np.percentile(resized[::2, ::2], [0.5, 99.8])
    grey = np.clip((resized - low) / (high - low or 1), 0, 1) ** 0.7 * 255
    picture = Image.fromarray(grey.astype(np.uint8)).convert("RGB")
    pen = ImageDraw.Draw(picture)
    for colour, points in marks.items():
        for y, x in ((points + 0.5) * zoom - 0.5).tolist():
            pen.circle((x, y), dot, fill=colour)
    for ring in outline:
        corners = ((np.asarray(ring)[:, ::-1] + 0.5) * zoom - 0.5).tolist()
        pen.line([tuple(corner) for corner in corners + corners[:1]], WOUND, width=2)
    return picture


def write_overlay(pixels: NDArray, marks: Mapping[str, NDArray], diameter: float | None, path: Path) -> None:
    """Save a PNG at a size at which single cells can be made out."""
    zoom = min(max(SHOWN_DIAMETER / (diameter or 8), 1), LONGEST_SIDE / max(pixels.shape))
    draw_overlay(pixels, marks, zoom).save(buffer := io.BytesIO(), "PNG", compress_level=1)
    write_atomically(path, buffer.getbuffer())
