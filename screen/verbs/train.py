"""`train` and `evaluate`: fitting and scoring a model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.scoring import match
from screen.detection.sizing import diameter_from_dots
from screen.detection.spec import NETWORK_DIAMETER, read_model
from screen.detection.training import Trainer
from screen.errors import InputError
from screen.learning.model_file import Description, task_of
from screen.learning.split import for_training, spread_out
from screen.learning.tally import Tally
from screen.learning.weights import choose_device
from screen.overlay import FALSE, FOUND, MISSED, overlay_paths, write_overlay
from screen.progress import show_progress
from screen.settings import Settings, load_settings
from screen.storage import storage_errors
from screen.training_data import read_labelled
from screen.transmitted.recognise import look_of
from screen.verbs.detect import choose_diameters, load_detector
from screen.verbs.train_segmenter import evaluate_segmenter, train_segmenter

log = logging.getLogger(__name__)
Task = Literal["detect", "segment"]
PUBLISHED_RADIUS = 10.0


def train(
    data: str | Path,
    out: str | Path,
    *,
    task: Task = "detect",
    minutes: float | None = None,
    seed: int | None = None,
    credit: str | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Description:
    """Train a model on the images in `data`, write it to `out`, and return its description.

    By default the shipped model is fine-tuned. A segmenter that is given no masks learns without labels.
    Interrupted, the same call goes on from its last epoch.
    """
    section, out = "segmenter" if _segments(task) else "train", Path(out)
    stated = {"minutes": minutes, "seed": seed, "credit": credit}
    settings = load_settings(
        config,
        options | {section: options.get(section, {}) | {k: v for k, v in stated.items() if v is not None}},
    )
    if minutes:  # Minutes asked for now beat a number of steps from the file.
        settings = settings.model_copy(
            update={section: getattr(settings, section).model_copy(update={"steps": None})}
        )
    if out.exists():
        raise InputError(
            f"{out}: this exists already, and is left alone. Delete it, or choose another name with -o."
        )
    return (train_segmenter if _segments(task) else _train_detector)(Path(data), out, settings)


def _segments(task: str) -> bool:
    if task not in get_args(Task):
        raise InputError(f"There is no task `{task}`. Give `detect` or `segment`.")
    return task == "segment"


def _train_detector(data: Path, out: Path, settings: Settings) -> Description:
    recipe = settings.train
    if recipe.network and settings.model:
        raise InputError("train.network trains from scratch, and --model fine-tunes. Give only one.")
    start, device = None if recipe.network else read_model(settings.model), choose_device(settings.device)
    examples = _with_diameters(
        list(read_labelled(data, settings.columns, settings.channel).values()), settings
    )
    learn, judge = for_training(data, examples, recipe)
    if recipe.transmitted is None:
        looks = [look for example in spread_out(learn, 24) if (look := look_of(example.image, lambda: 0.5))]
        # In doubt, the user's own labels are trusted over our guess at the contrast.
        recipe = recipe.model_copy(update={"transmitted": 4 * looks.count("stain") < 3 * len(looks)})
    cells = sum(len(example.points) for example in learn)
    log.info(
        "Learning from %s cells in %d images on the %s; %d held out.",
        f"{cells:,}",
        len(learn),
        "GPU" if device.type == "cuda" else "CPU",
        len(judge),
    )
    with storage_errors(out), show_progress("Training", 1, unit="") as progress:
        spec = Trainer(learn, judge, recipe, start, device).fit(
            out, lambda done: progress.advance(done - progress.done)
        )
    log.info(
        "Wrote %s: %s on the held-out images.", out, ", ".join(f"{k} {v:.3f}" for k, v in spec.scores.items())
    )
    return spec


def _with_diameters(examples: list[Example], settings: Settings) -> list[Example]:
    """Masks give each image's diameter. Dots need --diameter, or an estimate for each stain."""
    found = {}
    for stain in sorted({example.stain for example in examples}):
        group = [example for example in examples if example.stain == stain]
        known = [example.diameter for example in group if example.diameter]
        dotted = [example for example in group if len(example.points)]
        if settings.diameter or known or not dotted:
            found[stain] = settings.diameter or (float(np.median(known)) if known else NETWORK_DIAMETER)
        else:
            sizer = load_detector(settings)
            sizer = sizer if sizer.spec.network.rescales else Detector.load(read_model(None), settings.device)
            found[stain], basis = diameter_from_dots(sizer, spread_out(dotted, 8))
            log.info(
                "Cells%s are about %g px wide, from %s. To override this, give --diameter.",
                stain and f" in {stain}",
                found[stain],
                basis,
            )
    return [
        example if example.diameter else replace(example, diameter=found[example.stain])
        for example in examples
    ]


def evaluate(
    data: str | Path,
    *,
    task: Task | None = None,
    overlays: str | Path | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Score a model on the labelled images in `data`. The `task` is by default the model's own.

    A detector gets a row for one cell radius and one for 10 px; cells within a radius of the border are not
    counted. A segmenter gets a row, and so does a threshold.
    """
    settings = load_settings(config, options)
    if _segments(task or (task_of(settings.model) if settings.model else "detect")):
        return evaluate_segmenter(Path(data), Path(overlays) if overlays else None, settings)
    detector, labelled = (
        load_detector(settings),
        read_labelled(Path(data), settings.columns, settings.channel),
    )
    pictures = overlay_paths(list(labelled), Path(overlays)) if overlays else {}
    diameter_of = choose_diameters(
        detector, spread_out([e.image for e in labelled.values()]), settings.diameter
    )
    # The radius comes from the labels where it can, so that a model cannot widen its own tolerance.
    examples = _with_diameters(
        list(labelled.values()),
        settings.model_copy(update={"model": None}) if not settings.diameter else settings,
    )
    tallies: dict[str, list[Tally]] = {"cell radius": [], "10 px": []}
    with storage_errors(Path(overlays or ".")), show_progress("Evaluating", len(examples)) as progress:
        for path, example in zip(labelled, examples, strict=True):
            found, radius = (
                detector.detect(example.image, diameter_of(example.image), settings.tile).points,
                (example.diameter or 0) / 2,
            )
            near, far = (
                match(found, example.points, r).inside(example.image.shape, radius)
                for r in (radius, PUBLISHED_RADIUS)
            )
            tallies["cell radius"].append(near.tally)
            tallies["10 px"].append(far.tally)
            if pictures:
                write_overlay(
                    example.image,
                    dict(zip((FOUND, FALSE, MISSED), near, strict=True)),
                    example.diameter,
                    pictures[path],
                )
            progress.advance()
    radii = float(np.median([(example.diameter or 0) / 2 for example in examples])), PUBLISHED_RADIUS
    return pd.DataFrame(
        _scores(within, radius, each) for (within, each), radius in zip(tallies.items(), radii, strict=True)
    )


def _scores(within: str, radius: float, images: Sequence[Tally]) -> dict[str, Any]:
    total = Tally(*map(sum, zip(*images, strict=True)))
    miscounted, labelled = sum(abs(image.false - image.missed) for image in images), total.true + total.missed
    figures = {name: getattr(total, name) for name in ("precision", "recall", "f1")}
    count_error = miscounted / labelled if labelled else np.nan
    return {"within": within, "radius_px": radius, **figures, "count_error": count_error, **total._asdict()}
