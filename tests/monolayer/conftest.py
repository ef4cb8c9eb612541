import numpy as np
import pytest

from screen.monolayer.frames import Field, Frame
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.well import measure_well


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def measure():
    """Measures a well of one field from its points at each time, `every` hours apart."""

    def measure(shape, *times, every=24.0, pixel_size=None, **settings):
        frames = [Frame(every * i, [Field(0, points, None, shape)]) for i, points in enumerate(times)]
        return measure_well(frames, MonolayerSettings(**settings), pixel_size)

    return measure
