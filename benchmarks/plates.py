"""Simulated plates for benchmarks and tests: evenly spread nuclei with a band cleared through them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from screen.cores import usable_cores
from screen.plates.wells import row_name
from screen.simulation.render import render
from screen.storage import locate


def monolayer(shape, rng, spacing=13.2, gap=0.25):
    """Return centres on a shaken hexagonal lattice, less an upright band that is `gap` of the width."""
    rows, columns = np.mgrid[: int(shape[0] / (0.93 * spacing)) + 2, : int(shape[1] / (1.075 * spacing)) + 2]
    points = np.column_stack([0.93 * rows.ravel(), 1.075 * (columns + rows % 2 / 2).ravel()]) * spacing
    points += rng.normal(0, 0.17 * spacing, points.shape) - rng.random(2) * spacing
    inside = ((points >= 0) & (points <= np.subtract(shape, 1))).all(axis=1)
    return points[inside & (np.abs(points[:, 1] / shape[1] - 0.5) >= gap / 2)]


def field(shape, seed, gap=0.25, diameter=8.0):
    """Return an image of nuclei, and their centres."""
    rng = np.random.default_rng(seed)
    points = monolayer(shape, rng, 1.65 * diameter, gap)
    return render(points, shape, "nuclei", diameter, rng), points


def well_name(number, columns=12):
    return f"{row_name(number // columns)}{number % columns + 1:02}"


def write_screen(folder, plates=1, wells=4, shape=(160, 320), gaps=(0.4, 0.25), seed=0, diameter=8.0):
    """Write a distinct TIFF for each well at each of `gaps`, a day apart. Return the manifest's path."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)

    def write(place):
        plate, well, day = place
        name = f"p{plate}_{well_name(well)}_{day}.tif"
        tifffile.imwrite(folder / name, field(shape, [seed, *place], gaps[day], diameter)[0])
        return name, f"p{plate}", well_name(well), 24 * day

    with ThreadPoolExecutor(usable_cores()) as pool:
        rows = list(pool.map(write, np.ndindex(plates, wells, len(gaps))))
    pd.DataFrame(rows, columns=["path", "plate", "well", "time_h"]).to_csv(
        folder / "manifest.csv", index=False
    )
    return folder / "manifest.csv"


def read_tables(out):
    """Return a run's three tables, each in a fixed order."""
    tables = {}
    for name in ("cells", "wells", "profiles"):
        table = pd.read_parquet(str(locate(out) / name))
        if "outline" in table:
            table["outline"] = [
                o if o is None else [np.stack(ring).tolist() for ring in o] for o in table.outline
            ]
        keys = [key for key in ("plate", "well", "time_h", "field", "y", "x") if key in table]
        tables[name] = table.sort_values(keys, ignore_index=True)
    return tables


def assert_same_tables(out, expected):
    for name, table in read_tables(out).items():
        pd.testing.assert_frame_equal(table, expected[name], check_exact=True, obj=name)
