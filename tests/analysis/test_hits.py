import numpy as np
import pandas as pd
import pytest


def hits_of(analysis):
    hits = analysis.tables["hits"]
    return set(hits["perturbation"][hits["hit"] & (hits["role"] == "sample")])


def test_a_null_screen_stays_null(screens):
    assert sum(screens.tally(screens.library(seed))[2] for seed in range(6)) <= 1


def test_shifted_genes_are_found_with_few_false_hits(screens):
    active, found, false = np.sum([screens.tally(screens.library(seed, active=0.04)) for seed in range(3)], 0)
    assert found >= 0.9 * active
    assert false <= 0.075 * (found + false)


def test_position_effects_left_in_hide_the_hits(screens):
    active, found, _ = screens.tally(screens.library(0, 480, active=0.04), position_effects=False)
    assert found < active / 2


def test_one_well_a_gene_is_enough(screens):
    active, found, false = screens.tally(screens.library(0, 480, replicates=1, active=0.05, spoiled=0))
    assert found >= 0.9 * active
    assert false <= 3


def test_hits_of_one_well_say_how_many_spoiled_wells_to_expect(screens):
    analysis = screens.analyse_wells(screens.library(0, 480, replicates=1, active=0.05))
    hits = analysis.tables["hits"].query("role == 'sample'")
    assert hits["note"].str.contains("one well", na=False).tolist() == hits["hit"].tolist()
    assert any("about 2.4 more false hits" in warning for warning in analysis.findings.warnings)


def test_a_spoiled_control_of_two_does_not_make_every_condition_a_hit(screens, in_rows):
    wells = in_rows({"mock": 0, "slow": -60, **dict.fromkeys("abcdef", 0)}, wells=2)
    wells.loc[0, "closure"] -= 0.6
    analysis = screens.analyse_wells(wells)
    assert hits_of(analysis) == {"slow"}
    assert "two controls that disagree" in analysis.tables["plates"]["warning"][0]


def test_many_closed_wells_make_no_false_hits(screens):
    wells = screens.library(0, 800, artefact=0.5)
    wells["closure"] = wells["closure"].clip(upper=wells["closure"].quantile(0.7))
    slowed = wells["perturbation"] == "gene5"
    assert hits_of(screens.analyse_wells(wells.assign(closure=wells["closure"] - 0.4 * slowed))) == {"gene5"}


def test_a_spoiled_well_is_named_and_makes_no_hit(screens):
    wells = screens.library(1, 160, spoiled=0)
    wells.loc[(wells["plate"] == "p001-2") & (wells["well"] == "C05"), "closure"] -= 0.8
    analysis = screens.analyse_wells(wells)
    assert not hits_of(analysis)
    assert "well C05 of plate p001-2 disagrees with the others" in set(analysis.tables["hits"]["note"])
    assert analysis.tables["scores"].query("disagrees")["well"].tolist().count("C05") == 1


def test_a_bent_pin_is_set_aside_on_every_plate(screens):
    wells = screens.library(0, 480)
    analysis = screens.analyse_wells(wells.assign(closure=wells["closure"] - 0.4 * (wells["well"] == "D05")))
    aside = analysis.tables["scores"].dropna(subset="set_aside")
    assert not hits_of(analysis)
    assert (set(aside["well"]), len(aside)) == ({"D05"}, 12)
    assert any("fails on every plate" in warning for warning in analysis.findings.warnings)


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_plate_full_of_hits_is_normalised_by_its_controls(screens, share):
    wells = screens.library(0, 80, shared=0.3, artefact=0.5, spoiled=0)
    slowed = wells["perturbation"].isin([f"gene{n}" for n in range(int(80 * share))])
    analysis = screens.analyse_wells(wells.assign(closure=wells["closure"] - 0.35 * slowed))
    assert set(analysis.tables["plates"]["reference"]) == {"negatives"}
    assert hits_of(analysis) >= set(wells["perturbation"][slowed])
    assert len(hits_of(analysis)) <= 80 * share + 3


def test_a_row_of_hits_in_a_library_is_not_taken_for_a_row_effect(screens):
    wells = screens.library(0, 480, artefact=1, spoiled=0)
    family = (
        wells["plate"].str.startswith("p002")
        & wells["well"].str.startswith("E")
        & (wells["role"] == "sample")
    )
    analysis = screens.analyse_wells(wells.assign(closure=wells["closure"] - 0.35 * family))
    assert hits_of(analysis) >= set(wells["perturbation"][family])


