import numpy as np
import pytest

from screen.simulation.patterns import in_band, in_disc, scatter

SHAPE = (500, 900)


@pytest.fixture
def sheet(rng):
    def sheet(width, shift=0, alive=1.0):
        points = scatter("even", SHAPE, 13, rng)
        return points[~in_band(points - (shift, 0), SHAPE, width, 0) & (rng.random(len(points)) < alive)]

    return sheet


def test_steady_closing_gives_its_speed_and_half_time(sheet, measure):
    well = measure(SHAPE, *(sheet(max(200 - 40 * step, 0)) for step in range(8)), every=4, pixel_size=2)
    assert [row["status"] for row in well.wells] == ["ok"] * 5 + ["closed"] * 3
    closures = [0, 0.2, 0.4, 0.6, 0.8, 1, 1, 1]
    assert [row["closure"] for row in well.wells] == pytest.approx(closures, abs=0.03)
    assert [row["relative_wound_density"] / 100 for row in well.wells] == pytest.approx(closures, abs=0.05)
    assert (well.profile["status"], well.profile["closure"], well.profile["n_times"]) == ("closed", 1, 8)
    assert well.profile["front_speed"] == pytest.approx(10, rel=0.04)
    assert well.profile["half_closure_h"] == pytest.approx(10, abs=0.5)


def test_a_round_gaps_front_moves_along_its_radius(measure, rng):
    points = scatter("even", SHAPE, 12, rng)
    profile = measure(SHAPE, *(points[~in_disc(points, SHAPE, width)] for width in (400, 304))).profile
    assert (profile["front_speed"], profile["closure"]) == pytest.approx((2, 1 - 0.76**2), rel=0.06)
    assert "half_closure_h" not in profile


def test_a_band_two_cells_wide_is_not_yet_closed(sheet, measure):
    assert measure(SHAPE, sheet(200), sheet(26)).profile["closure"] == pytest.approx(0.87, abs=0.03)


@pytest.mark.parametrize("width", [200, 80])
def test_the_plate_may_be_set_down_elsewhere(width, sheet, measure):
    well = measure(SHAPE, sheet(200), sheet(width, shift=55))
    assert well.profile["closure"] == pytest.approx(1 - width / 200, abs=0.03)
    assert well.profile["relative_wound_density"] == pytest.approx(100 - width / 2, abs=5)
    later = well.cells["time_h"] > 0
    np.testing.assert_allclose(
        well.cells["centre_distance"][later], abs(well.cells["y"][later] - 305), atol=4
    )


def test_a_hole_away_from_the_first_wound_is_not_part_of_it(sheet, measure):
    healed = sheet(0)
    healed = healed[np.hypot(*(healed - (70, 300)).T) > 60]
    assert measure(SHAPE, healed).wells[0]["status"] == "ok"
    assert measure(SHAPE, sheet(120), healed).wells[1]["status"] == "closed"
    never = measure(SHAPE, sheet(0), healed)
    assert (never.wells[1]["wound_fraction"], never.profile["status"]) == (0, "no_wound")
    assert never.profile["closure"] is None


@pytest.mark.parametrize("alive", [0.5, 0.2, 0.1])
def test_death_neither_opens_nor_closes_a_wound(alive, sheet, measure):
    profiles = [measure(SHAPE, sheet(200), sheet(200, alive=alive)).profile for _ in range(5)]
    assert np.mean([profile["closure"] for profile in profiles]) == pytest.approx(0, abs=0.08)
    assert np.mean([profile["n_cells_change"] for profile in profiles]) == pytest.approx(
        np.log2(alive), abs=0.2
    )


def test_too_few_survivors_to_show_the_wound_give_no_closure(sheet, measure):
    profile = measure(SHAPE, sheet(70), sheet(70, alive=0.025)).profile
    assert (profile["status"], profile["closure"]) == ("low_count", None)


def test_a_sheet_that_breaks_up_gives_no_closure(sheet, measure, rng):
    later, islands = sheet(200), rng.random((40, 2)) * SHAPE
    later = later[np.linalg.norm(later[:, None] - islands, axis=2).min(axis=1) < 40]
    profile = measure(SHAPE, sheet(200), later).profile
    assert (profile["status"], profile["closure"]) == ("fragmented", None)


def test_changes_are_log_ratios_and_differences_or_else_folds(sheet, measure):
    times = sheet(200), sheet(100, alive=0.7)
    well, folds = measure(SHAPE, *times), measure(SHAPE, *times, change="fold").profile
    (sd_0, sd_1), (skew_0, skew_1) = (
        [row[f"lcd_36_{name}"] for row in well.wells] for name in ("sd", "skew")
    )
    assert well.profile["lcd_36_sd_change"] == pytest.approx(np.log2(sd_1 / sd_0))
    assert well.profile["lcd_36_skew_change"] == pytest.approx(skew_1 - skew_0)
    assert (folds["lcd_36_sd_change"], folds["lcd_36_skew_change"]) == pytest.approx(
        (sd_1 / sd_0, skew_1 / skew_0)
    )


def test_a_well_imaged_once_has_no_closure(sheet, measure):
    well = measure(SHAPE, sheet(200))
    assert well.profile["status"] == "ok"
    assert "closure" not in well.profile | well.wells[0]
