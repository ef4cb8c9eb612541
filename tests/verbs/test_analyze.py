import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import screen
from screen.analysis.columns import TABLES
from screen.engine.folder import RunFolder
from screen.engine.lock import locked
from screen.reporting import screens
from screen.settings import load_settings
from screen.verbs.analyze import check_platemap, conclude

NAMES = {"A": "mock", "B": "NA", "C": "007"}
WELLS = [f"{row}{column:02}" for row in NAMES for column in range(1, 5)]


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    """Drawing them is most of the time, and they have tests of their own."""
    for name in ("overview", "quality", "components"):
        monkeypatch.setattr(screens.screen_charts, name, lambda *_: [])
    monkeypatch.setattr(screens, "monolayer_charts", lambda *_: [])


@pytest.fixture
def platemap(tmp_path):
    rows = [
        (well, NAMES[well[0]], "negative" if well[0] == "A" else "sample", well[0], "x") for well in WELLS
    ]
    pd.DataFrame(rows, columns=["well", "perturbation", "role", "supplier", "Score"]).to_csv(
        path := tmp_path / "map.csv", index=False
    )
    return path


@pytest.fixture
def wells():
    noise = np.random.default_rng(0).normal(0, 0.02, len(WELLS))
    return pd.DataFrame({"plate": "001", "well": WELLS, "closure": np.repeat([0.8, 0.8, 0.4], 4) + noise})


@pytest.fixture
def analyze(tmp_path, platemap):
    def from_table(table, **options):
        table.to_csv(path := tmp_path / "wells.csv", index=False)
        return screen.analyze(path, tmp_path / "out", **{"platemap": platemap} | options)

    return from_table


def measure(folder, client, gaps):
    """Measure a lattice of cells with a band left empty: 100 px wide at first, and then as in `gaps`."""
    rng, tables = np.random.default_rng(0), []
    for well in WELLS:
        for time, gap in ((0, 100), (24, gaps[well[0]] + 3 * (int(well[1:]) - 2))):
            y, x = np.mgrid[5:140:8, 5:200:8].reshape(2, -1) + rng.uniform(-2, 2, (2, 425))
            y = 150 + np.concatenate([y, -y]) + np.repeat([gap, -gap], len(y)) / 2
            cells = pd.DataFrame({"plate": "p", "well": well, "time_h": time, "y": y, "x": np.tile(x, 2)})
            tables.append(cells[cells["y"].between(0, 299)])
    pd.concat(tables).to_csv(points := folder.parent / "points.csv", index=False)
    screen.measure(points, folder, (300, 205), client=client)


def test_a_table_gives_a_folder_of_declared_tables_and_a_report(analyze, wells):
    outcome = analyze(wells)
    for name, columns in TABLES.items():
        stored = pd.read_parquet(outcome.folder / name)
        assert list(stored)[: len(columns)] == [column.name for column in columns]
    hits = pd.read_parquet(outcome.folder / "hits")
    assert hits[["perturbation", "hit", "supplier", "map_Score"]].to_numpy().tolist()[:2] == [
        ["007", True, "C", "x"],
        ["NA", False, "B", "x"],
    ]
    assert pd.read_parquet(outcome.folder / "plates")["plate"].tolist() == ["001"]
    outcome.report.unlink()
    assert screen.report(outcome.folder).exists()


@pytest.mark.parametrize(("kind", "where"), [("csv", "line 6, cell E6"), ("parquet", "line 5")])
def test_a_table_may_hold_its_own_plate_map(wells, platemap, tmp_path, kind, where):
    table = wells.merge(pd.read_csv(platemap, dtype=str, keep_default_na=False))
    getattr(table, f"to_{kind}")(path := tmp_path / f"wells.{kind}", index=False)
    hits = screen.analyze(path, tmp_path / "out").hits
    assert hits["perturbation"][hits["hit"]].tolist() == ["007"]
    assert "closure" not in hits
    getattr(table.replace("sample", "smaple"), f"to_{kind}")(path, index=False)
    with pytest.raises(screen.InputError, match=f"{path}, {where}: `role` 'smaple' is not a role"):
        screen.analyze(path, tmp_path / "out")


def test_a_tables_own_spelling_of_closure_and_count_is_understood(analyze, wells):
    table = wells.rename(columns={"closure": "CLOSURE"})
    assert any("may be toxic" in warning for warning in analyze(table).warnings)
    table["Objects"] = np.repeat([3000, 3000, 900], 4) + np.arange(12)
    for readout in (None, "Objects"):
        assert analyze(table, readout=readout, columns={"n_cells": "Objects"}).hits["verdict"][0] == "toxic"


def test_a_tables_own_doses_are_scored_apart_whatever_their_unit(wells, tmp_path):
    low, names = wells["well"].str.startswith("B"), np.repeat(["mock", "drug", "drug"], 4)
    table = wells.assign(perturbation=names, role=np.where(names == "mock", "negative", "sample"))
    table["Conc (uM)"] = np.where(names == "mock", np.nan, np.where(low, 1, 10))
    table.to_csv(path := tmp_path / "wells.csv", index=False)
    hits = screen.analyze(path, tmp_path / "out").hits.query("perturbation == 'drug'")
    assert dict(zip(hits["dose"], hits["hit"], strict=True)) == {10: True, 1: False}


def test_a_tables_results_remember_their_readout_when_the_map_is_corrected(analyze, wells, platemap):
    folder = analyze(wells.assign(viability=wells["closure"]), readout="viability").folder
    platemap.write_text(platemap.read_text().replace("007", "corrected"))
    best = screen.analyze(folder, platemap=platemap).hits.iloc[0]
    assert (best["perturbation"], best["readout"]) == ("corrected", "viability")


