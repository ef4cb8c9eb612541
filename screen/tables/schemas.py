"""One Arrow schema a table, and tables built to it. Readers drop a column that only some parts have."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from screen.column import Column
from screen.monolayer import columns as monolayer
from screen.scaffold import columns as scaffold

_WELL = (
    Column("plate", "string", "", "The plate's name, as given."),
    Column("well", "string", "", "The well, spelled `A01`."),
)
_ERROR = Column("error", "string", "", "Why the status is `failed`.")
_BASIS = Column(
    "measured_from", "string", "", "`cells`, or `texture` in transmitted light, where cells are not counted."
)
Tables = dict[str, tuple[Column, ...]]
SCRATCH_TABLES: Tables = {
    "cells": (*_WELL, *monolayer.CELLS),
    "wells": (*_WELL, *monolayer.WELLS, _BASIS, _ERROR),
    "profiles": (*_WELL, *monolayer.PROFILES, _BASIS),
}
SCAFFOLD_TABLES: Tables = {
    "nuclei": (*_WELL, scaffold.TIME, Column("field", "int32", "", "The field."), *scaffold.NUCLEI),
    "wells": (*_WELL, *scaffold.SPECIMENS, _ERROR),
    "depths": (*_WELL, *scaffold.DEPTHS),
}
ASSAY_TABLES = {"scratch": SCRATCH_TABLES, "scaffold": SCAFFOLD_TABLES}
"""The tables that the engine writes, in parts."""
LOOSE_NUCLEI = (Column("image", "string", "", "The file, as given."), *scaffold.NUCLEI)
_OUTLINE = pa.list_(pa.list_(pa.list_(pa.float32())))


@cache
def schema(columns: tuple[Column, ...]) -> pa.Schema:
    return pa.schema(
        (c.name, _OUTLINE if c.type == "outline" else pa.type_for_alias(c.type)) for c in columns
    )


def from_rows(columns: tuple[Column, ...], rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Build a table in which NaN, None and an absent key are all null."""
    arrays = []
    for column, field in zip(columns, schema(columns), strict=True):
        values = [row.get(column.name) for row in rows]
        if column.type == "outline":
            arrays.append(_outlines(values))
        elif column.type.startswith("float"):
            arrays.append(pa.array(np.array(values, column.type), from_pandas=True))
        else:
            arrays.append(pa.array(values, field.type, from_pandas=True))
    return pa.Table.from_arrays(arrays, schema=schema(columns))


def from_arrays(columns: tuple[Column, ...], arrays: Mapping[str, NDArray | pa.Array]) -> pa.Table:
    """Build a table in which NaN and masked values are null."""
    return pa.Table.from_arrays([_array(arrays[column.name]) for column in columns], schema=schema(columns))


def _array(values: NDArray | pa.Array) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    null = np.isnan(values) if values.dtype.kind == "f" else np.ma.getmask(values)
    if not np.any(null):
        return pa.array(np.asarray(values))
    # Ten times faster than having Arrow test each value.
    buffers = [
        pa.py_buffer(np.packbits(~null, bitorder="little")),
        pa.py_buffer(np.ascontiguousarray(values)),
    ]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _outlines(outlines: Sequence[Sequence[NDArray] | None]) -> pa.Array:
    rings = [np.asarray(ring, np.float32) for outline in outlines for ring in outline or ()]
    numbers = np.concatenate([ring.ravel() for ring in rings] or [np.zeros(0, np.float32)])
    points = pa.ListArray.from_arrays(np.arange(0, len(numbers) + 1, 2), numbers)
    closed = pa.ListArray.from_arrays(np.cumsum([0, *map(len, rings)]), points)
    starts = np.cumsum([0, *(len(outline or ()) for outline in outlines)])
    return pa.ListArray.from_arrays(starts, closed, mask=pa.array([o is None for o in outlines], pa.bool_()))
