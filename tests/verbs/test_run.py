"""`run`, on a real cluster, from files to tables."""

import shutil

import duckdb
import numpy as np
import pandas as pd
import polars
import pyarrow.parquet as pq
import pytest
import tifffile
from plates import assert_same_tables, field, monolayer, read_tables, write_screen

import screen
from screen.detection.scoring import match
from screen.engine import reading
from screen.simulation.render import render
from screen.storage import list_stamps

SHAPE = (160, 320)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("run")
    manifest = write_screen(folder / "files", plates=2, wells=3, shape=(240, 400), gaps=(0.4, 0.25))
    assert not screen.run(manifest, folder / "out", client=client).failures
    return manifest, folder / "out"


def test_the_tables_hold_the_truth(finished):
    tables = read_tables(finished[1])
    wells, cells = tables["wells"], tables["cells"]
    assert list(zip(wells.plate, wells.well, wells.time_h, strict=True)) == [
        (plate, well, time) for plate in ("p0", "p1") for well in ("A01", "A02", "A03") for time in (0, 24)
    ]
    assert set(wells.status) == {"ok"}
    assert wells.wound_fraction.to_numpy() == pytest.approx([0.4, 0.25] * 6, abs=0.02)
    assert tables["profiles"].closure.to_numpy() == pytest.approx([0.375] * 6, abs=0.05)
    assert cells.groupby(["plate", "well", "time_h"]).size().tolist() == wells.n_cells.tolist()
    found = cells.query("plate == 'p1' and well == 'A02' and time_h == 24")[["y", "x"]].to_numpy()
    assert match(found, field((240, 400), [0, 1, 1, 1])[1], 3).tally.f1 > 0.97


def test_every_reader_opens_the_tables(finished):
    cells, count = finished[1] / "cells", len(pd.read_parquet(finished[1] / "cells"))
    assert pq.read_table(cells).num_rows == len(polars.read_parquet(cells)) == count
    assert duckdb.read_parquet(f"{cells}/*.parquet").count("*").fetchall() == [(count,)]
    edge = screen.query(
        finished[1], "select count(*) n, count(n_sides) s, count(area) a from cells where not interior"
    )
    assert edge.n[0] > 0 == edge.s[0] == edge.a[0]


def test_a_stored_plate_and_small_tiles_give_the_same_tables(finished, client, tmp_path):
    screen.run(finished[1] / "images", tmp_path, client=client, tile=77)
    assert not (tmp_path / "images").exists()
    these, those = read_tables(tmp_path)["cells"], read_tables(finished[1])["cells"]
    assert (
        these.groupby(["plate", "well", "time_h"])
        .size()
        .equals(those.groupby(["plate", "well", "time_h"]).size())
    )
    assert np.abs(np.sort(these.x) - np.sort(those.x)).max() < 0.01


def test_a_large_image_is_shared_among_tasks_with_the_same_cells(client, tmp_path, monkeypatch):
    from distributed import get_task_stream

    manifest = write_screen(tmp_path / "files", wells=1, shape=(601, 703), gaps=[0.2])
    screen.run(manifest, tmp_path / "whole", client=client, diameter=10.3)
    monkeypatch.setattr(reading, "MOSAIC_PIXELS", 100_000)
    with get_task_stream(client) as stream:
        screen.run(manifest, tmp_path / "shared", client=client, diameter=10.3, tile=200)
    assert sum(task["key"].startswith("detect_tiles") for task in stream.data) >= 4
    these, those = (
        read_tables(tmp_path / name)["cells"][["y", "x"]].to_numpy() for name in ("whole", "shared")
    )
    assert match(these, those, 0.01).tally == (len(these), 0, 0)


def test_odd_wells_each_get_a_row_and_a_status(client, tmp_path):
    manifest = write_screen(tmp_path, wells=6)
    rng = np.random.default_rng(0)
    few = rng.normal(150, 6, SHAPE).astype(np.uint16)
    few[60:90, 20:50] = field(SHAPE, 0)[0][60:90, 20:50]
    for well, pixels in {
        "A02": np.zeros(SHAPE, np.uint16),
        "A03": few,
        "A04": np.full(SHAPE, 4095, np.uint16),
    }.items():
        tifffile.imwrite(tmp_path / f"p0_{well}_1.tif", pixels)
    (tmp_path / "p0_A05_1.tif").write_bytes(b"II*\0 cut short")
    manifest.write_text("".join(line for line in manifest.open() if "A06_1" not in line))
    result = screen.run(manifest, tmp_path / "out", client=client)
    last = screen.query(tmp_path / "out", "from wells where time_h = 24 order by well")
    assert last.status.tolist() == ["ok", "low_count", "low_count", "saturated", "failed", "missing"]
    assert last.n_cells[[1, 3]].tolist() == [0, 0]
    assert last.n_cells[4:].isna().all()
    assert last.wound_fraction[1:].isna().all()
    assert list(result.failures) == [("p0", "A05")]
    assert "p0_A05_1.tif" in last.error[4]
    assert screen.status(tmp_path / "out").failed == result.failures


