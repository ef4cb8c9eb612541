"""Single grey planes from TIFF, PNG and JPEG files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin, PngImagePlugin

from screen.errors import InputError
from screen.plates.channels import choose_channel

COLOURS = ("red", "green", "blue")
TIFF_SUFFIXES = (".tif", ".tiff")
# Opening by format skips Pillow's limit on pixels, which is below a whole-well mosaic. We set our own.
PICTURES: dict[str, Callable[[Path], Image.Image]] = {
    ".png": PngImagePlugin.PngImageFile,
    ".jpg": JpegImagePlugin.JpegImageFile,
    ".jpeg": JpegImagePlugin.JpegImageFile,
}
SUFFIXES = (*TIFF_SUFFIXES, *PICTURES)
MOST_PIXELS = 2**31


def list_images(folder: Path) -> list[Path]:
    """Return the images in `folder`, less hidden files and our own overlays."""
    files = (path for path in folder.glob("[!.]*") if not path.name.endswith(".overlay.png"))
    images = sorted(path for path in files if path.suffix.lower() in SUFFIXES)
    if not images:
        raise InputError(f"{folder}: the folder holds no images ({', '.join(SUFFIXES)}). Check the path.")
    return images


def find_images(named: Iterable[Path]) -> list[Path]:
    """Return the files that are named, and the images in the folders that are, each once."""
    paths = list(
        dict.fromkeys(file for path in named for file in (list_images(path) if path.is_dir() else [path]))
    )
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Check the path.")
    return paths


def check_size(name: object, shape: tuple[int, int]) -> None:
    if shape[0] * shape[1] > MOST_PIXELS:
        raise InputError(
            f"{name}: {shape[0]} x {shape[1]} is over the limit of {MOST_PIXELS:,} pixels. "
            "Split it into fields."
        )


def read_shape(path: Path) -> tuple[int, int]:
    """Return an image's height and width from its header, refusing what `read_image` would refuse by it."""
    with _opened(path) as file:
        return _shape(path, file)


def read_image(path: Path, colour: str | None = None) -> NDArray:
    """Return the 2D pixels of a grey, palette or RGB image.

    Unless one `colour` is named, RGB becomes the brightest of the three, so a stain shown in one colour
    keeps its values.
    """
    pixels, palette = _stored_pixels(path)
    if colour and pixels.ndim == 3 and pixels.shape[2] > 2:
        pixels = pixels[..., COLOURS.index(choose_channel(str(path), COLOURS, colour))]
    return to_grey(path, pixels, palette)


def to_grey(path: Path, pixels: NDArray, palette: NDArray | None = None) -> NDArray:
    """Return one finite number a pixel, in this machine's byte order. Any colours are the last axis."""
    if pixels.dtype.kind not in "buif":
        raise InputError(f"{path}: the pixels are {pixels.dtype}. Save them as integers or floats.")
    if pixels.ndim == 3:
        pixels = np.maximum.reduce([pixels[..., colour] for colour in range(3 if pixels.shape[2] > 2 else 1)])
    # A palette in grey or in one colour says how bright each index is. A false-colour one only decorates.
    if palette is not None and (np.diff(palette[np.argsort(palette.sum(axis=1))], axis=0) >= 0).all():
        brightness = palette.max(axis=1)
        if (np.diff(brightness[: int(pixels.max()) + 1]) < 0).any():
            pixels = brightness.astype(np.uint8 if brightness.max() < 256 else np.uint16)[pixels]
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(
            f"{path}: some pixels are NaN or infinite. Save the image with numbers in every pixel."
        )
    return pixels.astype(np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("="), copy=False)


def read_labels(path: Path) -> NDArray[np.int64]:
    """Return a mask's labels: its values, its palette's indices, or a number for each colour."""
    labels = _stored_pixels(path)[0].astype(np.int64)
    return labels if labels.ndim == 2 else labels[..., :3] @ (1 << 16) ** np.arange(min(labels.shape[2], 3))


def _stored_pixels(path: Path) -> tuple[NDArray, NDArray | None]:
    """Return the pixels as stored, with any colours last, and the palette if there is one."""
    with _opened(path) as file:
        _shape(path, file)
        return _tiff_pixels(file) if isinstance(file, tifffile.TiffFile) else _picture_pixels(path, file)


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile | Image.Image]:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: this is not a kind of image that can be read. Use {', '.join(SUFFIXES)}.")
    with (
        decoding(path),
        tifffile.TiffFile(path) if suffix in TIFF_SUFFIXES else PICTURES[suffix](path) as file,
    ):
        yield file


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Blame the file for whatever goes wrong in the block."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(f"{path}: the file may not be read. Check its permissions.") from error
    except Exception as error:  # Decoders raise many kinds.
        raise InputError(
            f"{path}: the file is damaged, or is not {path.suffix.lower()} ({error}). Export it again."
        ) from error


def count_planes(file: tifffile.TiffFile) -> int:
    """Count a TIFF's own planes, less thumbnails and pyramids. A lone page is one, whatever it says."""
    first = file.pages.first
    if not file.pages.is_multipage and not file.is_imagej and not file.is_stk:
        return first.imagedepth
    planes = file.series[0].size // (first.imagelength * first.imagewidth * first.samplesperpixel)
    return planes * sum(series.shape == file.series[0].shape for series in file.series)


def _shape(path: Path, file: tifffile.TiffFile | Image.Image) -> tuple[int, int]:
    if isinstance(file, tifffile.TiffFile):
        height, width, planes = file.pages.first.imagelength, file.pages.first.imagewidth, count_planes(file)
    else:
        (width, height), planes = file.size, getattr(file, "n_frames", 1)
    if planes > 1:
        raise InputError(
            f"{path}: the file holds {planes} planes, where one was due. Save each as its own file."
        )
    check_size(path, (height, width))
    return height, width


def _tiff_pixels(file: tifffile.TiffFile) -> tuple[NDArray, NDArray | None]:
    page = file.pages.first
    if not all(page.databytecounts) or not all(page.dataoffsets):
        raise ValueError("part of it was never written")  # It would be read as black.
    pixels = page.asarray(maxworkers=1)
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, -1)
    palette = page.colormap if page.photometric == tifffile.PHOTOMETRIC.PALETTE else None
    return pixels, None if palette is None else palette.T.astype(int)


def _picture_pixels(path: Path, file: Image.Image) -> tuple[NDArray, NDArray | None]:
    if file.format == "PNG" and file.mode in ("RGB", "RGBA", "LA"):
        from imagecodecs import png_decode  # Pillow cuts 16-bit colour to 8 bits.

        return png_decode(path.read_bytes()), None
    palette = np.reshape(file.getpalette() or [], (-1, 3)) if file.mode == "P" else None
    return np.asarray(file), palette
