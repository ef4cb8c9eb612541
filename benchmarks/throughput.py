"""Time a Zarr plate to finished tables, on a GPU if there is one, beside the paper's recipe on one core.

    python benchmarks/throughput.py [-o FOLDER] [--device cpu] [--cellprofiler PYTHON SCRIPT]

It needs no data. The images are simulated and all distinct: 512 x 1392, with about 3,000 nuclei 8 px wide.
`run` is timed as a command, on a small plate and on a large screen. The difference gives the cost of one
more image, and the rest is start-up. Its cells are checked against those of float32 on the CPU.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from plates import write_screen
from stages import publish, stage_seconds

import screen
from screen.cores import usable_cores
from screen.detection.scoring import match
from screen.engine.folder import RunFolder
from screen.engine.local import visible_gpus

SHAPE, GAPS = (512, 1392), (0.35, 0.18)
SMALL, PLATE = 48, 192
"""Images in the small plate, and in each plate of the large screen."""
CPU_TARGET, GPU_TARGET, LEAST_AGREEMENT = 60, 300, 0.995
"""Times the paper's recipe; images a second on each GPU; and the F1 against float32, within 0.5 px."""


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


def arithmetic():
    """Return the detector's operations an image, and what one core does a second in a float32 product."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from screen.detection.networks import load_network
    from screen.detection.spec import read_model

    with FlopCounterMode(display=False) as counter:
        load_network(read_model(None))(torch.zeros(1, 1, *SHAPE))
    square, times = torch.rand(2048, 2048), []
    for _ in range(5):
        began = time.perf_counter()
        square @ square
        times.append(time.perf_counter() - began)
    return {
        "network_operations": counter.get_total_flops(),
        "core_float32_a_second": 2 * 2048**3 / min(times),
    }


def time_run(plates, out, device):
    """Return the command's seconds, and what it says that it computes on."""
    line, began = [sys.executable, "-m", "screen", "run", *plates, "-o", out], time.perf_counter()
    done = subprocess.run([*line, "--device", device], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began, re.search(r"Detecting with .*? on (.*)\.", done.stderr)[1]


def agreement(out, files):
    """Return the F1 of the run's cells in its first wells against the CPU's in float32."""
    cells = screen.query(out, "select well, y, x from cells where plate = 'p0' and time_h = 0")
    how, scores = {"diameter": RunFolder(out).record().diameter, "device": "cpu", "precision": "float32"}, []
    for well, found in list(cells.groupby("well"))[:12]:
        exact = screen.detect(files / f"p0_{well}_0.tif", **how)
        scores.append(match(*(each[["y", "x"]].to_numpy() for each in (found, exact)), 0.5).tally.f1)
    return float(np.mean(scores))


def stored(folder, images):
    manifest, plates = folder / f"files-{images}" / "manifest.csv", -(-images // PLATE)
    if not manifest.exists():
        write_screen(manifest.parent, plates, images // plates // 2, SHAPE, GAPS, seed=images)
    return screen.import_plates(manifest, folder / f"plates-{images}")


def measure(folder, images, options):
    plates, files = {count: stored(folder, count) for count in (SMALL, images)}, folder / f"files-{images}"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        runs = {count: [] for count in plates}
        for repeat, count in product(range(options.repeats), plates):
            seconds, device = time_run(
                plates[count], out := Path(scratch, f"{count}-{repeat}"), options.device
            )
            runs[count].append(seconds)
        wells, stages, agreed = (
            pd.read_parquet(out / "wells"),
            stage_seconds(out, images),
            agreement(out, files),
        )
    assert (wells.status == "ok").sum() == images, "the timed run did not measure every well"
    small, large = map(statistics.median, runs.values())
    each, samples = (large - small) / (images - SMALL), sorted(files.glob("*.tif"))[:5]
    # A fresh process, so that the recipe is as anyone would run it, with none of our tuning.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        paper, limit = pool.submit(paper_recipe, samples).result(), pool.submit(arithmetic).result()
    return limit | {
        "device": device,
        "cores": usable_cores(),
        "images": images,
        "cells_an_image": float(wells.n_cells.mean()),
        "agreement": agreed,
        "start_up_s": small - SMALL * each,
        "image_s": each,
        "stages_s": stages,
        "paper_core_s": paper,
        "cellprofiler_core_s": options.cellprofiler and cellprofiler(options.cellprofiler, samples, folder),
    }


def describe(figures, gpus):
    """Print the figures, and say whether the target is met. The peers are granted perfect scaling."""
    rate, core = 1 / figures["image_s"], figures["image_s"] * figures["cores"]
    paper, peer = sum(figures["paper_core_s"].values()), figures["cellprofiler_core_s"]
    operations = figures["network_operations"]
    print(
        f"{figures['images']:,} images of {figures['cells_an_image']:.0f} cells",
        f"start-up: {figures['start_up_s']:.1f} s",
        f"one more image: {1e3 * core:.1f} ms of one core, of {figures['cores']}",
        f"agreement with float32 on the CPU: F1 {figures['agreement']:.4f}",
        f"the network: {operations / 1e9:.2f} G operations, at "
        f"{operations / figures['stages_s']['infer'] / 1e9:.0f} G a second; a core's float32 product does "
        f"{figures['core_float32_a_second'] / 1e9:.0f}",
        f"the paper's recipe: {paper:.2f} s of one core, or {paper / core:.1f} times ours",
        f"CellProfiler's detection: {peer:.2f} s, or {peer / core:.1f} times ours"
        if peer
        else "CellProfiler's detection: not timed",
        f"target: {GPU_TARGET * gpus} images a second" if gpus else f"target: {CPU_TARGET} times the recipe",
        sep="\n",
    )
    return rate >= GPU_TARGET * gpus if gpus else paper / core >= CPU_TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-o", "--out", type=Path, help="a folder for figures.json and stages.png")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--plates", type=int, help=f"of {PLATE} images; by default 4, or 32 for each GPU")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the simulated plates here: 0.4 GB each")
    parser.add_argument(
        "--cellprofiler", nargs=2, metavar=("PYTHON", "SCRIPT"), help="see docs/benchmarks.md"
    )
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gpus = 0 if options.device == "cpu" else len(visible_gpus())
    if options.device == "cuda" and not gpus:
        parser.error("no GPU is visible")
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(
            options.folder or Path(scratch), PLATE * (options.plates or 32 * gpus or 4), options
        )
    publish(figures, f"{1 / figures['image_s']:.1f} images a second on {figures['device']}", options.out)
    met = describe(figures, gpus)
    if figures["agreement"] < LEAST_AGREEMENT:
        sys.exit("The cells differ from those of float32.")
    sys.exit(0 if met else "The target was missed.")


if __name__ == "__main__":
    main()
