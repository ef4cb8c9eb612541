"""`query` and `status`: reading a run folder, while the run goes on or after."""

import logging
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from screen.analysis import columns as analysis
from screen.analysis import store
from screen.engine.folder import RunFolder
from screen.storage import Where, locate, storage_errors
from screen.tables.schemas import ASSAY_TABLES
from screen.verbs.analyze import is_current

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Status:
    """Each of a run's wells, as (plate, well), is in one of these."""

    done: list[tuple[str, str]]
    pending: list[tuple[str, str]]
    failed: dict[tuple[str, str], str]
    """With the reason."""

    def __str__(self) -> str:
        lines = [
            f"{len(self.done):,} wells done, {len(self.pending):,} pending, {len(self.failed):,} failed."
        ]
        if plates := sorted({plate for plate, _ in self.pending}):
            lines.append(f"Pending in plate {', '.join(plates[:10])}{', and more' * (len(plates) > 10)}.")
        return "\n".join(
            lines + [f"Failed: plate {p}, well {w}: {why}" for (p, w), why in self.failed.items()]
        )


def status(out: Where) -> Status:
    """Say which wells of the run in `out` are done, pending and failed."""
    folder = RunFolder(locate(out))
    with storage_errors(folder.root):
        record = folder.record()
        receipts = [receipt for receipt in folder.receipts().values() if receipt.method == record.method]
    written = {(receipt.plate, well) for receipt in receipts for well in receipt.wells}
    failed = {(receipt.plate, well): why for receipt in receipts for well, why in receipt.failures.items()}
    wells = [(plate, well) for plate, names in record.plates.items() for well in names]
    done = [well for well in wells if well in written and well not in failed]
    return Status(done, [well for well in wells if well not in written], failed)


def query(out: Where, sql: str) -> "pd.DataFrame":
    """Answer DuckDB `sql` over the run in `out`. Each table is a view under its own name."""
    from screen.tables.sql import run_sql

    if pending := status(out).pending:
        log.warning("The run is unfinished: %s wells are not in the tables yet.", f"{len(pending):,}")
    with storage_errors(folder := locate(out)):
        stored = store.recall(folder)
        if stored.made_from and not is_current(RunFolder(folder), stored):
            log.warning("The wells or the plate map have changed since the hits were scored. Run `analyze`.")
        return run_sql(folder, sorted({*chain(*ASSAY_TABLES.values()), *analysis.ALL_TABLES}), sql)
