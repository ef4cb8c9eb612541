"""`simulate`: a synthetic screen with its truth."""

import logging
from pathlib import Path
from typing import Any

from screen.settings import load_settings
from screen.simulation import screen
from screen.storage import storage_errors

log = logging.getLogger(__name__)


def simulate(directory: str | Path, *, config: str | Path | None = None, **options: Any) -> Path:
    """Write a simulated screen to a new folder, and return the path of its manifest, or of its points.

    `options` are the settings of the `simulate` section, and override the YAML file `config`.
    """
    settings = load_settings(config, {"simulate": options}).simulate
    log.info("Simulating a %s assay in %s.", settings.assay, directory)
    with storage_errors(Path(directory)):
        return screen.simulate(directory, settings)
