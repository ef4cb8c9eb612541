"""An analysis in a run's folder: its tables, and the record of what it was made from."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from screen.analysis.columns import ALL_TABLES, TABLES
from screen.analysis.settings import AnalysisSettings
from screen.plates.settings import Controls
from screen.storage import Location, locate, remove_tree, retrying, write_atomically

if TYPE_CHECKING:
    import pandas as pd

RECORD, REPORT = "analysis.json", "report.html"
PART = "all.parquet"


class Request(BaseModel):
    """What to analyse, and how. It outlasts the results, so that a later run can make them again."""

    table: str | None = None
    run: str | None = None
    """The table, or the other folder, that the wells come from. With neither, they are this folder's."""
    platemap: str | None = None
    columns: dict[str, str] = {}
    controls: Controls = Controls()
    analysis: AnalysisSettings = AnalysisSettings()

    def run_folder(self, root: Location) -> Location:
        """Return the folder that holds the measurements behind the results in `root`."""
        return locate(self.run) if self.run else root


class Record(BaseModel):
    request: Request = Request()
    made_from: str | None = None
    """A fingerprint of the request and the measurements. None while there are no results."""
    stamps: dict[str, str] = {}
    """The size and time of each file that the request names."""
    findings: dict[str, Any] = {}


def recall(root: Location) -> Record:
    with suppress(FileNotFoundError, ValidationError):
        return Record.model_validate_json(retrying((root / RECORD).read_bytes))
    return Record()


def withdraw(root: Location, request: Request) -> None:
    """Remove the results, the record's word for them first."""
    _write_record(root, Record(request=request))
    (root / REPORT).unlink(missing_ok=True)
    for table in ALL_TABLES:
        remove_tree(root / table)


def save(root: Location, tables: dict[str, "pd.DataFrame"], record: Record) -> None:
    """Replace the results. The record is written last, so an interrupted analysis is made again."""
    import pyarrow as pa

    from screen.tables.files import write_parquet

    withdraw(root, record.request)
    for name, table in tables.items():
        types = {column.name: column.type for column in ALL_TABLES[name]}
        arrays = {
            column: pa.array(
                table[column].astype(object), pa.type_for_alias(types.get(column, "string")), from_pandas=True
            )
            for column in table
        }
        write_parquet(pa.table(arrays), root / name / PART)
    _write_record(root, record)


def load(root: Location, names: Iterable[str] = TABLES) -> dict[str, "pd.DataFrame"]:
    from screen.tables.files import read_parquet

    return {name: read_parquet(root / name / PART).to_pandas() for name in names}


def _write_record(root: Location, record: Record) -> None:
    retrying(lambda: write_atomically(root / RECORD, record.model_dump_json(indent=1).encode()))