def test_names_stay_as_typed_and_inside_the_folder(client, tmp_path):
    manifest = write_screen(tmp_path / "files", plates=5, wells=1, gaps=[0.3])
    names = ["001", "1", "../up", "it's=a*[b]", "NA"]
    pd.read_csv(manifest).assign(plate=names).to_csv(manifest, index=False)
    out = tmp_path / "plate=7" / "o[1]'s"
    screen.run(manifest, out, client=client, diameter=8, pixel_size=2)
    wells = screen.query(out, "select plate, unit, imaged_area from wells")
    assert sorted(wells.plate) == sorted(names)
    assert set(zip(wells.unit, wells.imaged_area, strict=True)) == {("µm", 4 * 160 * 320)}
    assert [path.name for path in out.parent.iterdir()] == [out.name]


def test_fields_with_positions_are_joined(client, tmp_path):
    whole, _ = field((240, 640), 0)
    rows = ["path,plate,well,field,field_y,field_x"]
    for name, well, index, start, stop in (
        ("w", "A1", 0, 0, 640),
        ("l", "A2", 0, 0, 350),
        ("r", "A2", 1, 290, 640),
    ):
        tifffile.imwrite(tmp_path / f"{name}.tif", whole[:, start:stop] if well == "A2" else whole)
        rows.append(f"{name}.tif,{well},B2,{index},0,{start}")
    (tmp_path / "m.csv").write_text("\n".join(rows))
    screen.run(tmp_path / "m.csv", tmp_path / "out", client=client, diameter=8)
    one, two = screen.query(tmp_path / "out", "from wells order by plate").itertuples()
    assert two.n_cells == pytest.approx(one.n_cells, abs=3)
    assert two.wound_fraction == pytest.approx(one.wound_fraction, abs=0.005)


def test_a_stack_must_name_its_assay_and_is_then_projected(client, tmp_path):
    image, _ = field(SHAPE, 0)
    for z, pixels in enumerate(
        [np.where(np.arange(320) < 160, image, 0), np.where(np.arange(320) < 160, 0, image)]
    ):
        tifffile.imwrite(tmp_path / f"{z}.tif", pixels)
    tifffile.imwrite(tmp_path / "flat.tif", image)
    (manifest := tmp_path / "m.csv").write_text(
        "path,plate,well,z\n0.tif,a,A1,0\n1.tif,a,A1,1\nflat.tif,b,A1,0\n"
    )
    with pytest.raises(screen.InputError, match="--assay scratch"):
        screen.run(manifest, tmp_path / "out", client=client)
    screen.run(manifest, tmp_path / "out", client=client, assay="scratch", diameter=8)
    stacked, flat = screen.query(tmp_path / "out", "select n_cells from wells order by plate").n_cells
    assert stacked == flat > 100


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda text: text.replace("p0_A02_0", "gone"), {}, r"line 4: there is no file .*gone\.tif"),
        (lambda text: text + text.splitlines()[1], {}, "duplicate of line 2"),
        (str, {"channel": "GFP"}, "no channel 'GFP'"),
        (str, {"tiles": 99}, "no setting `tiles`"),
        (str, {"model": "nucleii"}, "nucleii: there is no such model"),
        (str, {"workers": 2}, "a Client and --workers each choose the cluster"),
    ],
)
def test_bad_input_is_refused_before_any_work(client, tmp_path, edit, options, message):
    manifest = write_screen(tmp_path, wells=2)
    manifest.write_text(edit(manifest.read_text()))
    with pytest.raises(screen.InputError, match=message):
        screen.run(manifest, tmp_path / "out", client=client, **options)
    assert not (tmp_path / "out").exists()


def test_plates_must_agree_on_their_pixel_size(finished, client, tmp_path):
    calibrated = screen.import_plates(finished[0], tmp_path / "plates", pixel_size=1.6)[0]
    with pytest.raises(screen.InputError, match=r"1\.6 µm and unknown.*--pixel-size"):
        screen.run([calibrated, finished[1] / "images" / "p1.ome.zarr"], tmp_path / "out", client=client)


