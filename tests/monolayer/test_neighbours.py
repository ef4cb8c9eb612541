import numpy as np
import pytest
from scipy.spatial.distance import cdist

from screen.monolayer.neighbours import neighbour_distances
from screen.simulation.patterns import in_band, scatter

SHAPE = (400, 700)
LAYOUTS = {
    "even": lambda rng: scatter("even", SHAPE, 14, rng),
    "clumped": lambda rng: scatter("clumped", SHAPE, 14, rng),
    "scratched": lambda rng: (p := scatter("poisson", SHAPE, 14, rng))[~in_band(p, SHAPE, 150, 0.1)],
    "steep gradient": lambda rng: rng.random((1500, 2)) ** 4 * SHAPE,
    "whole pixels": lambda rng: np.indices((30, 40)).reshape(2, -1).T * 10.0,
    "level line": lambda rng: rng.random((300, 2)) * (0, 700),
    "upright line": lambda rng: rng.random((300, 2)) * (400, 0),
    "two specks": lambda rng: np.repeat([[0.0, 0], [400, 0]], 50, axis=0) + rng.random((100, 2)),
    "just enough": lambda rng: rng.random((37, 2)) * SHAPE,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_matches_sorting_every_distance(layout, rng):
    points = LAYOUTS[layout](rng)
    expected = np.sort(cdist(points, points), axis=1)[:, [10, 36]].T
    np.testing.assert_allclose(neighbour_distances(points), expected, atol=2e-4)
