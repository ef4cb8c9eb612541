import datetime

import openpyxl
import pandas as pd
import pytest

import screen
from screen import InputError
from screen.plates.platemap import platemap_in, read_platemap
from screen.plates.settings import Controls
from screen.plates.wells import row_name
from screen.sheets import read_sheet

CLEAN = """plate,well,perturbation,role,dose,note
001,A01,NA,negative,,first
001,A02,007,sample,0.5,
001,B01,TGF-β,positive,2.25,
1,A01,007,sample,10,
"""


@pytest.fixture
def read(tmp_path):
    def read(content, renamed=None, **controls):
        if isinstance(content, str):
            (path := tmp_path / "map.csv").write_bytes(content.encode())
        else:
            book = openpyxl.Workbook()
            book.remove(book.active)
            for name, rows in content.items():
                sheet = book.create_sheet(name)
                for row in rows:
                    sheet.append(row)
            book.save(path := tmp_path / "map.xlsx")
        return read_platemap(path, renamed, Controls(**controls))

    return read


def grid(corner, *rows):
    return [[corner, *range(1, len(rows[0]) + 1)], *([row_name(n), *row] for n, row in enumerate(rows)), []]


def test_text_stays_as_typed(read):
    table = read(CLEAN)
    assert table.plate.tolist() == ["001", "001", "001", "1"]
    assert table.perturbation.tolist() == ["NA", "007", "TGF-β", "007"]
    assert table.dose.tolist()[1:] == [0.5, 2.25, 10]
    assert table[["dose", "note"]].isna().sum().tolist() == [1, 3]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("A0", "a").replace("negative", "NegCon").replace("sample", "trt"),
        lambda text: text.replace("sample", "".join(chr(ord(letter) + 0xFEE0) for letter in "sample")),
        lambda text: text.replace(",", " , ").replace("\n", " \n"),
        lambda text: text.replace("\n", "\n,,,,,\n\n"),
        lambda text: "Screen 4, by Ann; draft\n\n" + text,
        lambda text: text.replace("well,perturbation", "Well Position,Gene"),
        lambda text: text.replace("well", "row,col").replace(",A0", ",1,").replace(",B0", ",B,"),
        lambda text: text + "1,A1,007,trt,10.0,\n",
        lambda text: text.replace(",\n", "\n"),
    ],
)
def test_a_map_as_people_save_it_equals_the_clean_one(change, read):
    pd.testing.assert_frame_equal(read(change(CLEAN)), read(CLEAN))


def test_a_workbook_equals_its_csv(read):
    rows = [
        [float(c) if c in ("0.5", "2.25", "10") else c for c in line.split(",")] for line in CLEAN.split()
    ]
    pd.testing.assert_frame_equal(read({"notes": [["Ann"]], "map": [["Screen 4"], [], *rows]}), read(CLEAN))


@pytest.mark.parametrize(("rows", "columns"), [(2, 3), (8, 12), (32, 48)])
def test_a_grid_of_any_size_puts_each_cell_in_its_well(rows, columns, read):
    block = grid("", *([f"{row_name(r)}{c + 1:02}" for c in range(columns)] for r in range(rows)))
    table = read("My plate\n" + "\n".join(";".join(map(str, ["", *row])) for row in block))
    assert len(table) == rows * columns
    assert (table.well == table.perturbation).all()
    assert table.well.iloc[-1] == f"{row_name(rows - 1)}{columns:02}"


GENES, OTHERS, DOSES = (
    (["a", "b", "c"], ["d", "e", None]),
    (["f", "g", "h"], ["i", "j", "k"]),
    ([1, 2, 3],) * 2,
)


@pytest.mark.parametrize(
    "book",
    [
        {"Sheet1": grid("gene", *GENES) + grid("Conc (µM)", *DOSES)},
        {"Sheet1": [["Gene"], *grid(None, *GENES), ["Dose"], *grid(None, *DOSES)]},
        {"gene": grid(None, *GENES), "dose": grid(None, *DOSES)},
        {"Sheet1": [[*a, None, *b] for a, b in zip(grid("gene", *GENES), grid("dose", *DOSES), strict=True)]},
    ],
)
def test_blocks_and_sheets_are_columns(book, read):
    table = read(book)
    assert table[["perturbation", "role", "dose"]].values.tolist()[4:] == [
        ["e", "sample", 2],
        ["", "empty", 3],
    ]


@pytest.mark.parametrize(
    "book",
    [
        {"001": grid(None, *GENES), "1": grid(None, *OTHERS), "dose": grid(None, *DOSES)},
        {"all": [["Plate: 001"], *grid("gene", *GENES), ["Plate: 1"], *grid("gene", *OTHERS)]},
        {"all": [["001"], *grid(None, *GENES), ["1"], *grid(None, *OTHERS)]},
        {"001": [["well", "gene"], ["A1", "a"]], "1": [["well", "gene"], ["A1", "f"]]},
    ],
)
def test_blocks_and_sheets_that_differ_are_plates(book, read):
    table = read(book)
    assert table[table.well == "A01"][["plate", "perturbation"]].values.tolist() == [["001", "a"], ["1", "f"]]


def test_merged_cells_fill_their_wells(tmp_path):
    book = openpyxl.Workbook()
    for row in grid("drug", ["DMSO", None, "x"], [None, None, "y"]):
        book.active.append(row)
    book.active.merge_cells("B2:C3")
    book.save(tmp_path / "map.xlsx")
    assert read_platemap(tmp_path / "map.xlsx").perturbation.tolist() == [
        "DMSO",
        "DMSO",
        "x",
        "DMSO",
        "DMSO",
        "y",
    ]


