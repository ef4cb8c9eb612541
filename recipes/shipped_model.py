"""Rebuild the shipped detector, or train the published network on the same images.

    python recipes/shipped_model.py DATA screen/detection/cells.safetensors
    python recipes/shipped_model.py DATA paper.safetensors --paper STEPS

DATA holds `nuclei/dsb2018` and `nuclei/kromp2020`, each with `images/`, `masks/` and `splits.csv`, and
`migration/mda231`. No test image is read. docs/model.md describes the data and the result.
"""

import argparse
import csv
import logging
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import scenes
import torch
from numpy.typing import NDArray

from screen.allocator import keep_freed_memory
from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.networks import load_network
from screen.detection.recipe import Recipe
from screen.detection.spec import NETWORK_DIAMETER, NetworkSpec, read_model
from screen.detection.training import Trainer
from screen.learning.grid import Grid
from screen.learning.split import hold_out
from screen.learning.weights import choose_device, save_model
from screen.plates.images import read_image
from screen.settings import load_settings

RECIPE = Recipe(
    network=NetworkSpec(),
    steps=56_000,
    epochs=8,
    learning_rate=4e-3,
    shares={
        "dsb2018": 0.21,
        "kromp2020": 0.11,
        "crowds": 0.14,
        "drawn nuclei": 0.08,
        "outlines": 0.19,
        "mixed": 0.04,
        "drawn cells": 0.03,
        "whole cells": 0.12,
        "empty": 0.08,
    },
    emphasis={"whole cells": 2.0},
    credit=(
        "Nuclei labelled by Caicedo et al., Nat Methods 2019 (BBBC038, with fixes collected by K. "
        "Lopuhin) and by "
        "Kromp et al., Sci Data 2020 (S-BSST265). Whole-cell images by Juarez et al. "
        "2017 (doi:10.1101/130526), "
        "model-labelled. Outlines are simulated."
    ),
)
SCENES = 700
WHOLE_CELL_WIDTH, WHOLE_CELL_PEAK = 13.0, 17.0
"""In mda231's pixels. A nucleus cannot be placed exactly from its cell, so its peak is made wider."""
WIDENING = 1.28
"""The size head puts the whole cells that it learnt from at about 10.3 px. Only they get low scores."""
Split = tuple[list[Example], list[Example]]
"""Images to learn from, and images to judge on."""


def training_nuclei(folder: Path) -> Iterator[tuple[Example, NDArray]]:
    with (folder / "splits.csv").open() as file:
        names = [row["id"] for row in csv.DictReader(file) if row["split"] == "train"]
    for name in names:
        image, mask = (read_image(folder / kind / f"{name}.png") for kind in ("images", "masks"))
        yield Example.from_mask(name, image, mask, folder.name), mask


def nuclei_and_scenes(data: Path, count: int) -> Split:
    """Return real nuclei, and about `9 * count` simulated scenes."""
    real = [pair for name in ("dsb2018", "kromp2020") for pair in training_nuclei(data / "nuclei" / name)]
    masks, rng = {example.name: mask for example, mask in real}, np.random.default_rng(0)
    learn, judge = hold_out([example for example, _ in real], RECIPE.held_out, seed=0)
    # The second set has a tenth of the images and more of the variety, so it is cut out five times over.
    sources = learn + 4 * [example for example in learn if example.stain == "kromp2020"]
    piles = [
        pile for example in sources if len(pile := scenes.cut_out(example, masks[example.name], rng)) >= 8
    ]
    for n in range(count):
        for k in range(2):
            chosen = rng.choice(len(piles), rng.choice((1, 1, 2, 4)))
            learn.append(scenes.crowd(f"crowd {n} {k}", [piece for i in chosen for piece in piles[i]], rng))
            learn.append(scenes.outlines(f"outlines {n} {k}", rng))
        learn.append(scenes.nuclei(f"nuclei {n}", rng))
        learn += [scenes.empty(f"empty {n} {k}", rng) for k in range(2)]
        if n % 2:
            kinds = scenes.tissue, scenes.mixed, scenes.whole_cells
            learn += [draw(f"{draw.__name__} {n}", rng) for draw in kinds]
        if n % 6 == 0:
            learn.append(scenes.outlines(f"close-up {n}", rng, rng.uniform(45, 110), side=448))
    return learn, judge + [scenes.outlines(f"judged outlines {n}", rng) for n in range(20)]


def whole_cells(folder: Path, labeller: Detector) -> Split:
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


def as_published(example: Example) -> Example:
    """Return an example like the paper's: cells of one size, 12 bits, in a nuclear or a mixed set."""
    grid = Grid.scaled(example.image.shape, NETWORK_DIAMETER / (example.diameter or NETWORK_DIAMETER))
    image = grid.read(example.image, grid.whole) * (16 if example.image.dtype == np.uint8 else 1)
    stain = "mix" if example.stain in ("outlines", "mixed") else "nuclei"
    return replace(
        example, image=image, points=grid.from_source(example.points), diameter=NETWORK_DIAMETER, stain=stain
    )


def fit(split: Split, recipe: Recipe, path: Path) -> None:
    began = time.process_time()
    spec = Trainer(*split, recipe, None, choose_device("auto")).fit(path)
    print(
        f"{path.name}: {(time.process_time() - began) / 60:.1f} CPU minutes; held out: {spec.scores}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument(
        "--paper", type=int, metavar="STEPS", help="train the published network for this many steps"
    )
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    keep_freed_memory(4096)
    torch.set_num_threads(1)
    if options.paper:
        config = Path(__file__).parents[1] / "configs" / "deepscratch-paper.yaml"
        recipe = load_settings(
            config,
            {"train": {"steps": options.paper, "epochs": -(-options.paper // 100), "credit": RECIPE.credit}},
        ).train
        used = ("dsb2018", "kromp2020", "outlines", "mixed")
        learn, judge = (
            [as_published(e) for e in part if e.stain in used]
            for part in nuclei_and_scenes(options.data, 150)
        )
        return fit((learn, judge), recipe, options.model)
    learn, judge = nuclei_and_scenes(options.data, SCENES)
    with tempfile.TemporaryDirectory() as scratch:
        fit(
            (learn, judge),
            RECIPE.model_copy(update={"steps": 3000, "epochs": 1}),
            first := Path(scratch, "labeller"),
        )
        more = whole_cells(options.data / "migration" / "mda231", Detector.load(read_model(first)))
    fit((learn + more[0], judge + more[1]), RECIPE, options.model)
    model = read_model(options.model)
    save_model(
        load_network(model), model.spec.model_copy(update={"unsure_widening": WIDENING}), options.model
    )


if __name__ == "__main__":
    main()
