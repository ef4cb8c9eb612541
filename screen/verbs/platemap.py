"""`platemap`: a blank plate map to fill in."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from screen.engine.folder import RECORD, RunFolder
from screen.errors import InputError
from screen.plates.inputs import sort_inputs
from screen.settings import load_settings
from screen.storage import Where, listed, locate, storage_errors, write_atomically
from screen.tables.files import to_csv

BLANK = ("perturbation", "role", "class", "reagent", "dose")


def platemap(
    inputs: Where | Iterable[Where],
    out: Where | None = None,
    *,
    config: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Return a map with a blank row for each well of a run's folder, or of anything that `run` takes.

    With `out`, it is also written there as CSV. A file that is already there is never replaced.
    """
    settings, paths = load_settings(config, options), [locate(each) for each in listed(inputs)]
    with storage_errors(paths[0]):
        runs = [path for path in paths if (path / RECORD).exists()]
        plates = {name: wells for path in runs for name, wells in RunFolder(path).record().plates.items()}
        found = sort_inputs([path for path in paths if path not in runs], settings.pattern, settings.columns)
        plates |= {plate.name: list(plate.wells) for plate in found.stored}
        plates |= {plate.name: list(plate.fields) for plate in found.sources}
        rows = [(name, well, *[""] * len(BLANK)) for name, wells in plates.items() for well in wells]
        table = pd.DataFrame(rows, columns=["plate", "well", *BLANK])
        if out is not None:
            _write(table, out)
    return table


def _write(table: pd.DataFrame, out: Where) -> None:
    path = locate(out)
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: a blank map is written as CSV, which Excel opens. End the name in .csv.")
    if path.exists():
        raise InputError(f"{path} exists, and may have been filled in. Choose another name, or delete it.")
    # Without the byte-order mark, Excel would not take it for UTF-8.
    write_atomically(path, to_csv(table).encode("utf-8-sig"))
