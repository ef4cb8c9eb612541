import numpy as np
import pytest
from scipy import stats
from scipy.spatial import Voronoi

from screen.simulation.patterns import in_band, scatter

SHAPE = (500, 700)


@pytest.fixture
def points(rng):
    points = scatter("poisson", SHAPE, 13, rng)
    return points[~in_band(points, SHAPE, 150, 0.2)]


def test_cooccurrence_matches_counting_by_hand(points, measure):
    well = measure(SHAPE, points)
    row, sides = well.wells[0], well.cells["n_sides"].filled(0)
    beside = [[] for _ in points]
    for a, b in Voronoi(points).ridge_points:
        beside[a].append(sides[b])
        beside[b].append(sides[a])
    by_share = measure(SHAPE, points, expected_neighbours="share").wells[0]
    for n, m in [(4, 8), (5, 7), (6, 6), (8, 5)]:
        counts = np.array([own.count(m) for own, k in zip(beside, sides, strict=True) if k == n and all(own)])
        expected = n * m * np.sum(sides == m) / sides.sum()
        name = f"neighbours_{n}_{m}"
        assert row[name] == pytest.approx(counts.mean())
        assert row[f"{name}_expected"] == pytest.approx(expected)
        assert row[f"{name}_excess"] == pytest.approx(counts.mean() - expected)
        assert by_share[f"{name}_expected"] == pytest.approx(n * row[f"share_{m}"])
        shares = np.bincount(np.minimum(counts, 5), minlength=6) / len(counts)
        assert [row[f"{name}_with_{k}"] for k in range(6)] == pytest.approx(shares)


@pytest.mark.parametrize(
    ("prefix", "column"),
    [("lcd_10", "lcd_10"), ("lcd_voronoi", "lcd_voronoi"), ("normalised_lcd_36", "normalised_density")],
)
def test_the_seven_statistics_match_scipys(prefix, column, points, measure):
    well = measure(SHAPE, points, pixel_size=1.3)
    values = well.cells[column][well.cells["interior"]].astype(float)
    expected = [
        np.median(values),
        stats.skew(values),
        values.std(),
        *np.quantile(values, [0.1, 0.25, 0.75, 0.9]),
    ]
    names = ("median", "skew", "sd", "q10", "q25", "q75", "q90")
    assert [well.wells[0][f"{prefix}_{name}"] for name in names] == pytest.approx(expected, rel=1e-4)


def test_normalised_density_stays_bounded_when_cells_reach_the_centre(points, measure, rng):
    closed = scatter("poisson", SHAPE, 13, rng)
    bounded, plain = (measure(SHAPE, points, closed, normalise=how).cells for how in ("bounded", "plain"))
    np.testing.assert_allclose(
        plain["normalised_density"], plain["lcd_36"] / plain["centre_distance"], rtol=1e-5
    )
    assert (bounded["normalised_density"] < bounded["lcd_36"] / 35).all()
    assert plain["normalised_density"].max() > 20 * bounded["normalised_density"].max()
