"""The engine at a genome's size, on simulated images.

    python benchmarks/scale.py FOLDER [genome] [ceiling] [mosaic] [queries]

FOLDER needs about 10 GB, and keeps the inputs for next time. Memory is read from Linux's /proc.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import tifffile
from distributed import Client
from plates import field, well_name, write_screen

import screen
from screen.detection.detector import Detector
from screen.detection.layout import lay_out
from screen.detection.scoring import match
from screen.detection.spec import read_model
from screen.engine import detect_tasks, measure_tasks
from screen.engine.folder import Receipt, RunFolder
from screen.engine.found import Outcome
from screen.engine.local import local_cluster, usable_cores
from screen.tables.files import read_parquet, write_parquet
from screen.tiling import Tile

PLATES, WELLS, TIMES = 454, 96, 2


def peak_megabytes(pid="self"):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def watch(*arguments, first=None):
    """Run the command. Return its seconds, its own process's peak memory, and when `first` had a part."""
    began, memory, appeared = time.perf_counter(), 0.0, None
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", "screen", *map(str, arguments)], **quiet) as process:
        while process.poll() is None:
            with suppress(OSError, TypeError):  # It has just ended.
                memory = peak_megabytes(process.pid)
            if first and not appeared and any(first.glob("*.parquet")):
                appeared = time.perf_counter() - began
            time.sleep(0.02)
    assert process.returncode == 0, f"{arguments} ended with {process.returncode}"
    return time.perf_counter() - began, memory, appeared


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def genome_plates(folder):
    """Return 454 plates of 96 wells at two times. They are hard links to one plate of 96 x 128 images."""
    plates = [folder / "plates" / f"plate{n:03}.ome.zarr" for n in range(PLATES)]
    if not plates[-1].exists():
        manifest = write_screen(folder / "files", wells=WELLS, shape=(96, 128), gaps=(0.0, 0.0))
        [original] = screen.import_plates(manifest, folder / "original")
        metadata = json.loads((original / "zarr.json").read_text())
        for plate in plates:
            shutil.copytree(original, fresh(plate), copy_function=os.link)
            metadata["attributes"]["ome"]["plate"]["name"] = plate.name.partition(".")[0]
            (plate / "zarr.json").unlink()
            (plate / "zarr.json").write_text(json.dumps(metadata))
    return plates


