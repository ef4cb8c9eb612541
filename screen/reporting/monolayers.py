"""The cells and wounds of a few wells, read from a run without opening the rest."""

from collections.abc import Sequence
from functools import lru_cache

import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from screen.engine.folder import RunFolder
from screen.storage import retrying

Place = tuple[str, str]
"""A plate and a well."""
SAMPLED_PARTS = 48


class Monolayers:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.parts = {
            (receipt.plate, well): name
            for name, receipt in folder.receipts().items()
            for well in receipt.wells
        }
        self._read = lru_cache(maxsize=8)(self._read_part)

    def of_well(self, table: str, place: Place, columns: Sequence[str]) -> pd.DataFrame:
        rows = self._read(table, self.parts[place], ("well", "time_h", *columns))
        return rows.filter(pc.field("well") == place[1]).to_pandas()

    def sampled_wells(self, columns: Sequence[str]) -> pd.DataFrame:
        """Return rows of `wells` from parts spread over the run: all of them, unless it is large."""
        names = sorted(set(self.parts.values()))
        chosen = names[:: -(-len(names) // SAMPLED_PARTS)]
        wanted = ("plate", "well", "time_h", *columns)
        return pd.concat(self._read_part("wells", name, wanted).to_pandas() for name in chosen)

    def _read_part(self, table: str, name: str, columns: tuple[str, ...]) -> "pq.Table":
        def read() -> "pq.Table":
            with self.folder.part(table, name).open("rb") as file:
                return pq.ParquetFile(file).read(columns, use_threads=False)

        return retrying(read)


def in_one_frame(cells: pd.DataFrame, field: int | None = None) -> pd.DataFrame:
    """Return one time's cells with `y` and `x` in one frame: the well's, or else that of a single field."""
    if field is None and cells["well_y"].notna().all():
        return cells.assign(y=cells["well_y"], x=cells["well_x"])
    return cells[cells["field"] == (cells["field"].min() if field is None else field)]
