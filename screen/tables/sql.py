"""SQL over a run's tables, by DuckDB."""

import glob
from collections.abc import Sequence
from pathlib import Path

import duckdb
import pandas as pd

from screen.errors import InputError
from screen.storage import Location, list_stamps


def run_sql(folder: Location, tables: Sequence[str], sql: str) -> pd.DataFrame:
    """Answer `sql`, in which each of the `tables` that has parts in `folder` is a view."""
    config: dict = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    with duckdb.connect(config=config) as connection:
        if not isinstance(folder, Path):
            connection.register_filesystem(folder.fs)
        connection.execute("set enable_progress_bar = false")
        present = []
        for table in tables:
            names = sorted(name for name in list_stamps(folder / table) if name.endswith(".parquet"))
            if names:
                files = [glob.escape(f"{folder / table}/{name}") for name in names]
                connection.read_parquet(files, hive_partitioning=False).create_view(table)
                present.append(table)
        try:
            if not connection.extract_statements(sql):
                raise duckdb.Error("The query is empty.")
            return connection.execute(sql).df()
        except duckdb.Error as error:
            raise InputError(
                f"{error}\nThe tables in {folder} are: {', '.join(present) or 'none yet'}."
            ) from error
