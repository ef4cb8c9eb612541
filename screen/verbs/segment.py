"""`segment`: loose stacks or flat images to labels and a table of nuclei, with no cluster."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from screen.engine.folder import Record, RunFolder
from screen.errors import InputError, UnreadableImages
from screen.fingerprint import fingerprint
from screen.overlay import draw_three_planes, overlay_paths, write_picture
from screen.plates.images import find_images
from screen.plates.labels import SUFFIXES, write_labels
from screen.plates.loose import read_header, read_volume
from screen.plates.units import voxel_size_of
from screen.progress import show_progress
from screen.scaffold.shapes import measure_nuclei, without_fragments
from screen.segmentation.nuclei import Nucleus, label_type, painted_planes
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.sizing import size_one
from screen.segmentation.spec import read_segmenter
from screen.segmentation.volume import Volume
from screen.settings import Settings, load_settings
from screen.storage import listed, storage_errors
from screen.tables.files import write_parquet
from screen.tables.schemas import LOOSE_NUCLEI, from_arrays

log = logging.getLogger(__name__)


def segment(
    images: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    overlays: str | Path | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Write each image's labels to `out/<stem>.tif` and its nuclei to `out/nuclei`, and return the nuclei.

    `overlays` is a folder for pictures. If some images are unreadable, the rest are saved and
    `UnreadableImages` is raised.
    """
    settings, root = load_settings(config, options), Path(out).resolve()
    paths, folder = find_images([Path(str(path)) for path in listed(images)]), RunFolder(root)
    _check_names(paths, root)
    voxels, problems = _read_headers(paths, settings)
    segmenters = {axes: load_segmenter(settings, axes) for axes, _ in set(voxels.values())}
    pictures, tables = overlay_paths(paths, Path(overlays)) if overlays else {}, []
    with (
        storage_errors(root),
        folder.writing("loose images", {}) as (record, _),
        show_progress("Segmenting", len(voxels)) as progress,
    ):
        _claim_names(list(voxels), record, folder)
        for path, (axes, voxel) in voxels.items():
            try:
                volume = Volume(read_volume(path, settings.channel, root), voxel or (1.0,) * axes)
            except InputError as error:
                problems.append(error)
                continue
            nuclei = find_nuclei(segmenters[axes], volume, settings, path.name)
            tables.append(_store(path, nuclei, volume, voxel, folder, settings.labels))
            if pictures:
                write_picture(draw_three_planes(volume.voxels, volume.spacing, nuclei), pictures[path])
            progress.advance()
    if problems:
        raise UnreadableImages(list(map(str, problems))) if tables else problems[0]
    return pa.concat_tables(tables).to_pandas()


def load_segmenter(settings: Settings, axes: int) -> Segmenter:
    return Segmenter.load(read_segmenter(settings.model, axes), settings.device)


def find_nuclei(segmenter: Segmenter, volume: Volume, settings: Settings, name: str) -> list[Nucleus]:
    """Size the image alone, unless the diameter is given. Segment it, and set the fragments aside."""
    diameter, basis = settings.diameter, "as given"
    if not diameter:
        size = size_one(segmenter, volume)
        diameter, basis = (
            (size[0], "as estimated") if size else (segmenter.spec.diameter, "for want of any to size")
        )
    objects = segmenter.segment(volume, diameter, settings.tile)
    nuclei = without_fragments(objects, volume.spacing, settings.scaffold.fragment_below * diameter)
    log.info(
        "%s: %s kept, and %s set aside as fragments, at a width of %g px %s.",
        *(name, f"{len(nuclei):,}", f"{len(objects) - len(nuclei):,}", diameter, basis),
    )
    return nuclei


def _check_names(paths: Sequence[Path], root: Path) -> None:
    [(stem, count)] = Counter(path.stem.casefold() for path in paths).most_common(1)
    if count > 1:
        first, second, *_ = (path for path in paths if path.stem.casefold() == stem)
        raise InputError(
            f"{first} and {second} would have one file of labels. Rename one, or run them apart."
        )
    for path in paths:
        if path.resolve().parent == root:
            raise InputError(f"{path}: its labels could replace it. Choose another folder with -o.")


def _claim_names(paths: Sequence[Path], record: Record, folder: RunFolder) -> None:
    """Refuse to replace the results of another image of the same name, unless that has been moved."""
    for path in paths:
        earlier = Path(record.images.get(path.stem.casefold(), path))
        if earlier.exists() and not earlier.samefile(path):
            raise InputError(
                f"{path}: its labels would replace those of {earlier}. Rename it, or choose another -o."
            )
        record.images[path.stem.casefold()] = str(path.resolve())
    folder.save(record)


def _read_headers(
    paths: Sequence[Path], settings: Settings
) -> tuple[dict[Path, tuple[int, tuple[float, ...] | None]], list[InputError]]:
    """Return each readable file's number of axes and voxel size, and the others' problems."""
    voxels, problems = {}, []
    for path in paths:
        try:
            shape, scale = read_header(path, settings.channel)
        except InputError as error:
            problems.append(error)
        else:
            voxels[path] = (
                len(shape),
                voxel_size_of(path, len(shape), scale, settings.voxel_size, settings.pixel_size),
            )
    if not voxels:
        raise problems[0]
    return voxels, problems


def _store(
    path: Path,
    nuclei: list[Nucleus],
    volume: Volume,
    voxel: tuple[float, ...] | None,
    folder: RunFolder,
    kind: str,
) -> pa.Table:
    same = {"image": str(path), "unit": "µm" if voxel else "px"}
    columns = measure_nuclei(nuclei, volume.shape, volume.spacing)
    table = from_arrays(
        LOOSE_NUCLEI, columns | {name: pa.repeat(text, len(nuclei)) for name, text in same.items()}
    )
    labels = folder.root / f"{path.stem}{SUFFIXES[kind]}"
    write_labels(painted_planes(nuclei, volume.shape), volume.shape, label_type(nuclei), voxel, labels)
    write_parquet(table, folder.part("nuclei", fingerprint(path.stem)))
    return table
