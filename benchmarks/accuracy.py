"""Detection accuracy of the shipped model, beside CellProfiler and the published network.

    python benchmarks/accuracy.py DATA YARDSTICK [SECTION...] [--paper MODEL] [--cellprofiler PYTHON SCRIPT]

DATA holds the public sets that docs/model.md lists. YARDSTICK is the scoring script that every detector
is held to; docs/model.md gives its protocol. No diameter is given to the shipped model anywhere.
"""

import importlib.util
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from plates import field
from sections import in_scratch, run_sections

import screen
from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.scoring import match
from screen.detection.sizing import estimate_diameter
from screen.detection.spec import read_model
from screen.learning.grid import Grid
from screen.learning.tally import Tally
from screen.plates.images import read_image
from screen.simulation.render import photograph, render
from screen.simulation.stains import Junctions, paint_junctions

sys.path.insert(0, str(Path(__file__).parents[1] / "recipes"))
from scenes import scatter

SETS = ("dsb2018", "kromp2020")
USUAL = Junctions(reach=3.0)
HARD_OUTLINES = {
    # Each lies beyond the range that training draws from, which is in the comment.
    "dim": (replace(USUAL, cytoplasm=0.8), 25),  # cytoplasm to 0.7; 40 photons or more
    "broken": (replace(USUAL, broken=0.25), 300),  # to 0.2
    "irregular": (replace(USUAL, warp=0.13, zigzag=0.03, size_spread=0.45), 300),  # to 0.12, 0.025 and 0.4
    "uneven": (replace(USUAL, unevenness=0.65), 300),  # to 0.55
}


