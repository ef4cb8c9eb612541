import numpy as np
import pytest

from screen.tiling import cut_tiles


@pytest.mark.parametrize("seed", range(30))
def test_cores_cover_each_pixel_once_and_windows_keep_the_stride(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 90, rng.integers(2, 4)).tolist())
    size, halo, stride = int(rng.integers(5, 70)), int(rng.integers(20)), int(rng.choice([1, 4, 8]))
    covered = np.zeros(shape, int)
    for tile in cut_tiles(shape, size, halo, stride):
        covered[tile.window][tile.core_in_window] += 1
        for core, window, length in zip(tile.core, tile.window, shape, strict=True):
            assert window.start % stride == 0
            assert core.stop - core.start < size + stride
            assert window.start <= max(core.start - halo, 0)
            assert min(core.stop + halo, length) <= window.stop <= length
    assert (covered == 1).all()
