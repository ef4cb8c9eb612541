"""Rebuild the shipped detector.

    python recipes/shipped_model.py DATA MODEL

DATA holds `nuclei/dsb2018` and `nuclei/kromp2020`, each with `images/`, `masks/` and `splits.csv`, and
`migration/mda231`. No test image is read. docs/model.md describes the data and the result.
"""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scenes
from numpy.typing import NDArray

from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.validation import hold_out
from screen.plates.images import read_image

WHOLE_CELL_WIDTH = 11.0
WHOLE_CELL_PEAK = 13.0
SHARES = {
    "dsb2018": 0.23,
    "kromp2020": 0.11,
    "crowds": 0.17,
    "drawn nuclei": 0.08,
    "outlines": 0.16,
    "mixed": 0.04,
    "drawn cells": 0.03,
    "whole cells": 0.15,
    "empty": 0.03,
}


def training_nuclei(folder: Path) -> Iterator[tuple[Example, NDArray]]:
    with (folder / "splits.csv").open() as file:
        names = [row["id"] for row in csv.DictReader(file) if row["split"] == "train"]
    for name in names:
        image, mask = (read_image(folder / kind / f"{name}.png") for kind in ("images", "masks"))
        yield Example.from_mask(name, image, mask, folder.name), mask


def nuclei_and_scenes(data: Path, count: int) -> tuple[list[Example], list[Example]]:
    """Return images to learn from and to judge on: real nuclei, and about `6 * count` simulated scenes."""
    real = [pair for name in ("dsb2018", "kromp2020") for pair in training_nuclei(data / "nuclei" / name)]
    masks = {example.name: mask for example, mask in real}
    learn, judge = hold_out([example for example, _ in real], 0.15, seed=0)
    piles = [pile for example in learn if len(pile := scenes.cut_out(example, masks[example.name])) >= 8]
    rng = np.random.default_rng(0)
    for n in range(count):
        for k in range(2):
            sources = rng.choice(len(piles), rng.choice((1, 1, 2, 4)))
            learn.append(scenes.crowd(f"crowd {n} {k}", [piece for i in sources for piece in piles[i]], rng))
            learn.append(scenes.outlines(f"outlines {n} {k}", rng))
        learn.append(scenes.nuclei(f"nuclei {n}", rng))
        if n % 2:
            learn += [
                draw(f"{draw.__name__} {n}", rng) for draw in (scenes.mixed, scenes.whole_cells, scenes.empty)
            ]
        if n % 5 == 0:
            learn.append(scenes.outlines(f"close-up {n}", rng, rng.uniform(45, 110), side=448))
    judge += [scenes.outlines(f"judged outlines {n}", rng) for n in range(20)]
    return learn, judge


def whole_cells(folder: Path, labeller: Detector) -> tuple[list[Example], list[Example]]:
    """Return whole-cell images, model-labelled from the nuclear stain of the same field.

    The first well of each condition is used, with a strip of each held out. The second wells are left
    for benchmarks/accuracy.py, and the AGR2 wells out, since their two stains are not aligned.
    """
    learn, judge = [], []
    for condition in ("untreated", "IgG-150", "Taxol10nM", "stopper"):
        nuclei, image = (read_image(folder / f"MDA231_{condition}_1_{stain}.tif") for stain in ("c1", "c3"))
        points = labeller.detect(nuclei, diameter=9).points
        for examples, start, stop in ((learn, 0, 1168), (judge, 1168, image.shape[1])):
            inside = points[(points[:, 1] >= start) & (points[:, 1] < stop)] - (0, start)
            widths = np.full(len(inside), WHOLE_CELL_PEAK)
            examples.append(
                Example(condition, image[:, start:stop], inside, WHOLE_CELL_WIDTH, widths, "whole cells")
            )
    return learn, judge
