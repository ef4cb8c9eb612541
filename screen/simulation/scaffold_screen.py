"""Write a simulated scaffold experiment: its stacks, their true labels, its plate map and its truth."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from screen.plates.wells import row_name
from screen.simulation.scaffold import CELL_TYPES, grow_specimen
from screen.simulation.settings import ScaffoldExperiment


def simulate_scaffolds(directory: Path, settings: ScaffoldExperiment, seed: int) -> Path:
    """Return the path of `manifest.csv`. Each specimen is a well, imaged on one day; each day is a plate."""
    rows, (step, height, width) = [], settings.voxel_size
    conditions, days = list(settings.conditions.items()), settings.times_h
    for row, day, column in product(range(len(conditions)), range(len(days)), range(settings.specimens)):
        (name, (adhesion, growth)), rng = conditions[row], np.random.default_rng([seed, row, day, column])
        grown = growth ** ((days[day] - days[0]) / (days[-1] - days[0] or 1))
        count = round(adhesion * grown * rng.lognormal(0, settings.between_specimens))
        specimen = grow_specimen(
            settings.shape, settings.voxel_size, count, CELL_TYPES[settings.cell_type], rng
        )
        plate, well = f"{days[day]:g}h", f"{row_name(row)}{column + 1:02}"
        for kind, voxels in (("images", specimen.image), ("masks", specimen.labels.astype(np.uint16))):
            (directory / kind).mkdir(exist_ok=True)
            tifffile.imwrite(
                directory / kind / f"{plate}_{well}.tif",
                voxels,
                imagej=True,
                resolution=(1 / width, 1 / height),
                metadata={"axes": "ZYX", "spacing": step, "unit": "um"},
            )
        place = {"path": f"images/{plate}_{well}.tif", "plate": plate, "well": well, "time_h": days[day]}
        rows.append(place | {"perturbation": name, "n_cells": len(np.unique(specimen.labels)) - 1})
    table = pd.DataFrame(rows)
    table.drop(columns="path").to_csv(directory / "truth.csv", index=False)
    table[["plate", "well", "perturbation"]].to_csv(directory / "platemap.csv", index=False)
    table[["path", "plate", "well", "time_h"]].to_csv(directory / "manifest.csv", index=False)
    return directory / "manifest.csv"
