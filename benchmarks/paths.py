"""Every verb on a small input and on one ten times as large, as a command and from Python.

    python benchmarks/paths.py [SECTION...] [--json FILE]

The inputs are simulated. Python's calls share one warm process and cluster, so they show the cost of the
work itself. Ten times the input may take twelve times as long; the script fails if it takes longer.
"""

import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import tifffile
from distributed import Client
from plates import field, well_name, write_screen
from sections import in_scratch, run_sections

import screen
from screen.cores import usable_cores
from screen.engine.local import local_cluster
from screen.simulation.render import render
from screen.simulation.scaffold import CELL_TYPES, grow_specimen

MOST_GROWTH = 12
START_UP_TARGETS = {"--help": 0.3, "detect, one image": 3, "run, four images": 8}
VOXEL = (1.3, 0.83, 0.83)
CLUSTER = ExitStack()


@cache
def client():
    return CLUSTER.enter_context(Client(CLUSTER.enter_context(local_cluster([], usable_cores()))))


def seconds(call, *arguments, **options):
    began = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - began


def command(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "screen", *map(str, arguments)], capture_output=True, text=True
    )
    assert not done.returncode, done.stderr


def grown(case, scratch, size, make, call, line):
    """Return a row for `make(folder, size)`. `call` and `line` take that input and a new output's path."""
    outs, row = (scratch / f"{case}-out{n}" for n in count()), {"case": case, "small": size}
    for name, amount in (("small", size), ("large", 10 * size)):
        (folder := scratch / f"{case}-{name}").mkdir()
        made = make(folder, amount)
        if name == "small":
            call(made, next(outs))
        row[f"{name}: Python, s"] = seconds(call, made, next(outs))
        row[f"{name}: command, s"] = seconds(command, *line(made, next(outs)))
    return row | {
        "growth": max(row[f"large: {how}, s"] / row[f"small: {how}, s"] for how in ("Python", "command"))
    }


def start_up(_, scratch):
    """The median of five commands on next to no input."""
    manifest = write_screen(scratch, wells=2, shape=(512, 1392))
    lines = (
        lambda n: ["--help"],
        lambda n: ["detect", scratch / "p0_A01_0.tif", "-o", scratch / f"{n}.csv"],
        lambda n: ["run", manifest, "-o", scratch / f"out{n}"],
    )
    for (name, target), line in zip(START_UP_TARGETS.items(), lines, strict=True):
        yield {
            "command": name,
            "s": statistics.median(seconds(command, *line(n)) for n in range(5)),
            "target": target,
        }


