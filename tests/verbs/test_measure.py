import numpy as np
import pandas as pd
import pytest
from plates import monolayer, read_tables, write_screen

import screen

SHAPE = (240, 400)


def points_table(wells=("a1", "B2"), times=(0, 24)):
    rng = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame(monolayer(SHAPE, rng, gap=0.4 - time / 160), columns=["y", "x"]).assign(
            plate="007", well=well, time_h=time
        )
        for well in wells
        for time in times
    )


def test_a_runs_own_centres_give_its_measures(client, tmp_path):
    screen.run(write_screen(tmp_path / "files", wells=2, shape=SHAPE), tmp_path / "run", client=client)
    ran = read_tables(tmp_path / "run")
    ran["cells"].to_parquet(tmp_path / "points.parquet")
    screen.measure(tmp_path / "points.parquet", tmp_path / "out", SHAPE, client=client)
    for name, table in read_tables(tmp_path / "out").items():
        of_images = [column for column in ("saturated_fraction", "blur") if column in table]
        pd.testing.assert_frame_equal(
            table.drop(columns=of_images), ran[name].drop(columns=of_images), rtol=1e-4, atol=1e-6
        )


def test_cellprofilers_columns_and_a_missing_time(client, tmp_path):
    theirs = {
        "plate": "Metadata_Plate",
        "well": "Metadata_Well",
        "y": "Location_Center_Y",
        "x": "Location_Center_X",
    }
    table = points_table().query("well == 'a1' or time_h == 0").rename(columns=theirs | {"time_h": "T"})
    table.to_csv(tmp_path / "Nuclei.csv", sep=";", decimal=",", index=False)
    screen.measure(tmp_path / "Nuclei.csv", tmp_path / "out", SHAPE, client=client, columns={"time_h": "T"})
    profiles = screen.query(tmp_path / "out", "from profiles order by well")
    assert profiles[["plate", "well", "status"]].to_numpy().tolist() == [
        ["007", "A01", "ok"],
        ["007", "B02", "missing"],
    ]
    assert profiles.closure[0] == pytest.approx(0.375, abs=0.05)


def test_changed_points_are_measured_again(client, tmp_path):
    for rows, kept in ((points_table(), 0), (points_table(), 2), (points_table().iloc[5:], 0)):
        rows.to_csv(tmp_path / "p.csv")
        assert screen.measure(tmp_path / "p.csv", tmp_path / "out", SHAPE, client=client).kept == kept
        assert screen.query(tmp_path / "out", "select count(*) n from cells").n[0] == len(rows)


def test_swapped_axes_are_pointed_out(tmp_path):
    points_table().to_csv(tmp_path / "p.csv")
    with pytest.raises(screen.InputError, match=r"p\.csv: .*outside.*swapped"):
        screen.measure(tmp_path / "p.csv", tmp_path / "out", SHAPE[::-1])
    assert not (tmp_path / "out").exists()
