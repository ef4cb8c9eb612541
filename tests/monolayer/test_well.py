import numpy as np
import pytest

from screen.errors import InputError
from screen.monolayer.columns import CELLS, POWERS, PROFILES, WELLS
from screen.monolayer.frames import Field, Frame
from screen.monolayer.quality import ImageQuality
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.well import measure_well
from screen.simulation.patterns import in_band, scatter

SHAPE = (600, 800)


@pytest.fixture
def times(rng):
    sheets = {width: scatter("poisson", SHAPE, 12, rng) for width in (170, 70)}
    return [points[~in_band(points, SHAPE, width, 0.3)] for width, points in sheets.items()]


def numbers(row):
    return {name: value for name, value in row.items() if isinstance(value, int | float | np.number)}


def test_the_declared_columns_are_the_ones_filled(times, measure):
    well = measure(SHAPE, *times)
    assert {name: values.dtype.name for name, values in well.cells.items()} == {c.name: c.type for c in CELLS}
    assert sorted(well.wells[1]) == sorted(column.name for column in WELLS)
    assert sorted(well.profile) == sorted(column.name for column in PROFILES)
    assert [name for name, value in numbers(well.wells[1]).items() if np.isnan(value)] == [
        "saturated_fraction",
        "blur",
    ]


def test_a_pixel_size_is_a_change_of_scale(times, measure):
    calibrated = measure(SHAPE, *times, pixel_size=2)
    enlarged = measure((1200, 1600), *(2 * points + 0.5 for points in times))
    assert (calibrated.profile["unit"], enlarged.profile["unit"]) == ("µm", "px")
    for ours, theirs in [(calibrated.wells[1], enlarged.wells[1]), (calibrated.profile, enlarged.profile)]:
        assert numbers(ours) == pytest.approx(numbers(theirs), rel=1e-3, nan_ok=True)
    for name in (column.name for column in CELLS if column.unit in POWERS):
        np.testing.assert_allclose(calibrated.cells[name], enlarged.cells[name], rtol=1e-3, atol=1e-7)
    np.testing.assert_allclose(calibrated.cells["x"], np.concatenate(times)[:, 1], atol=1e-3)


def test_the_order_of_points_and_of_times_changes_nothing(times, measure, rng):
    frames = [Frame(24.0 * i, [Field(0, rng.permutation(p), None, SHAPE)]) for i, p in enumerate(times)]
    shuffled, plain = measure_well(frames[::-1], MonolayerSettings(), None), measure(SHAPE, *times)
    assert numbers(shuffled.wells[1]) == pytest.approx(numbers(plain.wells[1]), rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("move", ["mirror", "transpose", "shift"])
def test_moving_the_image_changes_nothing(move, times, measure):
    shape, origin, moved = SHAPE, None, times
    if move == "mirror":
        moved = [np.subtract(SHAPE, 1) - points for points in times]
    elif move == "transpose":
        shape, moved = SHAPE[::-1], [points[:, ::-1] for points in times]
    else:
        origin = (123456.7, -9876.5)
    frames = [Frame(24.0 * i, [Field(0, p, None, shape, origin)]) for i, p in enumerate(moved)]
    ours, plain = measure_well(frames, MonolayerSettings(), None), measure(SHAPE, *times)
    np.testing.assert_array_equal(ours.cells["n_sides"].filled(0), plain.cells["n_sides"].filled(0))
    for name in ("area", "lcd_36", "density"):
        np.testing.assert_allclose(ours.cells[name], plain.cells[name], rtol=1e-3)
    assert ours.profile["closure"] == pytest.approx(plain.profile["closure"], rel=1e-4)


def test_turning_a_round_well_by_any_angle_changes_little(measure, rng):
    points = scatter("even", (800, 800), 12, rng) - 400
    points = points[(np.hypot(*points.T) < 380) & (np.abs(points[:, 0]) > 90)]
    turn = np.array([[np.cos(0.6), np.sin(0.6)], [-np.sin(0.6), np.cos(0.6)]])
    plain, turned = (measure((800, 800), p + 400) for p in (points, points @ turn))
    both = plain.cells["interior"] & turned.cells["interior"]
    assert both.sum() > 0.98 * plain.cells["interior"].sum()
    np.testing.assert_allclose(turned.cells["area"][both], plain.cells["area"][both], rtol=1e-5)
    assert turned.wells[0]["wound_area"] == pytest.approx(plain.wells[0]["wound_area"], rel=0.02)


@pytest.mark.parametrize(
    ("points", "status", "count"),
    [
        *((np.arange(2.0 * n).reshape(n, 2) ** 2, "low_count", n) for n in range(4)),
        (np.full((500, 2), 7.0), "low_count", 1),
        (np.linspace((0, 0), (599, 799), 300), "collinear", 300),
        (np.linspace((50, 0), (50, 799), 300), "collinear", 300),
    ],
)
def test_wells_that_cannot_be_tessellated_get_a_status(points, status, count, measure):
    well = measure(SHAPE, points)
    assert (well.wells[0]["status"], well.wells[0]["n_cells"], well.profile["status"]) == (
        status,
        count,
        status,
    )
    assert "wound_fraction" not in well.wells[0]
    assert len(well.cells["y"]) == count
    assert np.isnan(well.cells["density"]).all()


def test_a_point_given_twice_is_one_cell(times, measure):
    doubled, plain = measure(SHAPE, np.concatenate([times[0], times[0][::3]])), measure(SHAPE, times[0])
    assert numbers(doubled.wells[0]) == pytest.approx(numbers(plain.wells[0]), nan_ok=True)


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ((700, 10), "would fit with the axes swapped"),
        ((10, 900), "1 of 1 points"),
        ((np.nan, 1), "no finite"),
    ],
)
def test_points_outside_the_shape_are_refused(point, message, measure):
    with pytest.raises(InputError, match=message):
        measure(SHAPE, np.array([point]))


@pytest.mark.parametrize(
    ("quality", "problem", "status"),
    [
        (ImageQuality(0.01, 0.3), None, "ok"),
        (ImageQuality(0.9, 0.3), None, "saturated"),
        (ImageQuality(0.0, 0.9), None, "out_of_focus"),
        (None, "missing", "missing"),
        (None, "failed", "failed"),
    ],
)
@pytest.mark.parametrize("spoiled", [0, 1, 2])
def test_a_spoiled_end_spoils_the_profile_but_a_spoiled_middle_does_not(
    quality, problem, status, spoiled, times
):
    frames = [Frame(hour, [Field(0, times[hour > 0], None, SHAPE)]) for hour in range(3)]
    frames[spoiled] = Frame(spoiled, [Field(0, times[spoiled > 0], None, SHAPE, None, quality)], problem)
    well = measure_well(frames, MonolayerSettings(), None)
    assert well.wells[spoiled]["status"] == status
    assert well.profile["status"] == ("ok" if spoiled == 1 else status)
    assert (well.profile["closure"] is None) == bool(problem and spoiled != 1)
