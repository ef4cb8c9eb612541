import numpy as np
import pytest
from scipy import ndimage

from screen.detection.speckles import Despeckled
from screen.learning.grid import Grid


def slow_resize(image, shape):
    """Repeat each pixel until both grids are whole numbers of them, and average."""
    for length in shape:
        image = np.repeat(image, length, axis=0).reshape(length, -1, image.shape[1]).mean(axis=1).T
    return image


@pytest.mark.parametrize("scale", [0.13, 0.5, 0.71])
def test_shrinking_takes_area_means(scale):
    image = np.random.default_rng(0).integers(0, 4096, (61, 47), np.uint16)
    grid = Grid.scaled(image.shape, scale)
    assert grid.read(image, grid.whole) == pytest.approx(slow_resize(image, grid.shape), rel=1e-5)


@pytest.mark.parametrize("scale", [0.37, 1, 1.63])
def test_a_window_equals_the_whole_and_positions_map_back(scale):
    rows = np.indices((83, 59))[0].astype(np.float32)
    noise, grid = np.random.default_rng(1).random(rows.shape), Grid.scaled(rows.shape, scale)
    window = np.s_[5:20, 3:17]
    assert np.array_equal(grid.read(noise, window), grid.read(noise, grid.whole)[window])
    positions = np.column_stack([np.arange(5, 20), np.full(15, 3)])
    assert grid.read(rows, window)[:, 0] == pytest.approx(grid.to_source(positions)[:, 0], abs=0.05)
    assert grid.from_source(grid.to_source(positions)) == pytest.approx(positions)


def test_despeckling_is_a_rank_filter_whatever_the_window():
    image = np.random.default_rng(2).integers(0, 999, (23, 31), np.uint16)
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    second = ndimage.rank_filter(image, -2, footprint=ring, mode="mirror")
    slow = np.where(image > second + 50, second, image)
    for window in (np.s_[0:23, 0:31], np.s_[1:9, 20:31]):
        assert np.array_equal(Despeckled(image, 50)[window], slow[window])
