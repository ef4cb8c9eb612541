"""`run --assay scaffold`, on the demo's simulated experiment."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from plates import write_screen

import screen
from screen.engine import graph
from screen.engine.folder import RunFolder

OPTIONS = {"assay": "scaffold"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory, client):
    out = tmp_path_factory.mktemp("scaffolds")
    assert not screen.demo(out, client=client, **OPTIONS).failures
    return out


def test_counts_and_growth_are_the_simulated_ones(demo):
    truth = pd.read_csv(demo / "simulated-screen/truth.csv")
    wells = truth.merge(pd.read_parquet(demo / "wells"), on=["plate", "well"], suffixes=("_true", ""))
    assert wells.n_cells.tolist() == pytest.approx(wells.n_cells_true.tolist(), rel=0.15)
    assert wells.n_cells.sum() == pytest.approx(wells.n_cells_true.sum(), rel=0.03)
    assert wells.diameter_q50.tolist() == pytest.approx([9 * 1.2 ** (1 / 3)] * 12, rel=0.1)
    means = truth.groupby(["perturbation", "time_h"]).n_cells.mean()
    last = screen.query(demo, "from scaffolds where time_h = 72").set_index("perturbation")
    assert last.fold_change.to_dict() == pytest.approx((means[:, 72] / means[:, 24]).to_dict(), rel=0.1)
    assert last.fold_low["porous"] < 2.5 < last.fold_high["porous"]
    totals = screen.query(demo, "select (select sum(n_cells) from depths) a, (select count(*) from nuclei) b")
    assert totals.a[0] == totals.b[0] == wells.n_cells.sum()


def test_a_stacks_labels_are_those_that_segment_gives(demo, tmp_path):
    diameter = RunFolder(demo).record().diameter
    screen.segment(demo / "simulated-screen/images/72h_B02.tif", tmp_path, diameter=diameter)
    [labels] = demo.glob("labels/72h-*/B02_72h_0.tif")
    assert np.array_equal(tifffile.imread(labels), tifffile.imread(tmp_path / "72h_B02.tif"))


def test_a_rerun_segments_only_what_has_changed_and_a_bad_stack_fails_alone(
    demo, client, tmp_path, monkeypatch
):
    out, segmented, detect = shutil.copytree(demo, tmp_path / "out"), [], graph.Graphs.detect
    monkeypatch.setattr(
        graph.Graphs, "detect", lambda g, images: segmented.extend(images) or detect(g, images)
    )
    before = screen.query(out, "from wells order by plate, well")
    assert screen.run(out / "images", out, client=client, **OPTIONS).kept == 12
    screen.run(out / "images", out, client=client, scaffold={"fragment_below": 0.85}, **OPTIONS)
    after = screen.query(out, "from wells order by plate, well")
    assert not segmented
    assert (after.n_cells + after.n_fragments).equals(before.n_cells + before.n_fragments)
    assert after.n_cells.sum() < before.n_cells.sum()
    (out / "images/24h.ome.zarr/A/1/0/0/c.0.0.9.0.0").write_bytes(b"damaged")
    assert list(screen.run(out / "images", out, client=client, **OPTIONS).failures) == [("24h", "A01")]
    assert [image.well for image in segmented] == ["A01"]
    assert not list(out.glob("labels/24h-*/A01_*"))
    assert screen.query(out, "select sum(n_specimens) n from scaffolds").n[0] == 11


def test_what_is_refused(demo, client, tmp_path):
    tifffile.imwrite(tmp_path / "bare.tif", np.zeros((5, 32, 32), np.uint16))
    (tmp_path / "bare.csv").write_text("path,plate,well\nbare.tif,p,A1\n")
    for inputs, out, options, message in (
        (demo / "images", tmp_path / "out", {}, "--assay scaffold"),
        (demo / "images", demo, {"assay": "scratch"}, "holds a scaffold assay"),
        (write_screen(tmp_path / "flat", wells=1), tmp_path / "out", OPTIONS, "needs stacks"),
        (tmp_path / "bare.csv", tmp_path / "out", OPTIONS, "--voxel-size"),
    ):
        with pytest.raises(screen.InputError, match=message):
            screen.run(inputs, out, client=client, **options)
    assert not (tmp_path / "out").exists()
    screen.run(tmp_path / "bare.csv", tmp_path / "out", client=client, voxel_size=(2, 1, 1), **OPTIONS)
    assert screen.query(tmp_path / "out", "select status, n_cells from wells").to_numpy().tolist() == [
        ["ok", 0]
    ]
    assert screen.report(tmp_path / "out").exists()


def test_the_report_in_a_browser(demo, browser, tmp_path):
    odd = "<img src=x onerror=alert(1)> $a_$"
    pd.read_csv(demo / "simulated-screen/platemap.csv").replace("smooth", odd).to_csv(
        tmp_path / "map.csv", index=False
    )
    page, dialogs = browser.new_page(), []
    page.on("dialog", dialogs.append)
    page.goto(screen.analyze(demo, tmp_path / "again", platemap=tmp_path / "map.csv").report.as_uri())
    assert page.locator("#conditions .name").all_inner_texts() == [odd, odd, "porous", "porous"]
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert (len(widths), min(widths) > 0, dialogs) == (9, True, [])