def load_yardstick(path):
    spec = importlib.util.spec_from_file_location("yardstick", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def detectors(options):
    """Return, by name, functions that write the cells of a folder of images to a CSV file."""
    found = {"shipped": lambda folder, out: screen.detect(folder, out)}
    if options.paper:
        found["published network"] = lambda folder, out: screen.detect(folder, out, model=options.paper)
    if options.cellprofiler:
        found["CellProfiler"] = lambda folder, out: subprocess.run(
            [*options.cellprofiler, out, *sorted(folder.glob("*.tif"))], check=True, capture_output=True
        )
    return found


def nuclei(options, scratch):
    """F1 within half a diameter on the test splits. The peers know only one size, 8 px."""
    yardstick, rows = load_yardstick(options.yardstick), []
    for name in SETS:
        for diameter in (8, 5, 16, 40):
            folder = scratch / f"{name}-{diameter}"
            yardstick.write(yardstick.test_samples(options.data / "nuclei" / name), folder, diameter)
            for who, detect in list(detectors(options).items())[: None if diameter == 8 else 1]:
                detect(folder, out := folder / f"{who}.csv")
                f1, precision, recall = yardstick.score(folder, out, diameter / 2, diameter)
                rows.append(
                    {
                        "set": name,
                        "px": diameter,
                        "detector": who,
                        "f1": f1,
                        "precision": precision,
                        "recall": recall,
                    }
                )
    return rows


def outlines(options, scratch):
    """F1 within a quarter of a cell's width, on simulated outlines harder than any in training."""
    rows, tallies = [], {}
    for number, (name, (look, photons)) in enumerate(HARD_OUTLINES.items()):
        (folder := scratch / name).mkdir()
        rng, truth = np.random.default_rng([2020, number]), {}
        for n in range(4):
            stain, cells = paint_junctions(scatter(480, 17.7, 15, rng), 20, (480, 480), look, rng)
            drawn, grid = (
                Example.from_mask("", photograph(stain, rng, 1.0, photons, 0.2), cells + 1),
                Grid.scaled((480, 480), 0.5),
            )
            tifffile.imwrite(
                path := folder / f"{n}.tif", grid.read(drawn.image, grid.whole).round().astype(np.uint16)
            )
            truth[str(path)] = grid.from_source(drawn.points), drawn.diameter / 2
        for who, detect in detectors(options).items():
            detect(folder, out := folder / f"{who}.csv")
            found, tally = pd.read_csv(out), Tally()
            for path, (points, width) in truth.items():
                matches = match(found[found.image == path][["y", "x"]].to_numpy(), points, width / 4)
                tally = tally.plus(matches.inside((240, 240), width / 2).tally)
            tallies[who] = tallies.get(who, Tally()).plus(tally)
            rows.append({"rendering": name, "detector": who, "f1": tally.f1})
    return rows + [{"rendering": "all", "detector": who, "f1": tally.f1} for who, tally in tallies.items()]


def junctions(options, _):
    """The size estimate on real junction stains, beside the width that their count implies."""
    detector, rows = Detector.load(read_model(None)), []
    images = {
        path.stem: read_image(path)
        for path in sorted((options.data / "membranes" / "mdck-zo1").glob("*.png"))
    }
    diameter = estimate_diameter(detector, images.values()).diameter
    for name, image in images.items():
        count = len(detector.detect(image, diameter).points)
        rows.append(
            {
                "image": name,
                "estimate": diameter,
                "cells": count,
                "width by count": np.sqrt(4 * image.size / count / np.pi),
            }
        )
    return rows


def whole_cells(options, scratch):
    """A whole-cell stain against its field's model-labelled nuclei, in wells left out of training."""
    conditions = {"A1": "untreated", "B1": "IgG-150", "C1": "Taxol10nM", "D1": "stopper"}
    folder = (options.data / "migration" / "mda231").resolve()
    for stain in ("c1", "c3"):
        paths = [folder / f"MDA231_{condition}_2_{stain}.tif" for condition in conditions.values()]
        pd.DataFrame({"path": paths, "plate": "p", "well": list(conditions)}).to_csv(scratch / f"{stain}.csv")
        screen.run(scratch / f"{stain}.csv", scratch / stain)
    wells, cells = (
        [screen.query(scratch / s, f"from {t} order by well") for s in ("c1", "c3")]
        for t in ("wells", "cells")
    )
    rows, pooled = [], Tally()
    for condition, by_nuclei, by_cells in zip(
        conditions.values(), *(table.itertuples() for table in wells), strict=True
    ):
        truth, found = (table[table.well == by_nuclei.well][["y", "x"]].to_numpy() for table in cells)
        pooled = pooled.plus(tally := match(found, truth, 8).tally)
        gaps = {"gap by nuclei": by_nuclei.wound_fraction, "gap by cells": by_cells.wound_fraction}
        rows.append({"well": condition, "f1": tally.f1, "count ratio": len(found) / len(truth), **gaps})
    return [*rows, {"well": "pooled", "f1": pooled.f1}]


def robustness(options, _):
    """The change in count when a real image, and a simulated one, is stored otherwise or spoilt."""
    detector, rows = Detector.load(read_model(None)), []
    real = read_image(options.data / "migration" / "mda231" / "MDA231_IgG-150_3_c1.tif")
    for name, eight in {"real": real, "simulated": (field((512, 1392), 0)[0] // 16).astype(np.uint8)}.items():
        (y, x), twelve = np.indices(eight.shape), eight * 16.0
        versions = {
            "8 bits": eight,
            "12 bits": twelve,
            "16 bits": eight * 257.0,
            "offset": twelve + 2000,
            "hot pixels": np.where(np.random.default_rng(0).random(eight.shape) < 1e-3, 65535, twelve),
            "fibre": twelve + 20000 * np.exp(-0.5 * ((y - 0.4 * x - 40 * np.sin(x / 120)) / 2.5) ** 2),
            "threefold shading": (twelve + 300) * (1 + 2 * x / x.max()),
        }
        counts = {
            k: len(detector.detect(v, estimate_diameter(detector, [v]).diameter).points)
            for k, v in versions.items()
        }
        rows += [
            {"image": name, "version": k, "cells": n, "change": n / counts["8 bits"] - 1}
            for k, n in counts.items()
        ]
    return rows


def training(options, scratch):
    """Fine-tuning on simulated phase contrast, scored on other images within half a cell's width."""
    rng, width = np.random.default_rng(0), 18
    for split, count in (("train", 28), ("test", 8)):
        for kind in ("images", "dots"):
            (scratch / split / kind).mkdir(parents=True)
        for n in range(count):
            points = scatter(512, rng.uniform(1, 1.3) * width, 0.8 * width, rng, patchy=n % 2)
            points = points[((points >= 0) & (points <= 511)).all(axis=1)]
            tifffile.imwrite(
                scratch / split / "images" / f"{n}.tif", render(points, (512, 512), "phase", width, rng)
            )
            pd.DataFrame(points, columns=["y", "x"]).to_csv(scratch / split / "dots" / f"{n}.csv")
    dots = sum(len(pd.read_csv(path)) for path in (scratch / "train" / "dots").iterdir())
    screen.train(
        scratch / "train", model := scratch / "phase.safetensors", minutes=options.minutes, device="cpu"
    )
    rows = []
    for name, path in (("shipped", None), (f"fine-tuned for {options.minutes:g} min", model)):
        # Unless it is told that they are stained, the shipped model refuses these images.
        contrast = "auto" if path else "stain"
        found, tally = screen.detect(scratch / "test" / "images", model=path, contrast=contrast), Tally()
        for truth in (scratch / "test" / "dots").iterdir():
            points = found[found.image.str.endswith(f"/{truth.stem}.tif")][["y", "x"]].to_numpy()
            tally = tally.plus(match(points, pd.read_csv(truth)[["y", "x"]].to_numpy(), width / 2).tally)
        rows.append({"model": name, "dots": dots, "f1": tally.f1})
    return rows


if __name__ == "__main__":
    run_sections(
        __doc__,
        map(in_scratch, (nuclei, outlines, junctions, whole_cells, robustness, training)),
        ("data", {"type": Path}),
        ("yardstick", {"type": Path}),
        ("--paper", {"type": Path, "metavar": "MODEL", "help": "from recipes/shipped_model.py --paper"}),
        ("--cellprofiler", {"nargs": 2, "metavar": ("PYTHON", "SCRIPT"), "help": "see docs/benchmarks.md"}),
        ("--minutes", {"type": float, "default": 5, "help": "for the training section"}),
    )
