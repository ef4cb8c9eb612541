import numpy as np
import pytest
from scipy.spatial.distance import cdist

from screen.monolayer.grid import Grid

GRID = Grid.over(np.array([[[-0.5, 9.5], [99.5, 160.5]]]), 7)


def nearest(mask):
    nodes = np.stack(np.broadcast_arrays(GRID.y, GRID.x), axis=-1)
    return cdist(nodes.reshape(-1, 2), nodes[mask]).min(axis=1).reshape(GRID.shape)


def test_tiles_its_box_exactly():
    assert GRID.node_area * np.prod(GRID.shape) == pytest.approx(100 * 151)
    assert GRID.nodes(np.array([-0.5, 99.5]), np.array([9.5, 160.5])).tolist() == [0, np.prod(GRID.shape) - 1]


def test_distances_match_comparing_every_pair(rng):
    mask = rng.random(GRID.shape) < 0.03
    np.testing.assert_allclose(GRID.distance_to(mask), nearest(mask), rtol=1e-5)


@pytest.mark.parametrize("radius", [0, 7, 10, 23.4, 500])
def test_dilation_is_a_threshold_on_distance(radius, rng):
    mask = rng.random(GRID.shape) < 0.02
    np.testing.assert_array_equal(GRID.dilate(mask, radius), nearest(mask) <= radius)
