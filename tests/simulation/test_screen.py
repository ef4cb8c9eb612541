import pandas as pd
import pytest
import tifffile

from screen.errors import InputError
from screen.simulation.screen import simulate
from screen.simulation.settings import SimulationSettings

SMALL = {"plates": 1, "wells": 2, "shape": (160, 200)}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_images_show_the_true_points(tmp_path):
    manifest = pd.read_csv(simulate(tmp_path, SimulationSettings(**SMALL)))
    points, truth = pd.read_csv(tmp_path / "points.csv"), pd.read_csv(tmp_path / "truth.csv")
    assert points.groupby(["well", "time_h"]).size().tolist() == truth.n_cells.tolist()
    assert pd.read_csv(tmp_path / "platemap.csv").role.tolist() == ["negative", "positive"]
    assert len(manifest) == 4
    for row in manifest.itertuples():
        image = tifffile.imread(tmp_path / row.path)
        own = points[(points.well == row.well) & (points.time_h == row.time_h)]
        assert image[own.y.astype(int), own.x.astype(int)].mean() > 1.8 * image.mean()


@pytest.mark.parametrize("stain", ["outlines", "cells", "mixed"])
def test_the_stain_does_not_change_the_cells(stain, tmp_path):
    points = simulate(tmp_path / "points", SimulationSettings(**SMALL, points_only=True))
    simulate(tmp_path / "images", SimulationSettings(**SMALL, stain=stain))
    assert points.read_bytes() == (tmp_path / "images/points.csv").read_bytes()
    assert sorted(path.name for path in points.parent.iterdir()) == [
        "platemap.csv",
        "points.csv",
        "truth.csv",
    ]


def test_the_seed_decides_everything(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        simulate(tmp_path / name, SimulationSettings(**SMALL, seed=seed))
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds something"):
        simulate(tmp_path, SimulationSettings(**SMALL))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
