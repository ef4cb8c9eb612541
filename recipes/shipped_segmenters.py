"""Rebuild a shipped segmenter.

    python recipes/shipped_segmenters.py DATA stacks screen/segmentation/stacks.safetensors
    python recipes/shipped_segmenters.py DATA flat screen/segmentation/flat.safetensors

DATA holds `volumes/bbbc050-train`, and `nuclei/dsb2018` and `nuclei/kromp2020` with their `splits.csv`.
No test image is read. docs/segmenters.md describes the data and the result.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import tifffile
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage
from shipped_model import training_nuclei

from screen.allocator import keep_freed_memory
from screen.ellipsoids import Packing, random_turn
from screen.learning.random_fields import texture
from screen.learning.split import hold_out
from screen.learning.weights import choose_device
from screen.segmentation.examples import Example
from screen.segmentation.nuclei import from_labels, typical_width
from screen.segmentation.recipe import DIAMETER, WIDTHS, SegmenterRecipe
from screen.segmentation.spec import SegmenterSpec
from screen.segmentation.training import CompactTrainer
from screen.segmentation.volume import Volume
from screen.simulation.scaffold import CELL_TYPES, grow_specimen, photograph

Split = tuple[list[Example], list[Example]]
RECIPES = {
    "stacks": SegmenterRecipe(
        steps=15000,
        epochs=3,
        shares={"embryos": 0.35, "scaffolds": 0.26, "ellipsoids": 0.2, "flattened": 0.13, "empty": 0.06},
        credit="Embryos labelled by Tokuoka et al., npj Syst Biol Appl 2020 (BBBC050, CC BY 3.0). "
        "The other stacks are simulated.",
    ),
    "flat": SegmenterRecipe(
        steps=3000,
        epochs=2,
        shares={"dsb2018": 0.55, "kromp2020": 0.3, "ellipsoids": 0.09, "empty": 0.06},
        credit="Nuclei labelled by Caicedo et al., Nat Methods 2019 (BBBC038, with fixes collected by "
        "K. Lopuhin) and by Kromp et al., Sci Data 2020 (S-BSST265). The other images are simulated.",
    ),
}
BIAS = {2: 0.25, 3: 0.1}
"""For stacks, it is what gives simulated spheres their true volume."""
JUDGED_EMBRYOS = ("Emb03", "Emb09")


def example(
    name: str, image: NDArray, labels: NDArray, spacing: tuple, stain: str, width: float = 11
) -> Example:
    labels = labels.astype(np.int32)
    return Example(name, Volume(image, spacing), typical_width(from_labels(labels)) or width, labels, stain)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def ellipsoids(name: str, axes: int, rng: Generator, flatness: float = 1) -> Example:
    """Nuclei from sparse to packed, sharp to blurred and clean to noisy, some with nucleoli.

    `flatness` is their thickness over their width. That of a cell that has spread on a surface is low.
    """
    width, step = rng.uniform(9, 20), log_uniform(rng, 1, 4.5)
    spacing = (min(step, flatness * width / 3.5), 1.0, 1.0)[-axes:]
    depth = 5.5 if flatness == 1 else flatness * rng.uniform(2, 8)
    sides = np.multiply((depth, 5.5, 5.5) if axes == 3 else (9, 9), width)
    shape = tuple(int(length / each) for length, each in zip(sides, spacing, strict=True))
    packing, stretch = Packing(shape, spacing, rng.uniform(0.02, 0.2)), rng.choice((1, rng.uniform(0.7, 1.6)))
    if flatness < 1:
        stretch = flatness
    elongation, spread, clustering = rng.choice((0, 0.15, 0.3)), rng.uniform(0, 0.22), rng.uniform(0, 0.9)
    for _ in range(int(log_uniform(rng, 4, 500) * flatness**2 + (flatness < 1))):
        semi_axes = random_turn(axes, rng) * rng.lognormal(0, elongation, axes).clip(0.6, 1.7)
        semi_axes *= width / 2 * rng.lognormal(0, spread)
        semi_axes[0] *= stretch
        near = packing.placed and rng.random() < clustering
        centre = packing.beside_another(semi_axes, rng, 1.4) if near else rng.random(axes) * shape * spacing
        packing.add(centre, semi_axes, rng.normal(0, elongation / 2))

    def field(grain: float) -> NDArray:
        return texture(shape, np.divide(grain * width, spacing), rng)

    brightness = np.append(0, rng.lognormal(0, rng.uniform(0, 0.45), len(packing.placed)))
    stain = brightness[packing.labels] * np.exp(rng.choice((0, 0.15, 0.35)) * field(rng.uniform(0.06, 0.15)))
    if rng.random() < 0.3:
        stain *= np.where((packing.depth > 0.17 * width) & (field(0.2) > 0.6), rng.uniform(0.1, 0.5), 1)
    if rng.random() < 0.15:
        stain *= 1 + rng.uniform(0.3, 1.5) * (packing.depth < 0.1 * width)
    if rng.random() < 0.5:
        halo = ndimage.gaussian_filter(stain, np.divide(0.4 * width, spacing))
        stain += rng.uniform(0, 0.8) * halo + rng.uniform(0, 0.3) * np.exp(0.4 * field(rng.uniform(0.4, 2)))
    blur = rng.choice((0, 0.03, 0.05, 0.08)) * width * np.array([rng.uniform(1, 3), 1, 1][-axes:]) / spacing
    blur[0] *= flatness**0.5
    image = photograph(stain / max(1, stain.max() / 3), blur, log_uniform(rng, 3, 3000), rng)
    return example(
        name, image, packing.labels, spacing, "ellipsoids" if flatness == 1 else "flattened", width
    )


def empty(name: str, axes: int, rng: Generator) -> Example:
    """Noise alone: white, filtered, or of a few photons."""
    shape, spacing = (32, 72, 72) if axes == 3 else (160, 160), (rng.uniform(1, 3), 1.0, 1.0)[-axes:]
    noise = rng.poisson(log_uniform(rng, 0.02, 100), shape).astype(np.float32)
    if rng.random() < 0.5:
        noise = ndimage.gaussian_filter(noise, [0, *[rng.uniform(0.4, 1.0)] * 2][-axes:])
    return example(name, noise, np.zeros(shape), spacing, "empty", log_uniform(rng, 4, 24))


def scaffold(name: str, rng: Generator) -> Example:
    voxel = (rng.uniform(0.83, 3), *[rng.uniform(0.55, 1.0)] * 2)
    shape = tuple(int(length / step) for length, step in zip((48, 120, 120), voxel, strict=True))
    kind, count = list(CELL_TYPES.values())[rng.integers(3)], rng.choice((0, 5, 30, 60, 150, 300))
    specimen = grow_specimen(shape, voxel, count, kind, rng, rng.uniform(0.1, 0.7), rng.uniform(45, 200))
    return example(name, specimen.image, specimen.labels, voxel, "scaffolds", kind.diameter / voxel[1])


def stacks(data: Path, rng: Generator) -> Split:
    embryos = [
        example(
            p.stem,
            tifffile.imread(p),
            tifffile.imread(p.parents[1] / "masks" / p.name),
            (1.75, 0.8, 0.8),
            "embryos",
        )
        for p in sorted((data / "volumes" / "bbbc050-train" / "images").glob("*.tif"))
    ]
    simulated = [scaffold(f"{n}", rng) for n in range(70)] + [ellipsoids(f"{n}", 3, rng) for n in range(180)]
    simulated += [ellipsoids(f"{n}", 3, rng, log_uniform(rng, 0.2, 0.6)) for n in range(160)]
    learn, judge = hold_out(simulated, 0.06, seed=0)
    for each in embryos:
        (judge if each.name.startswith(JUDGED_EMBRYOS) else learn).append(each)
    return learn + [empty(f"{n}", 3, rng) for n in range(40)], judge


def flat(data: Path, rng: Generator) -> Split:
    real = [
        example(dotted.name, dotted.image, mask, (1.0, 1.0), name)
        for name in ("dsb2018", "kromp2020")
        for dotted, mask in training_nuclei(data / "nuclei" / name)
    ]
    learn, judge = hold_out(real, 0.1, seed=0)
    return learn + [draw(f"{n}", 2, rng) for draw in (ellipsoids, empty) for n in range(100)], judge


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("kind", choices=RECIPES)
    parser.add_argument("model", type=Path)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    keep_freed_memory(4096)
    torch.set_num_threads(1)
    axes, recipe = 3 if options.kind == "stacks" else 2, RECIPES[options.kind]
    split = (stacks if axes == 3 else flat)(options.data, np.random.default_rng(0))
    spec = SegmenterSpec(
        axes=axes,
        diameter=DIAMETER[axes],
        widths=WIDTHS[axes],
        bias=BIAS[axes],
        saw_labels=True,
        credit=recipe.credit,
    )
    CompactTrainer(*split, recipe, spec, None, choose_device("auto")).fit(options.model)
    print(f"{options.model.name}: {time.process_time() / 60:.1f} CPU minutes")


if __name__ == "__main__":
    main()
