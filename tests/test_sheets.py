import numpy as np
import openpyxl
import pandas as pd
import pytest

from screen import InputError
from screen.sheets import POINT_SYNONYMS, read_sheet


@pytest.fixture
def read(tmp_path):
    def read(content, renamed=None, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheet(tmp_path / name, ("y", "x"), ("well",), POINT_SYNONYMS, renamed, others=True)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "y,x\n1.5,-2\n",
        "\ufeffCells; counted, by eye\r\n\r\n X ;Y\r\n;\r\n−2;1,5\r\n",
        'axis-0\taxis-1\t\n"1,5"\t-2e0\tseen twice',
        "y,x\r1.5,-2\r",
    ],
)
def test_tables_as_people_save_them(text, read):
    sheet = read(text)
    assert (sheet.numbers("y").tolist(), sheet.numbers("x").tolist()) == ([1.5], [-2])


@pytest.mark.parametrize("cells", ["1;1,250.5", "1;1.250,5", "1;1\xa0250,5", "0,5;1250,500"])
def test_thousands_marks_are_read_where_they_cannot_be_mistaken(cells, read):
    assert read(f"y;x\n{cells}\n").numbers("x").tolist() == [1250.5]
    assert read("y;x\n0,5;1,250\n").numbers("x").tolist() == [1.25]


def test_the_users_name_for_a_column_wins(read):
    sheet = read("y,x,row\n1,2,3\n", {"y": "row"})
    assert (sheet.numbers("y").tolist(), sheet.others) == ([3], ("y_1",))


def test_other_columns_of_numbers_have_nulls_and_text_is_left_out(read):
    sheet = read("y;x;area;gene;size\n1;1;0,5;007x;NA\n1;1;;b;2\n1;1;NaN;c;#DIV/0!\n")
    pd.testing.assert_frame_equal(
        sheet.measurements(),
        pd.DataFrame({"area": [0.5, np.nan, np.nan], "size": [np.nan, 2, np.nan]}, [2, 3, 4]),
    )
    with pytest.raises(InputError, match="line 22, cell C22: `area` '1O' is not a number"):
        read("y,x,area\n" + "1,1,1\n" * 20 + "1,1,1O\n").measurements()


def test_parquet_and_workbooks(tmp_path):
    pd.DataFrame({"Y": [1.5], "X": [2], "well": ["007"]}).to_parquet(tmp_path / "t.parquet")
    book = openpyxl.Workbook()
    book.active.append(["about"])
    for row in (["y", "x", "well"], [1.5, 2, "007"]):
        (book["data"] if "data" in book else book.create_sheet("data")).append(row)
    book.save(tmp_path / "t.xlsx")
    for name in ("t.parquet", "t.xlsx"):
        sheet = read_sheet(tmp_path / name, ("y", "x", "well"))
        assert (*sheet.numbers("y"), *sheet.counts("x"), *sheet.text("well")) == (1.5, 2, "007")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("y,z\n1,2\n", "no column named `x`; the header has y, z"),
        ("y,x,X\n1,2,3\n", "2 columns are named `x`"),
        ("title\ny,x\n\n1,2\n1,two\n", "line 5, cell B5: `x` 'two' is not a number"),
        ("y,x\n1\n", "line 2, cell B2: `x` is empty"),
        ("y,x\n1,inf\n", "'inf' is not a number"),
        ("y,x\n1,2\n1,5,2,5\n", "line 3: the row has more cells than the header"),
        ("y;x\n1;1,250\n", "decimal comma or a thousands mark"),
        ('y,x,note\n1,2,"open\n3,4,b\n', "line 2: a quote is never closed"),
        ("y,x\n1,2µ\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(content, cause, read):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read(content).numbers("x")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_damaged_file_is_refused(name, read):
    with pytest.raises(InputError, match="damaged"):
        read("y,x\n1,2\n", name=name)
