"""`detect`: loose images to a table of cells, with no cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from screen.detection.detector import Detector
from screen.detection.layout import Cells
from screen.detection.sizing import estimate_diameter, mean_score
from screen.detection.spec import NETWORK_DIAMETER, read_model
from screen.errors import InputError, UnreadableImages
from screen.learning.diameter import announce
from screen.learning.split import spread_out
from screen.overlay import FOUND, overlay_paths, write_overlay
from screen.plates.images import find_images
from screen.plates.loose import read_loose
from screen.progress import show_progress
from screen.settings import Settings, load_settings
from screen.storage import listed, storage_errors, write_atomically
from screen.tables.files import to_csv, write_parquet
from screen.transmitted.recognise import first_looks, is_transmitted, look_of

log = logging.getLogger(__name__)
COLUMNS = ["image", "y", "x", "score"]


def detect(
    images: str | Path | Iterable[str | Path],
    out: str | Path | None = None,
    *,
    overlays: str | Path | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Return the cells of image files, or of folders of them: `image, y, x, score`.

    `out` also saves them, as CSV or Parquet. `overlays` is a folder for pictures of what was found.
    If some images are unreadable, the rest are saved and `UnreadableImages` is raised.
    """
    settings = load_settings(config, options)
    paths = find_images(Path(str(path)) for path in listed(images))
    if out:
        _check_output(Path(out))
    pictures = overlay_paths(paths, Path(overlays)) if overlays else {}
    files, detector = _Files(paths, settings.channel), load_detector(settings)
    _check_contrast(detector, files, settings.contrast)
    diameter_of, found = choose_diameters(detector, files.sample(), settings.diameter), {}
    with storage_errors(Path(out or overlays or ".")), show_progress("Detecting", len(paths)) as progress:
        for path, pixels in files.read(paths):
            diameter = diameter_of(pixels)
            found[path] = detector.detect(pixels, diameter, settings.tile)
            if pictures:
                write_overlay(pixels, {FOUND: found[path].points}, diameter, pictures[path])
            progress.advance()
        cells = _table(list(found), list(found.values()))
        if out and Path(out).suffix.lower() == ".csv":
            write_atomically(Path(out), to_csv(cells).encode())
        elif out:
            write_parquet(pa.Table.from_pandas(cells, preserve_index=False), Path(out))
    log.info("Found %s cells in %d image%s.", f"{len(cells):,}", len(found), "s" * (len(found) > 1))
    if files.problems:
        raise UnreadableImages(list(files.problems.values()))
    return cells


class _Files:
    """Images of which some may be unreadable. If all are, that is bad input."""

    def __init__(self, paths: Sequence[Path], channel: str | None) -> None:
        self.paths, self.channel = paths, channel
        self.problems: dict[Path, str] = {}

    def read(self, paths: Iterable[Path]) -> Iterator[tuple[Path, NDArray]]:
        for path in paths:
            try:
                pixels = read_loose(path, self.channel)
            except InputError as error:
                self.problems[path] = str(error)
                if len(self.problems) == len(self.paths):
                    raise
            else:
                yield path, pixels

    def sample(self) -> Iterator[NDArray]:
        return (pixels for _, pixels in self.read(spread_out(sorted(self.paths))))


def load_detector(settings: Settings) -> Detector:
    return Detector.load(read_model(settings.model), settings.device, exact=settings.precision == "float32")


def choose_diameters(
    detector: Detector, sample: Iterable[NDArray], given: float | None
) -> Callable[[NDArray], float | None]:
    """Return what gives an image's diameter: one for all, unless their magnifications differ."""
    if given or not detector.spec.network.rescales:
        return lambda _: given
    size = estimate_diameter(detector, sample)
    if size and size.mixed:
        log.info(
            "Cells are %.1f to %.1f px wide in different images, so each is sized alone.",
            size.lowest,
            size.highest,
        )
        return lambda pixels: (estimate_diameter(detector, [pixels]) or size).diameter
    diameter = announce(size, NETWORK_DIAMETER)
    return lambda _: diameter


def _check_contrast(detector: Detector, files: _Files, contrast: str) -> None:
    """Refuse transmitted light to a model that has not learnt it: its counts would be wrong."""
    if detector.spec.transmitted or contrast == "stain":
        return
    looks = (look_of(image, partial(mean_score, detector, image)) for image in files.sample())
    if contrast == "transmitted" or is_transmitted(first_looks(looks)):
        raise InputError(
            f"{files.paths[0]}: the images are in transmitted light, where this model cannot count cells. "
            "`train` a model on them, or `run` them to measure the wound alone. If they are stained, "
            "give --contrast stain."
        )


def _check_output(out: Path) -> None:
    """Allow a new file, or an earlier table of cells."""
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(
            f"{out}: the cells are written to one file. Give -o a name that ends in .csv or .parquet."
        )
    if not out.exists() or not out.stat().st_size:
        return
    try:
        columns = list(
            (pd.read_csv(out, nrows=0) if out.suffix.lower() == ".csv" else pd.read_parquet(out)).columns
        )
    except ValueError:
        columns = []
    if columns != COLUMNS:
        raise InputError(
            f"{out}: the file holds something other than detected cells, and is left alone. "
            "Choose another name."
        )


def _table(paths: Sequence[Path], found: Sequence[Cells]) -> pd.DataFrame:
    names = pd.array([str(path) for path in paths], "str").repeat([len(cells.scores) for cells in found])
    points, scores = (np.concatenate(values) for values in zip(*found, strict=True))
    return pd.DataFrame(dict(zip(COLUMNS, (names, *points.T, scores), strict=True)))