def genome(folder):
    """`run` on a tenth of a genome and on all of it. The client and the scheduler share one process."""
    plates, out = genome_plates(folder), folder / "genome"
    for count in (PLATES // 10, PLATES):
        seconds, memory, first = watch("run", *plates[:count], "-o", fresh(out), first=out / "wells")
        images = count * WELLS * TIMES
        assert screen.query(out, "select count(n_cells) n from wells").n[0] == images
        files = sum(len(list((out / table).iterdir())) for table in ("cells", "wells", "profiles"))
        print(
            f"{images:,} images: {seconds:.0f} s, {1e3 * seconds / images:.2f} ms an image, first part after "
            f"{first:.1f} s, client and scheduler {memory:.0f} MB, {files:,} table files",
            flush=True,
        )
    print(f"again, with nothing to do: {watch('run', *plates, '-o', out)[0]:.0f} s")


def _no_detection(job, images):
    return Outcome(images)


def _no_measures(job, name, plate, wells, *detected):
    return Outcome(wells)


def _no_writing(job, name, plate, inputs, *chunks):
    wells = [well for chunk in chunks for well in chunk.value]
    return Receipt(
        plate=plate, wells=wells, method=job.method, inputs=inputs, failures={}, seconds={}, workers={}
    )


def ceiling(folder):
    """The real listing, planning, graphs and dispatch of a genome, with tasks that return at once."""
    # What is not stated is checked against each plate's images, which is image work.
    plates, stated = genome_plates(folder), {"diameter": 8, "contrast": "stain"}
    with (
        patch.object(detect_tasks, "detect_images", _no_detection),
        patch.object(measure_tasks, "measure_wells", _no_measures),
        patch.object(measure_tasks, "write_part", _no_writing),
        local_cluster([], usable_cores()) as cluster,
        Client(cluster) as client,
    ):
        screen.run(plates[:2], fresh(folder / "ceiling"), client=client, **stated)
        began = time.perf_counter()
        wells = screen.run(plates, fresh(folder / "ceiling"), client=client, **stated).wells
        print(f"with no image work: {wells * TIMES / (time.perf_counter() - began):,.0f} images a second")


def mosaic(folder):
    """One image of 20,000 x 20,000, against crops of it under the same intensity levels."""
    if not (manifest := folder / "mosaic.csv").exists():
        rng, blocks = np.random.default_rng(0), [field((2000, 2000), seed, gap=0)[0] for seed in range(4)]
        empty = field((2000, 2000), 0, gap=1.1)[0]
        rows = [
            [empty if x == 4 else np.rot90(blocks[rng.integers(4)], rng.integers(4)) for x in range(10)]
            for _ in range(10)
        ]
        tifffile.imwrite(folder / "mosaic.tif", np.block(rows))
        manifest.write_text("path,plate,well\nmosaic.tif,mosaic,A1\n")
    plates = screen.import_plates(manifest, folder / "mosaic-plate")
    with local_cluster([], 2) as cluster, Client(cluster) as client:
        began = time.perf_counter()
        result = screen.run(plates, out := fresh(folder / "mosaic"), client=client)
        seconds, peaks = (
            time.perf_counter() - began,
            [peak_megabytes(pid) for pid in client.run(os.getpid).values()],
        )
    [well], cells = (
        screen.query(out, "from wells").itertuples(),
        pd.read_parquet(out / "cells", columns=["y", "x"]).to_numpy(),
    )
    print(f"{well.n_cells:,} cells and a wound of {well.wound_fraction:.3f} (truly 0.100) in {seconds:.0f} s")
    print(
        f"by {len(result.workers['detect'])} workers, "
        f"which peaked at {', '.join(f'{p:.0f}' for p in peaks)} MB"
    )
    detector, pixels = Detector.load(read_model(None)), tifffile.memmap(folder / "mosaic.tif", mode="r")
    grid, _ = lay_out(pixels.shape, detector.spec, result.diameter, 2560)
    assert grid.shape == pixels.shape, "crops are compared on the source's own grid"
    levels = detector.levels(pixels, grid)
    for y, x in ((2000, 2000), (7000, 9504), (14496, 4504)):  # Each is across the run's own seams.
        crop = np.array(pixels[y : y + 1200, x : x + 1200])
        own, _ = lay_out(crop.shape, detector.spec, result.diameter, 2560)
        [found] = detector.find([detector.cut(crop, own, Tile(own.whole, own.whole), levels)])
        nearby = cells[(np.abs(cells - (y + 600, x + 600)) < 600).all(axis=1)] - (y, x)
        print(f"crop at {y}, {x}:", match(found.points, nearby, 0.01).inside(crop.shape, 64).tally)


def queries(folder):
    """The `query` command on 100 million cells: a real part, copied under other plates' and wells' names."""
    run = RunFolder(out := folder / "queries")
    if not (out / "done").exists():
        screen.run(write_screen(folder / "wide", wells=48, shape=(512, 1392), gaps=(0.35, 0.18)), fresh(out))
        [(name, receipt)] = run.receipts().items()
        cells = read_parquet(run.part("cells", name))
        later = pa.array([well_name(48 + receipt.wells.index(well)) for well in cells["well"].to_pylist()])
        for n in range(1, -(-(10**8) // len(cells))):
            copy = cells.set_column(0, "plate", pa.repeat(f"p{n // 2}", len(cells)))
            write_parquet(
                copy.set_column(1, "well", later) if n % 2 else copy, run.part("cells", f"copy-{n}")
            )
        (out / "done").touch()
    print(f"{screen.query(out, 'select count(*) n from cells').n[0]:,} cells")
    for sql in (
        "select * from cells where plate = 'p90' and well = 'F07'",
        "select plate, well, time_h, count(*), avg(area), avg(density) from cells group by all",
    ):
        began = time.perf_counter()
        rows = len(screen.query(out, sql))
        called = time.perf_counter() - began
        seconds, memory, _ = watch("query", out, sql, "--format", "csv")
        print(
            f"{sql}\n  {rows:,} rows: {called:.2f} s from Python; as a command, "
            f"{seconds:.2f} s and {memory:.0f} MB"
        )


SECTIONS = {section.__name__: section for section in (genome, ceiling, mosaic, queries)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default, all")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.sections or SECTIONS:
        print(SECTIONS[name].__doc__)
        SECTIONS[name](options.folder.resolve())


if __name__ == "__main__":
    main()
