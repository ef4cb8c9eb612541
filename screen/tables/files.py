"""Tables to and from Parquet and CSV files."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from screen.storage import Location, retrying, write_atomically

if TYPE_CHECKING:
    import pandas as pd

_FEW_VALUES = ("plate", "well", "time_h", "field", "n_sides", "status", "unit", "image")
_SEARCHED = ("plate", "well", "time_h", "image")


def write_parquet(table: pa.Table, path: Location) -> None:
    """Serialise, then write once: a writer that fails on an object store publishes a valid, short file."""
    sink = pa.BufferOutputStream()
    # Measurements never repeat, so a dictionary or statistics for them would only cost time.
    pq.write_table(table, sink, use_dictionary=_FEW_VALUES, write_statistics=_SEARCHED, compression="snappy")
    content = memoryview(sink.getvalue())
    retrying(lambda: write_atomically(path, content))


def read_parquet(path: Location, columns: Sequence[str] | None = None) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(retrying(path.read_bytes))).read(columns, use_threads=False)


def to_csv(frame: "pd.DataFrame") -> str:
    """Return CSV in which text that a spreadsheet would run as a formula starts with an apostrophe.

    A list, such as an outline, is written as JSON.
    """

    def inert(value: object) -> object:
        if isinstance(value, np.ndarray):
            return json.dumps(
                value, default=lambda nested: nested.tolist() if hasattr(nested, "tolist") else str(nested)
            )
        return (
            f"'{value}"
            if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
            else value
        )

    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    for column in safe.select_dtypes(["object", "string", "category"]):
        safe[column] = safe[column].map(inert)
    return safe.to_csv(index=False, header=[inert(name) for name in frame.columns])