@pytest.mark.parametrize("name", ["thesis.docx", "run.json", "cells/mine.parquet"])
def test_a_folder_that_holds_something_else_is_left_alone(finished, client, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = list(tmp_path.rglob("*"))
    with pytest.raises(screen.InputError, match="not a platescreen run"):
        screen.run(finished[0], tmp_path, client=client)
    assert list(tmp_path.rglob("*")) == before
    assert (tmp_path / name).read_text() == "{}"


def test_another_screens_results_are_left_alone(finished, client, tmp_path):
    shutil.copytree(finished[1], out := tmp_path / "out")
    with pytest.raises(screen.InputError, match="results for plate p1, which the input lacks"):
        screen.run(write_screen(tmp_path / "files", wells=3), out, client=client)
    assert_same_tables(out, read_tables(finished[1]))


def test_a_newer_run_folder_is_refused_by_name(finished, tmp_path):
    record = (finished[1] / "run.json").read_text()
    (tmp_path / "run.json").write_text(record.replace('"format_version": 1', '"format_version": 7', 1))
    with pytest.raises(screen.InputError, match="the run has format 7"):
        screen.query(tmp_path, "select 1")


def test_the_real_plate(shared, client, tmp_path):
    screen.run(shared / "data/migration/mda231/manifest.csv", tmp_path, client=client)
    wells = screen.query(tmp_path, "from wells order by well")
    open_wide, slowed, stopper = (
        wells.wound_fraction[wells.well.str[0].isin(list(rows))] for rows in ("AB", "CD", "E")
    )
    assert open_wide.max() < slowed.min() < slowed.max() < stopper.min()
    assert stopper.between(0.25, 0.31).all()
    shares = screen.query(tmp_path, "select n_sides from cells where interior").n_sides.value_counts(
        normalize=True
    )
    assert shares[[4, 5, 6, 7, 8]].to_numpy() == pytest.approx([0.07, 0.28, 0.36, 0.20, 0.06], abs=0.04)


@pytest.mark.parametrize(
    ("lacking", "message"), [("_0.tif", "has the times 0.0"), ("_A01_|_A02_", "2 wells of plate p0")]
)
def test_an_input_that_lacks_much_of_a_plate_loses_nothing(finished, client, tmp_path, lacking, message):
    shutil.copytree(finished[1], out := tmp_path / "out")
    rows = pd.read_csv(finished[0])
    rows = rows[~rows.path.str.contains(lacking)]
    rows.assign(path=[finished[0].parent / name for name in rows.path]).to_csv(tmp_path / "less.csv")
    before = list_stamps(out)
    with pytest.raises(screen.InputError, match=message):
        screen.run(tmp_path / "less.csv", out, client=client)
    assert list_stamps(out) == before


@pytest.mark.parametrize(
    ("stain", "diameter", "message"),
    [("nuclei", 24, r"cells about 2\d px"), ("phase", 12, "transmitted light")],
)
def test_a_plate_unlike_the_run_is_refused(finished, client, tmp_path, stain, diameter, message):
    shutil.copytree(finished[1], out := tmp_path / "out")
    rng, shape = np.random.default_rng(0), (400, 560)
    tifffile.imwrite(
        tmp_path / "a.tif", render(monolayer(shape, rng, 1.3 * diameter, 0.3), shape, stain, diameter, rng)
    )
    (tmp_path / "new.csv").write_text("path,plate,well\na.tif,new,A1\n")
    with pytest.raises(screen.InputError, match=f"Plate new .*{message}"):
        screen.run([finished[0], tmp_path / "new.csv"], out, client=client)
    assert not screen.status(out).pending
    assert_same_tables(out, read_tables(finished[1]))


def test_status_knows_the_wells_during_the_import_and_a_pixel_size_is_remembered(
    client, tmp_path, monkeypatch
):
    manifest, out = write_screen(tmp_path / "files", wells=2), tmp_path / "out"
    with monkeypatch.context() as patched:
        patched.setattr("screen.verbs.run.import_all", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            screen.run(manifest, out, client=client)
    assert screen.status(out).pending == [("p0", "A01"), ("p0", "A02")]
    screen.run(manifest, out, client=client, pixel_size=1.6)
    assert screen.run(manifest, out, client=client).kept == 2
    assert set(screen.query(out, "from wells").unit) == {"µm"}


def test_numbered_time_points_give_a_closure_and_no_speed(tmp_path, client):
    write_screen(tmp_path / "files", wells=1).unlink()
    pattern = r"(?P<plate>p0)_(?P<well>A01)_(?P<TIME>\d)"
    for group, timed in (("time_h", True), ("timepoint", False)):
        screen.run(
            tmp_path / "files", tmp_path / group, pattern=pattern.replace("TIME", group), client=client
        )
        [profile] = pd.read_parquet(tmp_path / group / "profiles").itertuples()
        assert profile.closure == pytest.approx(0.375, abs=0.1)
        assert np.isfinite([profile.front_speed, profile.duration_h]).tolist() == [timed] * 2