def test_a_condition_to_a_row_keeps_its_hits_and_loses_its_edge_effect(screens, in_rows):
    wells = in_rows({"mock": 0, "a": 0, "slow": -4, "b": 0, "fast": 4, "c": 0, "d": 0, "e": 0}, 12)
    wells["closure"] -= 0.12 * wells["well"].str.contains("A|H|01|12")
    hits = screens.analyse_wells(wells).tables["hits"].query("hit").set_index("perturbation")
    assert hits["verdict"].to_dict() == {"slow": "slower", "fast": "faster"}
    assert hits.loc["slow", "score"] < 0


def test_a_wider_gap_is_slower_where_plates_are_imaged_once(screens, in_rows):
    wells = in_rows({"mock": 0, "open": 8}).rename(columns={"closure": "wound_fraction"})
    row = screens.analyse_wells(wells).tables["hits"].iloc[0]
    assert (row["readout"], row["verdict"], row["score"] > 0) == ("wound_fraction", "slower", True)


def test_a_wide_scratch_is_not_a_slow_one(screens):
    wells = screens.library(0, 240, spoiled=0)
    wide = wells["perturbation"] == "gene7"
    width = np.random.default_rng(0).normal(0, 0.08, len(wells)) + 0.5 * wide
    wells = wells.assign(first_wound_width=200 * np.exp(width), closure=wells["closure"] - 0.75 * width)
    assert not hits_of(screens.analyse_wells(wells))
    assert hits_of(screens.analyse_wells(wells, adjust_closure=False)) == {"gene7"}


def test_a_hit_that_lost_its_cells_is_toxic(screens, in_rows):
    wells = in_rows({"mock": 0, "slow": -8, "poison": -8, "lethal": -8})
    wells["n_cells"] = wells["perturbation"].map({"mock": 3000, "slow": 2700, "poison": 1200, "lethal": 20})
    wells["status"] = np.where(wells["n_cells"] < 40, "low_count", "ok")
    hits = screens.analyse_wells(wells).tables["hits"].set_index("perturbation")
    assert hits["verdict"].dropna().to_dict() == {"slow": "slower", "poison": "toxic", "lethal": "toxic"}
    assert hits.loc["lethal", "note"] == "no well could be scored, since its status is low_count"


def test_doses_are_scored_apart(screens, in_rows):
    wells = in_rows({"mock": 0, "low": 0, "high": -8})
    wells["dose"] = wells["perturbation"].map({"low": 0.1, "high": 10})
    wells.loc[wells["role"] == "sample", "perturbation"] = "drug"
    hits = screens.analyse_wells(wells).tables["hits"].query("perturbation == 'drug'")
    assert dict(zip(hits["dose"], hits["hit"], strict=True)) == {10: True, 0.1: False}


def test_reagents_are_scored_each_and_together(screens):
    wells = screens.library(2, 480, spoiled=0)
    number = wells["perturbation"].str.extract(r"(\d+)")[0].astype(float)
    wells["reagent"] = wells["perturbation"].where(number.notna())
    wells["perturbation"] = wells["perturbation"].mask(number.notna(), (number % 120).map("g{:.0f}".format))
    on_target, off_target = wells["perturbation"] == "g3", wells["reagent"] == "gene50"
    wells["closure"] -= 0.15 * on_target + 0.6 * off_target
    analysis = screens.analyse_wells(wells)
    genes, reagents = analysis.tables["hits"].set_index("perturbation"), analysis.tables["reagents"]
    assert hits_of(analysis) == {"g3"}
    assert "gene50" in set(reagents["reagent"][reagents["hit"]])
    assert genes.loc["g50", ["n_reagents", "n_reagent_hits"]].tolist() == [4, 1]
    assert genes.loc["g50", "note"] == "reagent gene50 disagrees with the others"


def test_the_order_of_rows_and_the_unit_change_nothing(screens):
    wells = screens.library(0, 160, active=0.05)
    other = wells.sample(frac=1, random_state=0).assign(closure=lambda table: 100 * table["closure"] + 7)
    scores = (
        screens.analyse_wells(each).tables["hits"][["perturbation", "score"]] for each in (wells, other)
    )
    pd.testing.assert_frame_equal(*scores, atol=1e-3)


def test_a_published_screen(screens, shared):
    wells, authors = screens.read_kcviab(shared / "data/screens/kcviab")
    hit = screens.analyse_wells(wells).tables["hits"].set_index("perturbation")["hit"][authors.index]
    assert hit[authors >= 3].mean() >= 0.9
    assert hit.mean() <= 0.05
