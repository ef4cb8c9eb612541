"""Folders of labelled images: `images/` beside `dots/` or `masks/`, paired by file stem."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from screen.detection.examples import Example
from screen.errors import InputError
from screen.monolayer.frames import check_inside
from screen.plates.images import list_images, read_labels
from screen.plates.loose import read_loose, read_volume
from screen.sheets import POINT_SYNONYMS, read_sheet

DOT_SUFFIXES = (".csv", ".tsv", ".txt", ".xls")
"""Fiji's `.xls` is tab-separated text."""


def read_labelled(
    folder: Path, renamed: Mapping[str, str] | None = None, channel: str | None = None
) -> dict[Path, Example]:
    """Return each image's example for a detector."""
    examples = {}
    for stain, own in by_stain(folder).items():
        if (own / "dots").is_dir() == (masked := (own / "masks").is_dir()):
            raise InputError(
                f"{own}: labels go in one folder beside `images`, named either `dots` or `masks`."
            )
        for path, labels in pair_files(own, "masks" if masked else "dots").items():
            assert labels
            image = read_loose(path, channel)
            examples[path] = (
                Example.from_mask(path.stem, image, read_mask(labels, image.shape), stain)
                if masked
                else Example(path.stem, image, _read_dots(labels, image.shape, renamed), stain=stain)
            )
    return examples


def by_stain(folder: Path) -> dict[str, Path]:
    """Return the folders that hold `images`: this one, or those in it, one a stain."""
    if (folder / "images").is_dir():
        return {"": folder}
    if stains := sorted(path.parent for path in folder.glob("*/images")):
        return {stain.name: stain for stain in stains}
    raise InputError(
        f"{folder}: there is no `images` folder here. Put the images in one, beside `dots` or `masks`."
    )


def pair_files(folder: Path, kind: str | None) -> dict[Path, Path | None]:
    """Return each image's file in the folder of labels, which is named by `kind`."""
    images, dots, masks = _by_stem(list_images(folder / "images")), folder / "dots", folder / "masks"
    if not kind:
        return dict.fromkeys(images.values())
    files = (
        list_images(masks)
        if kind == "masks"
        else (p for p in dots.glob("[!.]*") if p.suffix.lower() in DOT_SUFFIXES)
    )
    labels = _by_stem(files)
    for stem in sorted(images.keys() - labels.keys()):
        wanted = (
            f"{masks / stem}{images[stem].suffix}"
            if kind == "masks"
            else f"{dots / stem}.csv, which may be empty if it has no cells"
        )
        raise InputError(f"{images[stem]}: the image has no labels. Remove it, or add {wanted}.")
    for stem in sorted(labels.keys() - images.keys()):
        raise InputError(
            f"{labels[stem]}: there is no image named {stem} in {folder / 'images'}. Add it, or remove this."
        )
    return {path: labels[stem] for stem, path in images.items()}


def _by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    stems = defaultdict(list)
    for path in sorted(paths):
        stems[path.stem].append(path)
    for first, *others in stems.values():
        if others:
            raise InputError(f"{first} and {others[0].name} have one stem, so cannot be paired. Rename one.")
    return {stem: first for stem, (first,) in stems.items()}


def read_mask(path: Path, shape: tuple[int, ...]) -> NDArray:
    from skimage.measure import label

    mask = read_labels(path) if len(shape) == 2 else read_volume(path, None)
    if mask.shape != shape:
        raise InputError(
            f"{path}: the mask is {mask.shape}, but its image is {shape}. Save them at one size."
        )
    # Each connected patch of one value is a cell, so a black-and-white mask works too.
    return label(mask).astype(np.int32)


def _read_dots(path: Path, shape: tuple[int, ...], renamed: Mapping[str, str] | None) -> NDArray:
    if path.stat().st_size < 64 and not path.read_bytes().strip(b"\xef\xbb\xbf \r\n"):
        return np.zeros((0, 2))
    sheet = read_sheet(path, ("y", "x"), ("axis-2",), POINT_SYNONYMS, renamed)
    if "axis-2" in sheet and not {"y", "x"} <= set(renamed or ()):
        raise InputError(
            f"{path}: these napari points have more than two axes. Name y and x, "
            "as in --column y=axis-1 --column x=axis-2."
        )
    points = np.column_stack([sheet.numbers("y"), sheet.numbers("x")])
    try:
        check_inside(points, (shape[0], shape[1]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return np.unique(points, axis=0)
