import numpy as np
import pytest
from scipy.spatial.distance import cdist

from screen.simulation.patterns import in_band, scatter

SHAPE, WIDTH, SPACING = (400, 1000), 140, 14


@pytest.mark.parametrize("pattern", ["even", "poisson"])
def test_a_uniform_sheet_reads_true_beside_every_edge(pattern, measure, rng):
    results = []
    for _ in range(40):
        points = scatter(pattern, SHAPE, SPACING, rng)
        well = measure(SHAPE, points[~in_band(points, SHAPE, WIDTH, 0)])
        cells, across = well.cells, np.abs(well.cells["y"] - SHAPE[0] / 2)
        front, edge = across < WIDTH / 2 + SPACING, across > SHAPE[0] / 2 - SPACING
        density = cells["density"] * SPACING**2
        lcd = cells["lcd_36"][front].mean() / np.median(cells["lcd_36"][np.abs(across - 135) < 10])
        results.append([density[front].mean(), density[edge].mean(), well.wells[0]["density_front_r"], lcd])
    at_front, at_edge, correlation, lcd = np.mean(results, axis=0)
    assert (at_front, at_edge) == pytest.approx((1, 1), abs=0.05)
    assert abs(correlation) < 0.05
    assert lcd < 0.82


def test_a_real_gradient_is_kept(measure, rng):
    points = scatter("even", (700, 1000), 9, rng)
    behind = np.abs(points[:, 0] - 350) - 100
    well = measure((700, 1000), points[(behind > 0) & (rng.random(len(points)) < 0.5 + behind / 500)])
    row = well.wells[0]
    assert min(row["density_front_r"], row["density_centre_r"]) > 0.7
    profile = np.array([row[f"density_front_{name}"] for name in ("2_4", "4_8", "8_16")]) * 81
    assert profile == pytest.approx(0.5 + np.array([3, 6, 12]) * 10.5 / 500, rel=0.07)


def test_distances_are_to_the_outline_and_to_the_centre_line(measure, rng):
    points = scatter("even", SHAPE, SPACING, rng)
    points = points[~in_band(points, SHAPE, WIDTH, 0)]
    well = measure(SHAPE, points)
    to_outline = cdist(points, np.concatenate(well.wells[0]["outline"])).min(axis=1)
    np.testing.assert_allclose(well.cells["front_distance"], to_outline, atol=0.6 * SPACING)
    np.testing.assert_allclose(well.cells["centre_distance"], np.abs(points[:, 0] - SHAPE[0] / 2), atol=2)