def _manifest(folder, images):
    """Write `images`, which are pairs of pixels and their manifest row."""
    rows = []
    for n, (pixels, row) in enumerate(images):
        tifffile.imwrite(folder / f"{n}.tif", pixels)
        rows.append({"path": f"{n}.tif", "plate": "p"} | row)
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def _stitched(folder, fields):
    places = (
        {"well": "A01", "field": n, "field_y": 512 * (n // 6), "field_x": 640 * (n % 6)}
        for n in range(fields)
    )
    return _manifest(
        folder, ((field((512, 640), n, 0.5 * (n % 6 == 2))[0], row) for n, row in enumerate(places))
    )


def _nearly_empty(folder, wells):
    rng, shape = np.random.default_rng(1), (1080, 1080)
    images = (render(rng.random((12, 2)) * 1079, shape, "nuclei", 14, rng) for _ in range(wells))
    return _manifest(folder, ((image, {"well": well_name(n)}) for n, image in enumerate(images)))


def run(_, scratch):
    """`run`, from TIFF files to tables. The size counts wells, frames or fields."""
    cases = {
        "20x, 2048 px": (3, lambda to, n: write_screen(to, 1, n, (2048, 2048), (0.3,), 1, 30)),
        "dense, 14,000 cells": (6, lambda to, n: write_screen(to, 1, n, (1080, 1080), (0.1,), 2, 5.3)),
        "nearly empty": (8, _nearly_empty),
        "time-lapse": (
            10,
            lambda to, n: write_screen(to, 1, 1, (1024, 1280), np.linspace(0.4, 0.1, n), 3, 11),
        ),
        "stitched fields": (6, _stitched),
    }
    for case, (size, make) in cases.items():
        yield grown(
            *(case, scratch, size, make),
            lambda made, out: screen.run(made, out, client=client()),
            lambda made, out: ["run", made, "-o", out],
        )


def files(_, scratch):
    """`import` and `detect` on images of 1080 x 1080, and `segment` on stacks of 40 x 256 x 256."""

    def images(folder, wells):
        return write_screen(folder, 1, wells, (1080, 1080), (0.3,), 4, 12)

    def stacks(folder, number):
        for n in range(number):
            specimen = grow_specimen(
                (40, 256, 256), VOXEL, 300, CELL_TYPES["fibroblast"], np.random.default_rng(n)
            )
            tifffile.imwrite(folder / f"{n}.tif", specimen.image)
        return folder

    yield grown(
        "import", scratch, 10, images, screen.import_plates, lambda made, out: ["import", made, "-o", out]
    )
    yield grown(
        *("detect", scratch, 10, images),
        lambda made, out: screen.detect(made.parent, f"{out}.parquet"),
        lambda made, out: ["detect", made.parent, "-o", f"{out}.parquet"],
    )
    yield grown(
        *("segment", scratch, 1, stacks),
        lambda made, out: screen.segment(made, out, voxel_size=VOXEL),
        lambda made, out: ["segment", made, "-o", out, "--voxel-size", *VOXEL],
    )


def tables(_, scratch):
    """The verbs that start from tables. The size counts plates of 96 wells at two times."""

    @cache
    def points(plates):
        return screen.simulate(
            scratch / f"points{plates}",
            plates=plates,
            points_only=True,
            shape=(512, 400),
            layout="screen",
            seed=5,
        )

    def measured(folder, plates):
        made = points(plates)
        screen.measure(
            made, folder / "run", (512, 400), client=client(), platemap=made.with_name("platemap.csv")
        )
        assert screen.query(folder / "run", "select count(p_value) n from hits").n[0], "nothing was scored"
        return folder / "run"

    yield grown(
        *("measure", scratch, 1, lambda _, plates: points(plates)),
        lambda made, out: screen.measure(made, out, (512, 400), client=client()),
        lambda made, out: ["measure", made, "-o", out, "--shape", 512, 400],
    )
    run_of, sql = (
        cache(lambda plates: measured(scratch / str(plates), plates)),
        "select plate, avg(area) from cells group by all",
    )
    verbs = {
        "analyze": (lambda made, _: screen.analyze(made), lambda made, _: ["analyze", made]),
        "report": (lambda made, _: screen.report(made), lambda made, _: ["report", made]),
        "query": (lambda made, _: screen.query(made, sql), lambda made, _: ["query", made, sql]),
        "status": (lambda made, _: screen.status(made), lambda made, _: ["status", made]),
    }
    for verb, ways in verbs.items():
        yield grown(verb, scratch, 1, lambda _, plates: run_of(plates), *ways)


def models(_, scratch):
    """`train` for 100 steps, and `evaluate`. The size counts dotted images of 512 x 512."""

    def dotted(folder, number):
        for kind in ("images", "dots"):
            (folder / kind).mkdir()
        for n in range(number):
            image, dots = field((512, 512), n, diameter=10)
            tifffile.imwrite(folder / "images" / f"{n}.tif", image)
            pd.DataFrame(dots, columns=["y", "x"]).to_csv(folder / "dots" / f"{n}.csv", index=False)
        return folder

    (config := scratch / "steps.yaml").write_text("train: {steps: 100, epochs: 2}")
    yield grown(
        *("train", scratch, 8, dotted),
        lambda made, out: screen.train(made, out, config=config),
        lambda made, out: ["train", made, "-o", out, "--config", config],
    )
    yield grown(
        "evaluate",
        scratch,
        8,
        dotted,
        lambda made, _: screen.evaluate(made),
        lambda made, _: ["evaluate", made],
    )


if __name__ == "__main__":
    with CLUSTER:
        rows = pd.concat(
            run_sections(__doc__, map(in_scratch, (start_up, run, files, tables, models))).values()
        )
    rows = rows.reindex(columns=["growth", "s", "target"])
    sys.exit("A target was missed." if ((rows.growth > MOST_GROWTH) | (rows.s > rows.target)).any() else 0)