def test_controls_come_from_the_settings_or_from_their_names(read):
    table = read("well,drug\nA1,DMSO\nA2,poscon\nA3,PC\nA4,\n", negative=["dmso"])
    assert table.role.tolist() == ["negative", "positive", "sample", "empty"]
    assert read("well,drug\nA1,\nA2,x\n", negative=[""]).role.tolist() == ["negative", "sample"]
    with pytest.raises(InputError, match="no well holds 'mock'"):
        read(CLEAN, negative=["mock"])


def test_doses_in_different_units_are_not_pooled(read):
    assert read("well,drug,dose\nA1,x,10 nM\nA2,x,10uM\n").dose.tolist() == [0.01, 10]
    assert read("well,drug,conc,unit\nA1,x,10,nM\nA2,x,10,mM\n").dose.tolist() == [0.01, 10_000]


@pytest.mark.parametrize(
    "layout",
    [
        lambda dose: [["well", "drug", dose], ["A1", "x", 10]],
        lambda dose: grid("drug", ["x"] * 3) + grid(dose, [10, 10, 10]),
    ],
)
def test_a_unit_in_the_header_counts(layout, read):
    sheets = {"P1": layout("Conc (nM)"), "P2": layout("Conc (µM)")}
    table = read(sheets).query("well == 'A01'")
    assert table[["plate", "dose", "dose_unit"]].values.tolist() == [["P1", 0.01, "µM"], ["P2", 10, "µM"]]


def test_a_table_of_wells_gives_its_own_map(tmp_path):
    (path := tmp_path / "wells.csv").write_text("well,area,gene,conc,unit\nA1,5,x,10,nM\nA2,6,x,10,uM\n")
    table = platemap_in(read_sheet(path, ["well"], others=True), ["area"], Controls(negative=["x"]))
    assert table.values.tolist() == [["A01", "x", "negative", 0.01, "µM"], ["A02", "x", "negative", 10, "µM"]]
    path.write_text("well,area,gene\nA1,5,2-Sep\n")
    with pytest.raises(InputError, match=r"wells\.csv, line 2, cell C2: .* is a date"):
        platemap_in(read_sheet(path, ["well"], others=True), ["area"], Controls())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("well,gene\nA1,TP53\nA2,2-Sep\n", "line 3, cell B3: `perturbation` '2-Sep' is a date"),
        ({"S": grid("gene", ["a", datetime.date(2024, 3, 1)])}, "sheet S, row 2, cell C2: .* is a date"),
        ("well,gene\nA1,x\nA2,#N/A\n", "cell B3: `perturbation` '#N/A' is a formula's error"),
        ("well,gene\nA1,2.31E+19\n", "cell B2: .* rounded"),
        ("well,gene\nA1,x\na01,y\n", "cell B3: well A01 is listed twice.* cell B2"),
        ({"S": grid("gene", *GENES) + grid("gene", *OTHERS)}, "cell B6: well A01 is listed twice"),
        ("well,gene,role\nA1,x,control\n", "cell C2: `role` 'control' is not a role"),
        ("well,gene,dose\nA1,x,high\n", "cell C2: `dose` 'high' is not a number"),
        ("well,gene,dose\nA1,x,1 nM\nA2,x,1 ng/ml\n", "Use one unit"),
        ("well,gene,drug\nA1,x,y\n", "either `gene` or `drug`"),
        ("well,stuff\nA1,x\n", "--column perturbation=NAME"),
        ("place,gene\nA1,x\n", "--column well=NAME"),
        ("gene,1,2,3\nA,a,b,c\nC,d,e,f\n", "cell A3: the grid's row letter B is missing"),
        ("gene,1,2,3\nA,a,b,c\n,d,e,f\n", "cell A3: the grid's row letter B is missing"),
        ("gene,1,2,4\nA,a,b,c\n", "cell D1: the grid's column number 3 is missing"),
        ("gene,1,2,\nA,a,b,c\nB,a,b,c\n", "cell D1: the grid's column number 3 is missing"),
        ("well,gene\n", "lists no wells"),
        ("", "no column named `well`"),
    ],
)
def test_a_bad_map_is_refused_naming_the_cell(content, cause, read):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_blank_map_reads_back_and_never_replaces_a_filled_one(write, export, tmp_path):
    write("-p_t0_Well_B02.tif"), write("001_t0_Well_A01.tif")
    screen.platemap(export, path := tmp_path / "map.csv")
    assert "'-p,B02" in path.read_text()
    assert read_platemap(path).values.tolist() == [["-p", "B02", "", "empty"], ["001", "A01", "", "empty"]]
    with pytest.raises(InputError, match="may have been filled in"):
        screen.platemap(export, path)


def test_every_real_map_loads(shared):
    maps = shared / "data/platemaps"
    for path in maps.glob("tidyplate/*_well.*"):
        wells = int(path.stem.split("_")[1])
        table = read_platemap(path, {} if wells == 12 else {"perturbation": "coat_protein"})
        assert table.well.nunique() == len(table) == wells, path
    tidy = read_platemap(maps / "tidyplate/tidy_12_well.csv")
    assert read_platemap(maps / "tidyplate/example_12_well.xlsx").iloc[:, :4].equals(tidy.iloc[:, :4])
    assert read_platemap(maps / "tidyplate/multisheet_example.xlsx").perturbation.equals(tidy.perturbation)
    for path in maps.glob("jump-target/*platemap.tsv"):
        assert len(read_platemap(path, {"perturbation": "broad_sample"})) == 384
    with pytest.raises(InputError, match="line 11, cell H11: the grid's column number 7 is missing"):
        read_platemap(maps / "tidyplate/incorrect_format.csv")
