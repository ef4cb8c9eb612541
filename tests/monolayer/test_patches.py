import numpy as np
import pytest

from screen.monolayer.frames import Field, Frame
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.well import measure_well
from screen.simulation.patterns import in_band, scatter

WELL = (600, 800)


def photograph(points, origins, shape, placed=True, shake=lambda own: own):
    fields = []
    for index, origin in enumerate(origins):
        own = points - origin
        own = own[((own >= -0.5) & (own < np.subtract(shape, 0.5))).all(axis=1)]
        fields.append(Field(index, shake(own), own[:, 0], shape, origin if placed else None))
    return fields


def measure_fields(*times):
    return measure_well([Frame(hour, fields) for hour, fields in enumerate(times)], MonolayerSettings(), None)


@pytest.fixture
def points(rng):
    points = scatter("poisson", WELL, 13, rng)
    return points[~in_band(points, WELL, 160, 1.4)]


@pytest.mark.parametrize(
    ("origins", "shape"),
    [([(0, 0), (0, 400)], (600, 400)), ([(0, 0), (0, 350), (260, 0), (260, 350)], (340, 450))],
)
def test_stitched_fields_equal_the_whole_well(origins, shape, points, measure):
    whole, stitched = measure(WELL, points), measure_fields(photograph(points, origins, shape))
    for name in ("n_cells", "n_interior", "imaged_area", "wound_area", "share_6", "lcd_36_q10", "density"):
        assert stitched.wells[0][name] == pytest.approx(whole.wells[0][name], rel=1e-5), name
    cells = stitched.cells
    np.testing.assert_allclose(np.sort(cells["well_x"]), np.sort(points[:, 1]), atol=1e-3)
    np.testing.assert_allclose(cells["well_y"], cells["y"] + np.array(origins)[cells["field"], 0], atol=1e-3)
    np.testing.assert_array_equal(cells["score"], cells["y"])


def test_a_cell_that_two_fields_place_a_little_apart_counts_once(rng):
    points = scatter("even", WELL, 13, rng)
    for _ in range(5):
        fields = photograph(
            points, [(0, 0), (0, 350)], (600, 450), shake=lambda p: p + rng.uniform(-0.5, 0.5, p.shape)
        )
        assert measure_fields(fields).wells[0]["n_cells"] == len(points)


def test_ground_between_fields_is_no_wound(rng):
    points = scatter("even", WELL, 13, rng)
    for origins in ([(0, 0), (0, 400), (300, 0)], [(0, 0), (305, 400)]):
        row = measure_fields(photograph(points, origins, (300, 400))).wells[0]
        assert row["status"] == "no_wound"
        assert row["imaged_area"] == pytest.approx(len(origins) * 300 * 400, rel=0.01)


def test_fields_of_unknown_position_are_pooled(points, measure):
    fields = photograph(points, [(0, 0), (300, 0)], (300, 800), placed=False)
    pooled, alone = measure_fields(fields), [measure((300, 800), field.points).wells[0] for field in fields]
    row = pooled.wells[0]
    for name in ("n_cells", "n_interior", "wound_area"):
        assert row[name] == pytest.approx(sum(own[name] for own in alone))
    shares, weights = ([own[name] for own in alone] for name in ("share_6", "n_interior"))
    assert row["share_6"] == pytest.approx(np.average(shares, weights=weights))
    assert row["outline"] == alone[row["outline_field"]]["outline"]
    assert np.isnan(pooled.cells["well_y"]).all()


def test_a_scratch_along_an_unknown_seam_is_found_from_its_two_fronts(rng):
    points = scatter("even", WELL, 13, rng)
    times = [points[~in_band(points, WELL, width, np.pi / 2)] for width in (320, 160)]
    well = measure_fields(*(photograph(p, [(0, 0), (0, 400)], (600, 400), placed=False) for p in times))
    assert (well.wells[0]["wound_fraction"], well.profile["closure"]) == pytest.approx((0.4, 0.5), abs=0.02)


@pytest.mark.parametrize("width", [600, 400], ids=["fronts in the outer fields", "no front in any"])
def test_a_field_that_lies_within_the_wound_counts_as_wound(rng, width):
    points, origins = scatter("even", (500, 1200), 13, rng), [(0, 0), (0, 400), (0, 800)]
    times = [points[np.abs(points[:, 1] - 600) > each / 2] for each in (width, 200, 0)]
    well = measure_fields(*(photograph(each, origins, (500, 400), placed=False) for each in times))
    assert [row["status"] for row in well.wells] == ["ok", "ok", "closed"]
    assert [row["wound_fraction"] for row in well.wells] == pytest.approx([width / 1200, 1 / 6, 0], abs=0.02)
    assert well.wells[1]["closure"] == pytest.approx(1 - 200 / width, abs=0.03)


def test_losing_a_wounded_field_is_not_closure(points):
    first = photograph(points, [(0, 0), (300, 0)], (300, 800), placed=False)
    profile = measure_fields(first, [first[0], Field(1, points[:0], None, (300, 800))]).profile
    assert (profile["status"], profile["closure"]) == ("low_count", None)
