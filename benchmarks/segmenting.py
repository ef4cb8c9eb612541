"""Segmentation of nuclei, with and without labels, beside a threshold; and its speed.

    python benchmarks/segmenting.py DATA MODELS [SECTION...] [--effort 1]

DATA holds the public sets that docs/segmenters.md lists. MODELS keeps the label-free models, and one that
is there is not trained again. Those see no mask, and they and the threshold are told each image's median
width. The shipped model is told nothing.
"""

import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
import torch
from sections import run_sections

import screen
from screen.allocator import keep_freed_memory
from screen.plates.images import read_image
from screen.scaffold.shapes import without_fragments
from screen.segmentation.adgan import Translator
from screen.segmentation.examples import Example
from screen.segmentation.label_free import train_label_free
from screen.segmentation.nuclei import from_labels, paint, typical_width
from screen.segmentation.recipe import SegmenterRecipe
from screen.segmentation.scoring import compare, summarise
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.spec import GanSpec, read_segmenter
from screen.segmentation.threshold import baseline
from screen.segmentation.volume import Volume
from screen.settings import Settings
from screen.simulation.scaffold import CELL_TYPES, grow_specimen
from screen.verbs.segment import find_nuclei

GAN_STEPS, DISTIL_STEPS = {2: 1200, 3: 2400}, {2: 2000, 3: 8000}
VOXEL = (1.3, 0.83, 0.83)
TRAINING_COUNTS = 120, 300, 200, 120
SPEED_TARGET = 20


def example(name, image, labels, spacing):
    labels = labels.astype(np.int32)
    return Example(name, Volume(image, spacing), typical_width(from_labels(labels)), labels)


def stacks(options, name, spacing):
    return [
        example(
            path.stem, tifffile.imread(path), tifffile.imread(path.parents[1] / "masks" / path.name), spacing
        )
        for path in sorted((options.data / "volumes" / name / "images").glob("*.tif"))
    ]


def specimens(kind, seed, counts=(120, 300, 200, 160)):
    rngs = (np.random.default_rng([seed, n]) for n in range(len(counts)))
    return [
        grow_specimen((40, 192, 192), VOXEL, n, CELL_TYPES[kind], rng)
        for n, rng in zip(counts, rngs, strict=True)
    ]


def label_free(options, name, examples, seed=0, distil=True):
    """Return the GAN that learnt from these images, or the segmenter distilled from it."""
    axes, path = (
        examples[0].labels.ndim,
        options.models / f"{name}-{seed}-{'compact' if distil else 'gan'}.safetensors",
    )
    if not path.exists():
        gan = label_free(options, name, examples, seed, distil=False) if distil else None
        steps, began = (
            round(options.effort * (DISTIL_STEPS if distil else GAN_STEPS)[axes]),
            time.process_time(),
        )
        recipe = SegmenterRecipe(steps=steps, epochs=4, seed=seed, distil=distil)
        train_label_free(
            [replace(each, labels=None) for each in examples], recipe, gan, torch.device("cpu"), path, True
        )
        print(
            f"{path.stem}: {steps} steps in {(time.process_time() - began) / 60:.1f} CPU minutes", flush=True
        )
    return Segmenter.load(read_segmenter(path, axes))


def told(segment):
    least = Settings().scaffold.fragment_below
    return lambda e: without_fragments(segment(e.volume, e.diameter), e.volume.spacing, least * e.diameter)


def shipped(each):
    return find_nuclei(
        Segmenter.load(read_segmenter(None, each.labels.ndim)), each.volume, Settings(), each.name
    )


def scored(data, examples, methods):
    for method, segment in ({"threshold": told(baseline)} | methods).items():
        labels = [paint(segment(each), each.labels.shape) for each in examples]
        scores = summarise(
            [compare(found, each.labels) for found, each in zip(labels, examples, strict=True)]
        )
        yield {"data": data, "method": method} | scores, labels


def rows(*arguments):
    return [row for row, _ in scored(*arguments)]


def hacat(options):
    """Flat images: the AD-GAN paper's 26 to learn from, and its 15 to test on."""
    folder = options.data / "nuclei" / "kromp2020"
    images = [
        example(
            str(n), *(read_image(folder / kind / f"normal_{n}.png") for kind in ("images", "masks")), (1, 1)
        )
        for n in range(41)
    ]
    methods = {
        f"GAN, seed {seed}": told(label_free(options, "hacat", images[:26], seed, False).segment)
        for seed in range(3)
    }
    methods["label-free, distilled"] = told(label_free(options, "hacat", images[:26]).segment)
    return rows("HaCaT test", images[26:], methods | {"shipped": shipped})


def embryos(options):
    """BBBC050's test embryos, which come from another microscope than its training ones."""
    learnt = label_free(options, "embryos", stacks(options, "bbbc050-train", (1.75, 0.8, 0.8)))
    methods = {"label-free, distilled": told(learnt.segment), "shipped": shipped}
    return rows("bbbc050-test", stacks(options, "bbbc050-test", (2.0, 0.8, 0.8)), methods)


