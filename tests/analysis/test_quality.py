import numpy as np
import pytest
from scipy.stats import median_abs_deviation


def test_separation_of_the_controls_follows_its_formulas(screens):
    wells = screens.library(0, 80)
    plate = screens.analyse_wells(wells).tables["plates"].iloc[0]
    own = wells[wells["plate"] == plate["plate"]]
    low, high = (own["closure"][own["role"] == role] for role in ("positive", "negative"))
    mads = sum(median_abs_deviation(each, scale="normal") for each in (low, high))
    assert plate["z_prime"] == pytest.approx(1 - 3 * (low.std() + high.std()) / (high.mean() - low.mean()))
    assert plate["robust_z_prime"] == pytest.approx(1 - 3 * mads / (high.median() - low.median()), abs=1e-4)
    assert plate["ssmd"] == pytest.approx((low.mean() - high.mean()) / np.sqrt(low.var() + high.var()))


def test_edge_effects_and_agreement_are_measured(screens):
    wells = screens.library(0, 240, active=0.1, artefact=0)
    wells["closure"] -= 0.15 * wells["well"].str.contains("A|H|01|12")
    plates = screens.analyse_wells(wells).tables["plates"]
    assert plates["edge_effect"].between(-4.5, -2).all()
    assert (plates["replicate_r"] > 0.5).all()


def test_a_plate_whose_controls_failed_is_flagged_or_set_aside(screens):
    wells = screens.library(0, 160, artefact=0, spoiled=0)
    wells.loc[wells["plate"] == "p002-1", "closure"] -= screens.NOISE * wells["shift"]
    flagged = screens.analyse_wells(wells).tables["plates"]
    assert flagged["plate"][flagged["warning"].notna()].tolist() == ["p002-1"]
    tables = screens.analyse_wells(wells, min_z_prime=-1).tables
    assert tables["plates"]["set_aside"].dropna().tolist() == ["its robust Z' is below -1.0"]
    assert tables["scores"]["set_aside"].count() == 96


@pytest.mark.parametrize("small", [True, False])
def test_a_zero_mad_gives_nulls_and_a_reason(screens, in_rows, small):
    wells = in_rows({"mock": 0, "a": 0, "b": 0}) if small else screens.library(0, 80)
    wells["closure"] = wells["closure"].where(wells["perturbation"].isin(["a", "gene3"]), 1.0)
    analysis = screens.analyse_wells(wells)
    hits = analysis.tables["hits"]
    assert hits[["score", "p_value"]].isna().all(axis=None)
    assert hits["note"].str.contains("MAD of zero").all()
    assert analysis.tables["plates"]["set_aside"].str.contains("MAD of zero").all()


def test_values_that_position_explains_exactly_leave_no_noise_to_score_by(screens):
    wells = screens.library(0, 160)
    wells["closure"] = 0.3 + 0.05 * wells["well"].str[0].map(ord) - 0.01 * wells["well"].str[1:].astype(int)
    analysis = screens.analyse_wells(wells)
    assert analysis.tables["hits"]["score"].isna().all()
    assert analysis.tables["plates"]["set_aside"].str.contains("MAD of zero").all()


def test_a_library_needs_no_controls(screens):
    wells = screens.library(0, 80, replicates=1, active=0.05, spoiled=0).query("role == 'sample'")
    plate = screens.analyse_wells(wells).tables["plates"].iloc[0]
    assert screens.tally(wells)[:2] == (4, 4)
    assert np.isnan(plate["z_prime"])
    assert plate["note"] == "Z' and SSMD need two negative and two positive controls"


def test_a_few_conditions_without_controls_are_not_scored(screens, in_rows):
    analysis = screens.analyse_wells(in_rows({"a": 0, "b": -8, "c": 0}).assign(role="sample"))
    assert analysis.tables["hits"]["score"].isna().all()
    assert any("no negative control" in warning for warning in analysis.findings.warnings)


def test_single_wells_without_replicates_are_not_scored(screens, in_rows):
    plates = screens.analyse_wells(in_rows({"mock": 0, "a": -9, "b": 0}, wells=1)).tables["plates"]
    assert "the noise is unknown" in plates["set_aside"][0]


def test_one_well_on_each_of_several_plates_is_scored(screens, in_rows):
    wells = in_rows({"mock": 0, "a": -12, "b": 0, "c": 0}, wells=1, plates=4)
    assert screens.tally(wells) == (1, 1, 0)
    assert screens.analyse_wells(wells).tables["plates"]["warning"].str.contains("one control").all()
