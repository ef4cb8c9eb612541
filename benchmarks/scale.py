"""The engine at a genome's size, on simulated images.

    python benchmarks/scale.py FOLDER [genome] [ceiling] [mosaic] [queries]

FOLDER needs about 10 GB, and keeps the inputs for next time. Memory is read from Linux's /proc.
"""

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
from sections import run_sections

import screen
from screen.cores import usable_cores
from screen.detection.detector import Detector
from screen.detection.layout import lay_out
from screen.detection.scoring import match
from screen.detection.spec import read_model
from screen.engine import detect_tasks, measure_tasks
from screen.engine.folder import Receipt, RunFolder
from screen.engine.found import Outcome
from screen.engine.local import local_cluster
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


def made(name):
    Path(name).mkdir(parents=True, exist_ok=True)
    return Path(name).resolve()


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


def genome(options):
    """`run` on a tenth of a genome and on all of it. The client and the scheduler share one process."""
    folder = options.folder
    plates, out = genome_plates(folder), folder / "genome"
    for count in (PLATES // 10, PLATES):
        seconds, memory, first = watch("run", *plates[:count], "-o", fresh(out), first=out / "wells")
        images = count * WELLS * TIMES
        assert screen.query(out, "select count(n_cells) n from wells").n[0] == images
        files = sum(len(list((out / table).iterdir())) for table in ("cells", "wells", "profiles"))
        yield {
            "images": images,
            "ms an image": 1e3 * seconds / images,
            "first part, s": first,
            "client and scheduler, MB": memory,
            "table files": files,
            "again, s": watch("run", *plates[:count], "-o", out)[0],
        }


def _no_detection(job, images):
    return Outcome(images)


def _no_measures(job, name, plate, wells, *detected):
    return Outcome(wells)


def _no_writing(job, name, plate, inputs, *chunks):
    wells = [well for chunk in chunks for well in chunk.value]
    return Receipt(
        plate=plate, wells=wells, method=job.method, inputs=inputs, failures={}, seconds={}, workers={}
    )


def ceiling(options):
    """The real listing, planning, graphs and dispatch of a genome, with tasks that return at once."""
    folder = options.folder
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
        return [{"images a second": wells * TIMES / (time.perf_counter() - began)}]


def mosaic(options):
    """One image of 20,000 x 20,000, against crops of it under the same intensity levels."""
    folder = options.folder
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
    yield {"cells": well.n_cells, "wound, truly 0.1": well.wound_fraction, "s": seconds} | {
        "workers": len(result.workers["detect"]),
        "largest worker, MB": max(peaks),
    }
    detector, pixels = Detector.load(read_model(None)), tifffile.memmap(folder / "mosaic.tif", mode="r")
    grid, _ = lay_out(pixels.shape, detector.spec, result.diameter, 2560)
    assert grid.shape == pixels.shape, "crops are compared on the source's own grid"
    levels = detector.levels(pixels, grid)
    for y, x in ((2000, 2000), (7000, 9504), (14496, 4504)):  # Each is across the run's own seams.
        crop = np.array(pixels[y : y + 1200, x : x + 1200])
        own, _ = lay_out(crop.shape, detector.spec, result.diameter, 2560)
        [found] = detector.find([detector.cut(crop, own, Tile(own.whole, own.whole), levels)])
        nearby = cells[(np.abs(cells - (y + 600, x + 600)) < 600).all(axis=1)] - (y, x)
        yield {"crop": f"{y}, {x}"} | match(found.points, nearby, 0.01).inside(crop.shape, 64).tally._asdict()


def queries(options):
    """The `query` command on 100 million cells: a real part, copied under other plates' and wells' names."""
    folder = options.folder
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
    assert screen.query(out, "select count(*) n from cells").n[0] >= 10**8
    for sql in (
        "select * from cells where plate = 'p90' and well = 'F07'",
        "select plate, well, time_h, count(*), avg(area), avg(density) from cells group by all",
    ):
        began = time.perf_counter()
        rows = len(screen.query(out, sql))
        called = time.perf_counter() - began
        seconds, memory, _ = watch("query", out, sql, "--format", "csv")
        yield {"query": sql, "rows": rows, "from Python, s": called, "command, s": seconds, "MB": memory}


if __name__ == "__main__":
    run_sections(__doc__, (genome, ceiling, mosaic, queries), ("folder", {"type": made}))
