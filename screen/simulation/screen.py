"""Write a simulated screen: its images or points, its plate map and its truth."""

import csv
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from screen.errors import InputError
from screen.simulation.assay import Snapshot, run_assay
from screen.simulation.layout import Well, lay_out
from screen.simulation.mechanisms import MECHANISMS
from screen.simulation.render import render
from screen.simulation.scaffold_screen import simulate_scaffolds
from screen.simulation.settings import SimulationSettings

POINTS = ("plate", "well", "time_h", "y", "x")
MANIFEST = ("path", "plate", "well", "time_h")
PLATEMAP = ("plate", "well", "perturbation", "role", "class")
TRUTH = ("plate", "well", "time_h", "perturbation", "mechanism", "n_cells", "wound_fraction", "closure")


def simulate(directory: str | Path, settings: SimulationSettings) -> Path:
    """Return the path of `manifest.csv`, or of `points.csv` if there are no images.

    Beside it are `platemap.csv`, `truth.csv` (a row a well and time) and `points.csv`, the true centres.
    """
    directory = Path(directory)
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} already holds something. Simulate into a new or empty folder.")
    directory.mkdir(parents=True, exist_ok=True)
    if settings.assay == "scaffold":
        return simulate_scaffolds(directory, settings.scaffold, settings.seed)
    with ExitStack() as files:

        def table(name: str, header: Iterable[str]) -> Any:
            writer = csv.writer(
                files.enter_context((directory / name).open("w", newline="")), lineterminator="\n"
            )
            writer.writerow(header)
            return writer

        points, truth = table("points.csv", POINTS), table("truth.csv", TRUTH)
        platemap = table("platemap.csv", PLATEMAP)
        manifest = None if settings.points_only else table("manifest.csv", MANIFEST)
        for well in lay_out(settings):
            where, content, rng = (well.plate, well.name), well.content, np.random.default_rng(well.seed)
            # The cells live out all their times first, so that drawing them cannot change what they do.
            snapshots = list(run_assay(MECHANISMS[content.mechanism], well.conditions, settings, rng))
            platemap.writerow((*where, content.perturbation, content.role, content.known_class))
            for shot in snapshots:
                truth.writerow(_truth(well, shot, snapshots))
                points.writerows((*where, shot.time_h, y, x) for y, x in shot.points.round(2).tolist())
                if manifest:
                    manifest.writerow(
                        (_write_image(directory, well, shot, settings, rng), *where, shot.time_h)
                    )
    return directory / ("points.csv" if settings.points_only else "manifest.csv")


def _truth(well: Well, shot: Snapshot, snapshots: list[Snapshot]) -> tuple[object, ...]:
    start = snapshots[0].wound_fraction
    closure = round(1 - shot.wound_fraction / start, 5) if start and len(snapshots) > 1 else None
    what = well.content.perturbation, well.content.mechanism
    return well.plate, well.name, shot.time_h, *what, len(shot.points), round(shot.wound_fraction, 5), closure


def _write_image(
    directory: Path, well: Well, shot: Snapshot, settings: SimulationSettings, rng: np.random.Generator
) -> str:
    spacing = (settings.density * well.conditions.density) ** -0.5
    diameter = settings.nucleus_px if settings.stain in ("nuclei", "mixed") else spacing
    name = f"images/{well.plate}_{well.name}_{shot.time_h:g}h.tif"
    (directory / "images").mkdir(exist_ok=True)
    tifffile.imwrite(directory / name, render(shot.points, settings.shape, settings.stain, diameter, rng))
    return name
