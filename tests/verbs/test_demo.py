import pandas as pd
import pytest

import screen
from screen.verbs import demo


def test_the_demo_ends_with_true_hits_and_can_be_run_again(tmp_path, client):
    folder = screen.demo(tmp_path / "demo", client=client).folder
    truth = pd.read_csv(folder / demo.SIMULATED / "truth.csv").groupby("perturbation")["mechanism"].first()
    hits = pd.read_parquet(folder / "hits").query("hit").join(truth, on="perturbation")
    verdicts = hits.groupby("mechanism")["verdict"].agg(set)
    assert verdicts[["weak_adhesion", "weak_protrusion", "toxic"]].tolist() == [
        {"slower"},
        {"slower"},
        {"toxic"},
    ]
    assert hits["perturbation"].str.startswith("gene").any()
    assert (hits["mechanism"] == "mock").sum() <= 1
    assert "data:image/jpeg" in (folder / "report.html").read_text()
    again = screen.demo(folder, client=client)
    assert again.kept == again.wells


def test_the_demo_leaves_other_files_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("kept")
    with pytest.raises(screen.InputError, match="already holds something"):
        screen.demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