def test_a_tables_report_spells_large_readouts_out_and_has_no_monolayer(analyze, wells):
    outcome = analyze(wells.assign(light=25_000 * wells["closure"]), readout="light")
    text = outcome.report.read_text()
    assert f"<td>{outcome.tables['plates']['negative_mean'][0]:,.0f} ± " in text
    assert "#monolayer" not in text


def test_no_well_is_dropped_silently(analyze, wells):
    wells.loc[wells["well"] == "B01", "well"] = "D01"
    wells.loc[wells["well"] == "B02", "closure"] = np.nan
    outcome = analyze(wells.assign(constant=1.0, blank=np.nan))
    assert outcome.tables["scores"].set_index("well")["set_aside"].dropna().to_dict() == {
        "B01": "it is in the plate map, but not the data",
        "B02": "it has no closure",
        "D01": "it is not in the plate map",
    }
    assert all(word in " ".join(outcome.warnings) for word in ("B01", "B02", "D01", "constant, blank"))


@pytest.mark.parametrize("closure", [1.0, np.nan])
def test_a_readout_that_says_nothing_gives_no_scores_and_a_reason(analyze, wells, closure):
    outcome = analyze(wells.assign(closure=closure, other=wells["closure"]))
    assert outcome.hits["score"].isna().all()
    assert outcome.hits["note"].notna().all()
    assert "No well could be scored." in outcome.warnings


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"readout": "closur"}, "no numbers named `closur`.*--readout: closure"),
        (lambda t: t.assign(speed=np.nan), {"readout": "speed"}, "`speed` is null in every well"),
        (lambda t: t.rename(columns={"closure": "a"}).assign(b=1), {}, "no `closure` column.*a, b"),
        (lambda t: pd.concat([t, t[:1]]), {}, "line 14: well A01 of plate 001 is listed again"),
        (lambda t: t.assign(well="H" + t.index.map(lambda n: str(n + 1))), {}, "map.csv.*fits none"),
        (lambda t: t.drop(columns="closure"), {}, "no column holds measurements"),
        (lambda t: t[:0], {}, "no rows"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(analyze, wells, tmp_path, change, options, message):
    with pytest.raises(screen.InputError, match=message):
        analyze(change(wells), **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_that_holds_something_else_is_left_alone(analyze, wells, tmp_path):
    (tmp_path / "out/hits").mkdir(parents=True)
    (mine := tmp_path / "out/hits/mine.txt").write_text("kept")
    with pytest.raises(screen.InputError, match="not empty"):
        analyze(wells)
    assert mine.read_text() == "kept"


def test_a_folder_in_use_is_refused(analyze, wells):
    folder = analyze(wells).folder
    for verb in (screen.analyze, screen.report):
        with locked(folder), pytest.raises(screen.InputError, match="another run is writing"):
            verb(folder)


def test_results_go_to_an_object_store_too(wells, platemap, tmp_path):
    wells.to_parquet(table := tmp_path / "wells.parquet")
    screen.analyze(table, url := f"memory://{tmp_path.name}/out", platemap=platemap)
    assert screen.analyze(url).hits["hit"].sum() == 1
    assert b"007" in screen.report(url).read_bytes()


def test_a_map_that_fits_no_plate_is_refused_before_a_run(platemap):
    check_platemap(settings := load_settings(None, {"platemap": platemap}), {"p": ["A01"]})
    with pytest.raises(screen.InputError, match="fits none"):
        check_platemap(settings, {"p": ["H12"]})


def test_hits_follow_the_tables_and_the_map(tmp_path, client, platemap):
    out, plain = tmp_path / "out", load_settings(None, {})

    def hits():
        return pd.read_parquet(out / "hits").query("hit")["perturbation"].tolist()

    measure(out, client, {"A": 50, "B": 50, "C": 90})
    conclude(RunFolder(out), plain)
    assert not (out / "analysis.json").exists()
    screen.analyze(out, platemap=platemap)
    assert hits() == ["007"]

    written = (out / "report.html").stat().st_mtime_ns
    conclude(RunFolder(out), plain)
    assert (out / "report.html").stat().st_mtime_ns == written

    measure(out, client, {"A": 50, "B": 90, "C": 50})
    conclude(RunFolder(out), plain)
    assert hits() == ["NA"]
    platemap.write_text(platemap.read_text().replace("NA", "corrected"))
    assert "corrected" in screen.report(out).read_text()
    other = screen.analyze(out, tmp_path / "other", readout="wound_width")
    assert other.hits.loc[0, ["perturbation", "verdict"]].tolist() == ["corrected", "slower"]
    assert "data:image/png" in other.report.read_text()
    assert set(pd.read_parquet(out / "hits")["readout"]) == {"closure"}

    platemap.unlink()
    measure(out, client, {"A": 50, "B": 50, "C": 50})
    conclude(RunFolder(out), plain)
    assert not (out / "hits").exists()
    assert not (out / "report.html").exists()
    assert json.loads((out / "analysis.json").read_text())["request"]["platemap"] == str(platemap)


def test_the_real_plate(tmp_path, client, shared):
    data = shared / "data/migration/mda231"
    screen.run(data / "manifest.csv", tmp_path / "out", diameter=9, client=client)
    outcome = screen.analyze(tmp_path / "out", platemap=data / "platemap.csv", analysis={"pictured_wells": 0})
    hits = outcome.hits.set_index("perturbation")
    assert hits.loc[["Taxol10nM", "AGR2ab-150"], "hit"].all()
    assert hits.loc[["Taxol10nM", "AGR2ab-150"], "score"].min() > hits.loc["IgG-150", "score"]


def test_a_run_without_a_map_pays_for_no_statistics_or_plotting():
    code = "import sys, screen.verbs.analyze; print({'matplotlib', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
