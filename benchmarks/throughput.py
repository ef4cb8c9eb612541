"""Time a Zarr plate to finished tables, beside the paper's recipe and CellProfiler on the same cores.

    python benchmarks/throughput.py [--images 768] [--cellprofiler PYTHON SCRIPT] [--json FILE]

The images are simulated and all distinct: 512 x 1392, with about 3,000 nuclei 8 px wide. `run` is timed
as a command with no options, on a small plate and on a large one. The difference gives the cost of one
more image, and the rest is start-up. The peers run on one core, and are granted perfect scaling.
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from plates import write_screen

import screen
from screen.engine.folder import RunFolder
from screen.engine.local import usable_cores
from screen.stopwatch import Stopwatch

SHAPE, GAPS = (512, 1392), (0.35, 0.18)
SMALL = 48
TARGET = 35


def paper_recipe(paths):
    """Return the median seconds an image of the published network and wound filters, written plainly.

    The weights are untrained, which costs the same, so the wound is drawn round our detector's cells.
    """
    import torch
    from scipy import ndimage

    from screen.detection.networks import Published

    torch.set_num_threads(1)
    network, disc, times = Published(48, residual=False), np.hypot(*np.ogrid[-17:18, -17:18]) <= 17, []
    for path in paths:
        cells = screen.detect(path, diameter=8, device="cpu")[["y", "x"]].to_numpy().round().astype(int)
        began = time.perf_counter()
        with torch.no_grad():
            belief = network(torch.from_numpy(tifffile.imread(path) / np.float32(4095))[None, None])
            belief = belief / belief.max()
            torch.nonzero((belief == torch.nn.functional.max_pool2d(belief, 3, 1, 1)) & (belief > 0.05))
        inferred = time.perf_counter()
        occupied = np.zeros(SHAPE)
        occupied[tuple(cells.T)] = 1
        parts, _ = ndimage.label(ndimage.binary_opening(ndimage.uniform_filter(occupied, 13) < 1e-9, disc))
        np.bincount(parts.ravel())[1:].argmax()
        times.append((inferred - began, time.perf_counter() - inferred))
    return dict(zip(("network", "wound"), np.median(times[1:], axis=0).tolist(), strict=True))


def cellprofiler(command, paths, folder):
    """Run `command CELLS.csv IMAGE...`, which prints the CPU seconds an image of its detection."""
    said = subprocess.run([*command, folder / "peer.csv", *paths], check=True, capture_output=True, text=True)
    return float(re.findall(r"([\d.]+) CPU seconds", said.stdout)[-1])


def time_run(plate, out):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "screen", "run", plate, "-o", out], check=True, capture_output=True)
    return time.perf_counter() - began


def measure(folder, images, repeats, peer):
    plates = {}
    for count in (SMALL, images):
        manifest = folder / f"files-{count}" / "manifest.csv"
        if not manifest.exists():
            write_screen(manifest.parent, wells=count // 2, shape=SHAPE, gaps=GAPS, seed=count)
        [plates[count]] = screen.import_plates(manifest, folder / f"plate-{count}")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        runs = [
            {n: time_run(plate, f"{scratch}/{n}-{r}") for n, plate in plates.items()} for r in range(repeats)
        ]
        out, stages = Path(scratch, f"{images}-0"), Stopwatch()
        for receipt in RunFolder(out).receipts().values():
            stages.add(receipt.seconds)
        wells = pd.read_parquet(out / "wells")
    assert (wells.status == "ok").all(), "the timed run did not measure every well"
    small, large = (statistics.median(run[count] for run in runs) for count in (SMALL, images))
    each = (large - small) / (images - SMALL)
    samples = sorted(manifest.parent.glob("*.tif"))[:5]
    # A fresh process, so that the recipe is as anyone would run it, with none of our tuning.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        paper = pool.submit(paper_recipe, samples).result()
    return {
        "cores": usable_cores(),
        "images": images,
        "cells_an_image": float(wells.n_cells.mean()),
        "start_up_s": small - SMALL * each,
        "image_s": each,
        "stages_core_s": {stage: seconds / images for stage, seconds in stages.seconds.items()},
        "paper_core_s": paper,
        "cellprofiler_core_s": cellprofiler(peer, samples, folder) if peer else None,
    }


def describe(figures):
    core = figures["image_s"] * figures["cores"]
    stages = figures["stages_core_s"] | {
        "Dask, planning and idle": core - sum(figures["stages_core_s"].values())
    }
    paper, peer = sum(figures["paper_core_s"].values()), figures["cellprofiler_core_s"]
    print(f"{figures['images']} images of {figures['cells_an_image']:.0f} cells, on {figures['cores']} cores")
    print(f"start-up        {figures['start_up_s']:6.1f} s")
    print(f"one more image  {1e3 * figures['image_s']:6.1f} ms ({1 / figures['image_s']:.1f} a second)")
    print(f"of one core     {1e3 * core:6.1f} ms, of which")
    for stage, seconds in stages.items():
        print(f"  {stage:24}{1e3 * seconds:6.1f} ms")
    split = ", ".join(f"{name} {seconds:.2f}" for name, seconds in figures["paper_core_s"].items())
    print(
        f"the paper's recipe   {paper:.2f} s a core ({split}): {paper / core:.0f}x, "
        f"against a target of {TARGET}x"
    )
    print(
        f"CellProfiler's detection alone   {peer:.2f} s a core: {peer / core:.1f}x"
        if peer
        else "CellProfiler: not timed"
    )
    return paper / core >= TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--images", type=int, default=768, help=f"in the large plate; an even number over {SMALL}"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the simulated plates here, for next time")
    parser.add_argument(
        "--cellprofiler", nargs=2, metavar=("PYTHON", "SCRIPT"), help="see docs/benchmarks.md"
    )
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    if options.images <= SMALL or options.images % 2:
        parser.error(f"--images must be even, and over {SMALL}")
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(
            options.folder or Path(scratch), options.images, options.repeats, options.cellprofiler
        )
    if options.json:
        options.json.write_text(json.dumps(figures, indent=1))
    sys.exit(0 if describe(figures) else "The target was missed.")


if __name__ == "__main__":
    main()
