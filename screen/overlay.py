"""Pictures of an image with points and outlines drawn on it."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw
from scipy import ndimage

from screen.errors import InputError
from screen.learning.grid import Plane
from screen.segmentation.nuclei import Nucleus, paint
from screen.storage import write_atomically

FOUND, FALSE, MISSED, WOUND = "#00e070", "#ff2fa0", "#30b0ff", "#ffb000"
SHOWN_DIAMETER = 16
LONGEST_SIDE = 4096
SECTION_SIDE, GUTTER = 720, 10
OUTLINES = (FOUND, FALSE, MISSED, WOUND, "#b080ff")


def _grey(pixels: NDArray, size: tuple[int, int]) -> Image.Image:
    method = Image.Resampling.BOX if size[0] < pixels.shape[1] else Image.Resampling.BILINEAR
    resized = np.asarray(Image.fromarray(pixels.astype(np.float32)).resize(size, method))
    low, high = np.percentile(resized[::2, ::2], [0.5, 99.8])
    grey = np.clip((resized - low) / (high - low or 1), 0, 1) ** 0.7 * 255
    return Image.fromarray(grey.astype(np.uint8)).convert("RGB")


def draw_overlay(
    pixels: NDArray,
    marks: Mapping[str, NDArray],
    zoom: float,
    outline: Sequence[NDArray] = (),
    dot: float = 2.5,
) -> Image.Image:
    """Return the image, `zoom` times its size, with (n, 2) points in each colour, and closed rings."""
    size = max(1, round(pixels.shape[1] * zoom)), max(1, round(pixels.shape[0] * zoom))
    picture = _grey(pixels, size)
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
    write_picture(draw_overlay(pixels, marks, zoom), path)


def write_picture(picture: Image.Image, path: Path) -> None:
    picture.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    write_atomically(path, buffer.getbuffer())


def overlay_paths(images: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Name each image's overlay. Images of one name, from different folders, are numbered."""
    if folder.is_file():
        raise InputError(f"{folder}: this is a file. Give --overlays a folder.")
    distinct = len({path.stem for path in images}) == len(images)
    return {
        path: folder / f"{path.stem}{'' if distinct else f'-{n}'}.overlay.png"
        for n, path in enumerate(images, 1)
    }


def draw_three_planes(voxels: Plane, spacing: Sequence[float], nuclei: Sequence[Nucleus]) -> Image.Image:
    """Return the xy, xz and yz sections through a nucleus near the middle of them all, each nucleus outlined.

    A flat image has only the first.
    """
    shape, axes = voxels.shape, len(voxels.shape)
    middles = np.reshape(
        [np.add(n.corner, np.floor_divide(n.shape, 2)) for n in nuclei] or np.floor_divide(shape, 2),
        (-1, axes),
    )
    at = middles[np.abs((middles - np.median(middles, axis=0)) * spacing).sum(axis=1).argmin()].tolist()
    extent = np.multiply(shape, spacing)
    sides = np.maximum(np.rint(extent * SECTION_SIDE / extent.max()), 1).astype(int).tolist()
    if axes == 2:
        return _section(np.asarray(voxels[:, :]), paint(nuclei, shape), sides)
    sections = []
    for axis in range(3):
        cut = tuple(slice(at[n], at[n] + 1) if n == axis else slice(0, shape[n]) for n in range(3))
        crossed = [
            Nucleus.of(mask, np.delete(each.corner, axis).tolist())
            for each in nuclei
            if 0 <= (own := at[axis] - each.corner[axis]) < each.shape[axis]
            and (mask := each.mask.take(own, axis)).any()
        ]
        pixels = np.asarray(voxels[cut]).squeeze(axis)
        sections.append(_section(pixels, paint(crossed, pixels.shape), sides[:axis] + sides[axis + 1 :]))
    depth, height, width = sides
    picture = Image.new("RGB", (width + GUTTER + depth, height + GUTTER + depth), "white")
    picture.paste(sections[0])
    picture.paste(sections[1], (0, height + GUTTER))
    picture.paste(sections[2].transpose(Image.Transpose.TRANSPOSE), (width + GUTTER, 0))
    pen, (z, y, x) = ImageDraw.Draw(picture), (np.add(at, 0.5) / shape * sides).tolist()
    pen.line((x, height, x, height + GUTTER), FALSE, 3)
    pen.line((width, y, width + GUTTER, y), FALSE, 3)
    pen.line((width, height + GUTTER + z, width + GUTTER, height + GUTTER + z), FALSE, 3)
    return picture


def _section(pixels: NDArray, labels: NDArray, sides: Sequence[int]) -> Image.Image:
    picture = np.array(_grey(pixels, (sides[1], sides[0])))
    rows, columns = (
        ((np.arange(side) + 0.5) * n / side).astype(int) for side, n in zip(sides, labels.shape, strict=True)
    )
    shown = labels[rows][:, columns]
    rim = (shown > 0) & (ndimage.grey_erosion(shown, 5) != ndimage.grey_dilation(shown, 5))
    picture[rim] = np.array([ImageColor.getrgb(colour) for colour in OUTLINES])[shown[rim] % len(OUTLINES)]
    return Image.fromarray(picture)
