import numpy as np
import pytest
from scipy.spatial import ConvexHull, KDTree, Voronoi

from screen.monolayer import voronoi
from screen.simulation.patterns import in_band, in_disc, scatter

SHAPE = (400, 600)


def everywhere(y, x):
    return np.full(len(y), np.inf)


@pytest.mark.parametrize("gap", [lambda p: in_band(p, SHAPE, 120, 0.4), lambda p: in_disc(p, SHAPE, 200)])
def test_a_hexagonal_lattice_has_six_sides_everywhere(gap, measure, rng):
    points = scatter("hexagonal", SHAPE, 12, rng)
    cells = measure(SHAPE, points[~gap(points)]).cells
    interior = cells["interior"]
    assert 0.7 < interior.mean() < 0.95
    assert set(cells["n_sides"][interior]) == {6}
    np.testing.assert_allclose(cells["area"][interior], 144, rtol=1e-5)
    np.testing.assert_allclose(cells["elongation"][interior], 1, rtol=1e-5)
    assert cells["n_sides"].mask[~interior].all()
    assert np.isnan(cells["area"][~interior]).all()


def test_a_rectangular_lattice_has_four_sides_and_a_known_elongation(measure):
    points = np.indices((40, 40)).reshape(2, -1).T * (10, 15) + (5, 7)
    well = measure(SHAPE, points).wells[0]
    assert (well["share_4"], well["neighbours_4_4"], well["neighbours_4_4_with_4"]) == (1, 4, 1)
    assert (well["area_mean"], well["elongation_mean"]) == pytest.approx((150, 1.5))
    assert np.isnan(well["lewis_r"])


def test_poisson_points_have_the_known_shares(measure, rng):
    well = measure((2500, 2500), scatter("poisson", (2500, 2500), 10, rng)).wells[0]
    shares = [well[f"share_{n}"] for n in range(4, 9)]
    assert shares == pytest.approx([0.1068, 0.2595, 0.2947, 0.1988, 0.0901], abs=0.005)
    assert well["area_cv"] == pytest.approx(0.529, abs=0.01)
    assert well["lewis_r"] == pytest.approx(0.568, abs=0.015)


def test_polygons_match_scipys_and_a_painted_map(rng):
    points = rng.random((150, 2)) * 100
    polygons, diagram = voronoi.tessellate(points, everywhere, 14), Voronoi(points)
    pixels = (np.indices((600, 600)).reshape(2, -1).T + 0.5) / 5 - 10
    owner = KDTree(points).query(pixels)[1]
    interior = np.flatnonzero(polygons.sides)
    assert len(interior) > 80
    for cell in interior:
        corners = diagram.vertices[diagram.regions[diagram.point_region[cell]]]
        assert polygons.sides[cell] == len(corners)
        assert polygons.area[cell] == pytest.approx(ConvexHull(corners).volume)
        minor, major = np.linalg.eigvalsh(np.cov(pixels[owner == cell].T))
        assert polygons.elongation[cell] == pytest.approx(np.sqrt(major / minor), rel=0.05)


def test_cells_beyond_the_image_change_no_interior_polygon(measure, rng):
    wider = scatter("poisson", (600, 800), 15, rng) - 100
    seen = ((wider >= 0) & (wider <= np.subtract(SHAPE, 1))).all(axis=1)
    cells, truth = measure(SHAPE, wider[seen]).cells, voronoi.tessellate(wider, everywhere, 100)
    interior = cells["interior"]
    np.testing.assert_allclose(cells["area"][interior], truth.area[seen][interior], rtol=1e-5)


def test_a_repeated_cell_has_one_polygon(rng):
    points = rng.random((150, 2)) * 100
    once, twice = (voronoi.tessellate(each, everywhere, 14) for each in (points, np.tile(points, (2, 1))))
    np.testing.assert_array_equal(twice.sides, np.append(once.sides, np.zeros(150)))
    np.testing.assert_allclose(twice.area[:150], once.area)


def test_blocks_change_nothing(monkeypatch, rng):
    points = scatter("clumped", SHAPE, 8, rng)
    points = points[~in_band(points, SHAPE, 90, 1)]
    whole = voronoi.tessellate(points, everywhere, 20)
    monkeypatch.setattr(voronoi, "BLOCK", 200)
    parts = voronoi.tessellate(points, everywhere, 20)
    np.testing.assert_array_equal(parts.sides, whole.sides)
    np.testing.assert_allclose(parts.area, whole.area)
    assert sorted(parts.pairs.T.tolist()) == sorted(whole.pairs.T.tolist())
