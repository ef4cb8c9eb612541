import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from screen import InputError
from screen.column import Column
from screen.tables.files import to_csv, write_parquet
from screen.tables.schemas import from_arrays, from_rows
from screen.tables.sql import run_sql

COLUMNS = tuple(Column(name, kind, "", "") for name, kind in (("a", "float32"), ("n", "int32")))


@pytest.mark.parametrize("length", [0, 1, 8, 61])
def test_nulls_are_where_arrow_would_put_them(length):
    rng = np.random.default_rng(length)
    null = rng.random(length) < 0.4
    a, n = np.where(null, np.nan, rng.random(length)).astype(np.float32), np.arange(length, dtype=np.int32)
    table = from_arrays(COLUMNS, {"a": a, "n": np.ma.masked_array(n, ~null)})
    assert table.equals(pa.table({"a": pa.array(a, from_pandas=True), "n": pa.array(n, mask=~null)}))


def test_rows_keep_one_schema_whatever_they_lack():
    columns = (*COLUMNS, Column("o", "outline", "", ""))
    rings = [np.array([[0, 1], [2, 3], [4, 5]]), np.array([[6, 7]])]
    table = from_rows(columns, [{"a": np.nan, "o": []}, {"a": 1, "n": 2, "o": rings}, {"n": None}])
    assert table.to_pydict() == {
        "a": [None, 1, None],
        "n": [None, 2, None],
        "o": [[], [r.tolist() for r in rings], None],
    }
    assert from_rows(columns, []).schema == table.schema


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=name": ["=1+1", "-x", "TGF-β", None], "score": [-1.5, 2, 3, 4]})
    assert to_csv(frame).splitlines() == ["'=name,score", "'=1+1,-1.5", "'-x,2.0", "TGF-β,3.0", ",4.0"]


def test_an_outline_is_json_in_csv():
    frame = pa.table({"outline": [[[[1.0, 2.5]]]]}).to_pandas()
    assert to_csv(frame).splitlines() == ["outline", '"[[[1.0, 2.5]]]"']


def test_sql_skips_drafts_names_the_tables_and_downloads_nothing(tmp_path):
    write_parquet(pa.table({"a": [1, 2]}), tmp_path / "wells" / "part.parquet")
    (tmp_path / "wells" / ".draft.tmp").write_bytes(b"PAR1")
    assert run_sql(tmp_path, ["wells", "hits"], "select sum(a) s from wells").s[0] == 3
    assert not run_sql(tmp_path, [], "select current_setting('autoinstall_known_extensions') s").s[0]
    with pytest.raises(InputError, match="query is empty"):
        run_sql(tmp_path, [], " ")
    with pytest.raises(InputError, match=r"(?s)hits does not exist.*are: wells\."):
        run_sql(tmp_path, ["wells", "hits"], "from hits")
