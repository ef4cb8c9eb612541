import numpy as np
import pandas as pd
import pytest

SIGNATURES = {"mock": 0, "adhesion": 1, "protrusion": 2, "novel": 3}


def with_mechanisms(screens, strength=5.0, shuffle=True, replicates=3, labelled=0.5):
    """Every mechanism closes alike, and moves two features of its own."""
    rng = np.random.default_rng(0)
    wells = screens.library(0, 80, replicates, artefact=0, spoiled=0).query("role != 'positive'")
    names = wells["perturbation"].unique()
    truth = pd.Series(rng.choice(list(SIGNATURES), len(names), p=[0.55, 0.2, 0.2, 0.05]), names)
    truth["negative control"] = "mock"
    kind = wells["perturbation"].map(truth)
    features = rng.normal(size=(len(wells), 12)) + 3 * wells["plate"].factorize()[0][:, None]
    features += strength * (
        (np.arange(12) // 2 == kind.map(SIGNATURES).to_numpy()[:, None]) & (np.arange(12) > 1)
    )
    known = wells["perturbation"].isin(names[: int(labelled * len(names))]) & (kind != "novel")
    wells = wells.assign(**{"class": kind.where(known)}, **{f"f{n}": features[:, n] for n in range(12)})
    if shuffle:
        wells["well"] = wells.groupby("plate")["well"].transform(lambda each: rng.permutation(each))
    return wells, truth


def test_mechanisms_are_told_apart_where_closure_and_position_cannot(screens):
    wells, truth = with_mechanisms(screens)
    tables = screens.analyse_wells(wells).tables
    row = tables["validation"].set_index("classes").loc["adhesion / protrusion"]
    assert row["accuracy"] > 0.95
    assert row["p_value"] < 0.01
    assert row[["readout_and_count", "position_alone", "shuffled"]].max() < 0.7
    predicted = tables["classes"].set_index("perturbation")["predicted_class"]
    assert (predicted[truth.index[truth == "novel"]] == "unlike any").all()
    assert (predicted[truth.index] == truth.replace("novel", "unlike any")).mean() > 0.95


def test_a_shared_layout_shows_as_position_alone(screens):
    wells, _ = with_mechanisms(screens, shuffle=False)
    assert screens.analyse_wells(wells).tables["validation"]["position_alone"][0] == 1


def test_labels_that_mean_nothing_are_not_learnt(screens):
    tables = screens.analyse_wells(with_mechanisms(screens, strength=0)[0]).tables
    assert tables["validation"]["p_value"][0] > 0.05
    assert tables["classes"]["probability"].max() < 0.6


def test_probabilities_come_true_as_often_as_they_say(screens):
    rng = np.random.default_rng(0)
    wells = screens.library(0, 1600, replicates=1, artefact=0).query("role == 'sample'")
    truth = pd.Series(rng.choice(["a", "b"], len(wells)), wells.index)
    features = {f"f{n}": rng.normal(size=len(wells)) + 0.3 * (truth == "a") for n in range(40)}
    wells = wells.assign(**features, **{"class": truth.where(rng.random(len(wells)) < 0.1)})
    classes = screens.analyse_wells(wells).tables["classes"].query("known_class.isna() and probability > 0")
    right = classes["predicted_class"] == classes["perturbation"].map(truth.set_axis(wells["perturbation"]))
    assert 0.6 < right.mean() < 0.9
    assert classes["probability"].mean() == pytest.approx(right.mean(), abs=0.06)


def test_one_plate_gives_no_accuracy_and_says_so(screens):
    analysis = screens.analyse_wells(with_mechanisms(screens, replicates=1)[0])
    assert analysis.tables["validation"].empty
    assert len(analysis.tables["classes"])
    assert analysis.tables["classes"]["probability"].isna().all()
    assert "cannot be validated" in analysis.findings.class_note


def test_neighbours_need_no_labels(screens):
    wells, truth = with_mechanisms(screens)
    wells["closure"] -= 0.4 * (wells["perturbation"].map(truth) == "adhesion")
    neighbours = screens.analyse_wells(wells.drop(columns="class")).tables["neighbours"]
    own = neighbours[neighbours["perturbation"].map(truth) == "adhesion"]
    assert set(own["neighbour"].map(truth)) == {"adhesion"}


def test_a_published_phenotype_is_learnt_on_one_plate_and_found_on_the_other(screens, shared):
    wells = screens.read_idr0028(shared / "data/screens/idr0028")
    row = screens.analyse_wells(wells, readout="n_cells").tables["validation"].set_index("held_out").loc["1B"]
    assert row["p_value"] < 0.01
    assert row["accuracy"] > 0.8
