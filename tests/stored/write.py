"""Write small samples of all that users store, as `NAME.zip` beside this file.

    python tests/stored/write.py NAME

Run it once for a release that changes a format. Its images are simulated. `expected.json` holds what that
release made of the samples.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

import screen
from screen.simulation.patterns import in_band, scatter
from screen.simulation.render import render

SHAPE = (96, 160)


def scratch_screen(rng):
    rows = []
    for kind in ("images", "dots"):
        Path("dotted", kind).mkdir(parents=True)
    for well, time in np.ndindex(4, 2):
        dots, name = scatter("even", SHAPE, 11, rng), f"{well}_{time}"
        dots = dots[~in_band(dots, SHAPE, 64 - time * (30 - 6 * well), np.pi / 2)]
        tifffile.imwrite(
            f"dotted/images/{name}.tif", (render(dots, SHAPE, "nuclei", 8, rng) >> 6).astype("u1")
        )
        pd.DataFrame(dots, columns=["y", "x"]).to_csv(f"dotted/dots/{name}.csv", index=False)
        rows.append((f"dotted/images/{name}.tif", "P1", f"A0{well + 1}", 24 * time))
    pd.DataFrame(rows, columns=["path", "plate", "well", "time_h"]).to_csv("manifest.csv", index=False)
    Path("map.csv").write_text(
        "well,perturbation,role\nA1,mock,negative\nA2,mock,negative\nA3,mock,negative\nA4,drug,sample\n"
    )
    screen.run("manifest.csv", "kept/scratch", platemap="map.csv", pixel_size=1.25, workers=1)
    screen.train(
        "dotted", "kept/detector.safetensors", train={"steps": 400, "network": {"widths": (8, 8, 8)}}
    )


def scaffolds():
    experiment = {"conditions": {"porous": (8, 2)}, "specimens": 1, "shape": (16, 48, 48)}
    manifest = screen.simulate("stacks", assay="scaffold", scaffold=experiment)
    screen.run(manifest, "kept/scaffold", assay="scaffold", platemap="stacks/platemap.csv", workers=1)
    shutil.copy(sorted(Path("stacks/images").iterdir())[-1], "kept/stack.tif")
    screen.segment("kept/stack.tif", "kept/loose")
    recipe = {"steps": 500, "epochs": 1, "widths": (8, 8)}
    screen.train("stacks", "kept/segmenter.safetensors", task="segment", segmenter=recipe)
    shutil.rmtree("stacks/masks")
    recipe = {"steps": 200, "epochs": 1, "distil": False, "gan": {"network": {"width": 4, "crop": 16}}}
    screen.train("stacks", "kept/gan.safetensors", task="segment", segmenter=recipe, diameter=11)


def observe(kept, scratch):
    """Open each sample, and return a few figures from it."""
    plate = screen.open_plate(kept / "scratch/images/P1.ome.zarr")
    tifffile.imwrite(image := scratch / "image.tif", plate[0, 0, 0, 0, 0].to_numpy())
    seen = {
        "pixels": int(plate.sum()),
        "cells": len(screen.detect(image, model=kept / "detector.safetensors", diameter=8)),
    }
    for name in ("segmenter", "gan"):
        nuclei = screen.segment(
            kept / "stack.tif", scratch / name, model=kept / f"{name}.safetensors", diameter=11
        )
        seen[name] = float(nuclei.volume.sum())
    for table in sorted(path.parent for path in kept.glob("*/*/*.parquet") if path.parent.name != "points"):
        seen[f"{table.parent.name} {table.name}"] = len(screen.query(table.parent, f"from {table.name}"))
    return seen | {run: len(screen.status(kept / run).done) for run in ("scratch", "scaffold")}


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name(sys.argv[1])
    if archive.with_name(f"{archive.name}.zip").exists():
        sys.exit("That sample exists, and is never rewritten.")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        scratch_screen(np.random.default_rng(0))
        scaffolds()
        seen = observe(Path("kept"), Path())
        assert all(seen[name] for name in ("cells", "segmenter", "gan")), "a model finds nothing to compare"
        Path("kept/expected.json").write_text(json.dumps(seen))
        for report in Path("kept").glob("*/report.html"):
            report.unlink()
        shutil.make_archive(str(archive), "zip", "kept")
