"""`demo`: a small simulated screen, from its images to its report."""

import logging
from pathlib import Path
from typing import Any

from distributed import Client

from screen.engine.execute import Result
from screen.engine.folder import RunFolder
from screen.errors import InputError
from screen.simulation.screen import simulate
from screen.simulation.settings import SimulationSettings
from screen.storage import remove_tree, storage_errors
from screen.verbs.run import run

log = logging.getLogger(__name__)
SIMULATED = "simulated-screen"
SCAFFOLDS = SimulationSettings(assay="scaffold")
SCREEN = SimulationSettings.model_validate(
    {"plates": 2, "wells": 48, "layout": "screen", "shuffle": True, "hit_rate": 0.15, "shape": (512, 640)}
    | {"between_wells": {"closure": 0.05, "width": 0.07}}
)
"""Its wells vary half as much as the simulator's defaults, so that so few are enough to show hits."""


def demo(directory: str | Path, *, client: Client | None = None, **options: Any) -> Result:
    """Simulate a small screen and run it, with `directory` as the run's folder.

    The images, the plate map and the truth are in its `simulated-screen`. `options` are as for `run`.
    """
    root = Path(directory).resolve()
    inputs = root / SIMULATED
    if not inputs.is_dir():
        with storage_errors(root):
            _simulate(root, inputs, SCAFFOLDS if options.get("assay") == "scaffold" else SCREEN)
    return run(inputs / "manifest.csv", root, client=client, platemap=inputs / "platemap.csv", **options)


def _simulate(root: Path, inputs: Path, settings: SimulationSettings) -> None:
    folder, draft = RunFolder(root), inputs.with_name(f".{SIMULATED}")
    try:
        folder.check_usable("images", {})
    except InputError:
        raise InputError(
            f"{root}: this already holds something, which is left alone. Give a new folder."
        ) from None
    with folder.writing("images", {}):
        log.info("Simulating a %s assay in %s.", settings.assay, inputs)
        # An interrupted simulation must not pass for a whole one.
        remove_tree(draft)
        simulate(draft, settings)
        draft.rename(inputs)