def gonuclear(options):
    """One plant stack. The label-free model learns from that very image."""
    examples = stacks(options, "gonuclear", (0.284, 0.127, 0.127))
    methods = {
        "label-free, distilled": told(label_free(options, "gonuclear", examples).segment),
        "shipped": shipped,
    }
    return rows("gonuclear", examples, methods)


def _scaffold_examples(grown):
    return [example(str(n), each.image, each.labels, VOXEL) for n, each in enumerate(grown)]


def scaffolds(options):
    """Simulated scaffolds. The label-free model learns from other specimens, of the first cell type alone."""
    learnt, found = (
        label_free(options, "scaffolds", _scaffold_examples(specimens("epithelial", 0, TRAINING_COUNTS))),
        [],
    )
    for kind in CELL_TYPES:
        grown, methods = (
            specimens(kind, 1),
            {"label-free, distilled": told(learnt.segment), "shipped": shipped},
        )
        for row, labels in scored(kind, _scaffold_examples(grown), methods):
            counts = np.array(
                [[each.max(), truth.labels.max()] for each, truth in zip(labels, grown, strict=True)]
            )
            fibre = sum(
                (
                    2 * np.bincount(each.ravel(), (truth.fibres & (truth.labels == 0)).ravel())
                    > np.bincount(each.ravel())
                )[1:].sum()
                for each, truth in zip(labels, grown, strict=True)
            )
            errors = counts[:, 0] / counts[:, 1] - 1
            found.append(
                row | {"worst count error": max(errors, key=abs), "share fibre": fibre / counts[:, 0].sum()}
            )
    return found


def seams(options):
    """Labels in tiles of 64 px against those of the whole stack, and the nuclei found in bare noise."""
    learn, [stack] = (
        _scaffold_examples(specimens("epithelial", *how)) for how in ((0, TRAINING_COUNTS), (1, [200]))
    )
    noise, found = Volume(np.random.default_rng(0).normal(100, 5, (40, 128, 128)), VOXEL), []
    for name, distil in (("GAN", False), ("distilled", True)):
        segmenter = label_free(options, "scaffolds", learn, distil=distil)
        tiled, whole = (
            paint(segmenter.segment(stack.volume, stack.diameter, tile), stack.labels.shape)
            for tile in (64, 2560)
        )
        in_noise = len(segmenter.segment(noise, stack.diameter))
        found.append({"model": name} | summarise([compare(tiled, whole)]) | {"in noise": in_noise})
    return found


def growth(_):
    """A simulated 2.5-fold growth, through `run` with the shipped model."""
    with tempfile.TemporaryDirectory() as scratch:
        experiment = {"conditions": {"porous": (120, 2.5)}, "specimens": 4, "between_specimens": 0}
        manifest = screen.simulate(Path(scratch, "files"), assay="scaffold", scaffold=experiment, seed=1)
        screen.run(
            manifest,
            out := Path(scratch, "out"),
            assay="scaffold",
            platemap=manifest.with_name("platemap.csv"),
        )
        return screen.query(
            out, "select time_h, mean_nuclei, fold_change, fold_low, fold_high from scaffolds"
        )


def speed(_):
    """A simulated 64 x 512 x 512 stack on one core: `segment`, and the published network's forward pass."""
    voxel = (0.83,) * 3
    with tempfile.TemporaryDirectory() as scratch:
        seconds = []
        for n in range(3):
            image = grow_specimen(
                (64, 512, 512), voxel, 1500, CELL_TYPES["epithelial"], np.random.default_rng(n)
            ).image
            tifffile.imwrite(path := Path(scratch, f"{n}.tif"), image)
            began = time.perf_counter()
            nuclei = screen.segment(path, Path(scratch, "out"), voxel_size=voxel, device="cpu")
            seconds.append(time.perf_counter() - began)
    # The paper cuts such a stack into 16 patches. The first pass, like the first stack, is start-up.
    network, patch, passes = (
        Translator(3, GanSpec(width=32, blocks=4, kernel=7)),
        torch.zeros(1, 1, 64, 128, 128),
        [],
    )
    with torch.inference_mode():
        for _ in range(2):
            began = time.perf_counter()
            network(patch.normal_())
            passes.append(time.perf_counter() - began)
    ours, published = np.mean(seconds[1:]), 16 * passes[1]
    return [
        {
            "nuclei": len(nuclei),
            "file to table, s": ours,
            "published, s": published,
            "ratio": published / ours,
            "target": SPEED_TARGET,
        }
    ]


if __name__ == "__main__":
    logging.getLogger("screen.learning").addHandler(logging.StreamHandler())
    logging.getLogger("screen.learning").setLevel(logging.INFO)
    keep_freed_memory(4096)
    torch.set_num_threads(1)
    run_sections(
        __doc__,
        (hacat, embryos, gonuclear, scaffolds, seams, growth, speed),
        ("data", {"type": Path}),
        ("models", {"type": Path}),
        ("--effort", {"type": float, "default": 1, "help": "multiplies the steps of training"}),
    )
