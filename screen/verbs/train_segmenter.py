"""`train` and `evaluate` for `--task segment`."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from screen.errors import InputError
from screen.learning.split import for_training
from screen.learning.weights import choose_device
from screen.overlay import draw_three_planes, overlay_paths, write_picture
from screen.plates.loose import read_header, read_volume
from screen.plates.units import voxel_size_of
from screen.progress import show_progress
from screen.scaffold.shapes import without_fragments
from screen.segmentation.examples import Example
from screen.segmentation.label_free import train_label_free
from screen.segmentation.nuclei import from_labels, paint, typical_width
from screen.segmentation.recipe import DIAMETER, WIDTHS
from screen.segmentation.scoring import Scored, compare, summarise
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.spec import SegmenterFile, SegmenterSpec, read_segmenter
from screen.segmentation.threshold import baseline, guess_width
from screen.segmentation.training import CompactTrainer
from screen.segmentation.volume import Volume
from screen.settings import Settings
from screen.storage import storage_errors
from screen.training_data import by_stain, pair_files, read_mask
from screen.verbs.segment import find_nuclei, load_segmenter

log = logging.getLogger(__name__)
MOST_VOXELS = 2**31
"""All that is trained on is held in memory."""


def train_segmenter(data: Path, out: Path, settings: Settings) -> SegmenterSpec:
    examples, recipe = list(_read(data, settings).values()), settings.segmenter
    device, axes = choose_device(settings.device), len(examples[0].volume.shape)
    with storage_errors(out), show_progress("Training", 1, unit="") as progress:

        def report(done: float) -> None:
            progress.advance(done - progress.done)

        if examples[0].labels is None:
            gan = load_segmenter(settings, axes) if settings.model else None
            if gan and not (gan.spec.gan and recipe.distil):
                raise InputError(
                    f"{settings.model}: without masks, --model is for distilling a GAN that "
                    "`segmenter.distil: false` wrote. Leave it out, or add masks."
                )
            log.info("Learning from %d images, with no labels.", len(examples))
            spec = train_label_free(examples, recipe, gan, device, out, bool(settings.diameter), report)
        else:
            learn, judge = for_training(data, examples, recipe)
            log.info("Learning from the masks of %d images; %d held out.", len(learn), len(judge))
            spec = CompactTrainer(learn, judge, recipe, *_start(settings, axes), device).fit(out, report)
    log.info("Wrote %s: %s.", out, ", ".join(f"{name} {value:.3f}" for name, value in spec.scores.items()))
    return spec


def _start(settings: Settings, axes: int) -> tuple[SegmenterSpec, SegmenterFile | None]:
    """Return the network to train on masks, and the model whose weights it starts from, if any."""
    recipe = settings.segmenter
    if recipe.widths or recipe.network_diameter:
        if settings.model:
            raise InputError(
                "segmenter.widths and network_diameter start afresh, and --model fine-tunes. Give only one."
            )
        shape = {
            "axes": axes,
            "diameter": recipe.network_diameter or DIAMETER[axes],
            "widths": recipe.widths or WIDTHS[axes],
        }
        return SegmenterSpec.model_validate(shape | {"saw_labels": True, "credit": recipe.credit}), None
    start = read_segmenter(settings.model, axes)
    if start.spec.gan:
        raise InputError(f"{start.name}: this is a GAN, which does not learn from masks. Leave out --model.")
    return start.spec.model_copy(
        update={
            "saw_labels": True,
            "credit": recipe.credit_after(start.spec.credit),
            "training": {},
            "bias": SegmenterSpec.model_fields["bias"].default,
        }
    ), start


def evaluate_segmenter(data: Path, overlays: Path | None, settings: Settings) -> pd.DataFrame:
    """Return a row for the model, which sees no label, and one for a threshold that is told the width."""
    examples = _read(data, settings)
    if (first := next(iter(examples.values()))).labels is None:
        raise InputError(f"{data}: there is nothing to score against. Add a `masks` folder beside `images`.")
    segmenter, pictures = (
        load_segmenter(settings, len(first.volume.shape)),
        overlay_paths(list(examples), overlays) if overlays else {},
    )
    scored = []
    with storage_errors(overlays or Path()), show_progress("Evaluating", len(examples)) as progress:
        for path, example in examples.items():
            scored.append(list(_score(segmenter, example, settings, pictures.get(path))))
            progress.advance()
    methods = zip(("model", "threshold"), zip(*scored, strict=True), strict=True)
    return pd.DataFrame({"method": method} | summarise(images) for method, images in methods)


def _score(
    segmenter: Segmenter, example: Example, settings: Settings, picture: Path | None
) -> Iterator[Scored]:
    volume, least = example.volume, settings.scaffold.fragment_below * example.diameter
    nuclei = find_nuclei(segmenter, volume, settings, example.name)
    if picture:
        write_picture(draw_three_planes(volume.voxels, volume.spacing, nuclei), picture)
    for found in (nuclei, without_fragments(baseline(volume, example.diameter), volume.spacing, least)):
        yield compare(paint(found, volume.shape), np.asarray(example.labels))


def _read(data: Path, settings: Settings) -> dict[Path, Example]:
    """Return each image's example. Its width is from its mask, from --diameter, or from a threshold."""
    files = {
        image: (stain, mask)
        for stain, folder in by_stain(data).items()
        for image, mask in pair_files(folder, "masks" if (folder / "masks").is_dir() else None).items()
    }
    headers = {path: read_header(path, settings.channel) for path in files}
    if len({(len(headers[path].shape), mask is None) for path, (_, mask) in files.items()}) > 1:
        raise InputError(
            f"{data}: the images must be all flat or all stacks, and all have masks or none. Split them."
        )
    if sum(int(np.prod(header.shape)) for header in headers.values()) > MOST_VOXELS:
        raise InputError(
            f"{data}: the images are over the limit of {MOST_VOXELS:,} voxels in all. Use fewer, or crops."
        )
    examples = {}
    for path, (stain, mask) in files.items():
        shape, scale = headers[path]
        voxel = voxel_size_of(path, len(shape), scale, settings.voxel_size, settings.pixel_size)
        volume, labels = (
            Volume(read_volume(path, settings.channel), voxel or (1.0, 1.0)),
            read_mask(mask, shape) if mask else None,
        )
        width = (
            settings.diameter or guess_width(volume) if labels is None else typical_width(from_labels(labels))
        )
        examples[path] = Example(path.stem, volume, width or 0, labels, stain)
    if not (widths := [example.diameter for example in examples.values() if example.diameter]):
        raise InputError(
            f"{data}: no image shows nuclei that could be sized. Check the images, or give --diameter."
        )
    log.info("Nuclei are %.1f to %.1f px wide.", min(widths), max(widths))
    usual = float(np.median(widths))
    return {path: replace(example, diameter=example.diameter or usual) for path, example in examples.items()}
