import numpy as np
import pytest
import torch
from scipy import ndimage

from screen.detection.crops import belief_maps
from screen.detection.peaks import find_peaks


def centres(image, threshold=0.5, window=5, **options):
    peaks = find_peaks(torch.tensor(image, dtype=torch.float32)[None], threshold, window, **options)
    return peaks.pixel + peaks.offset


@pytest.mark.parametrize("window", [3, 5, 7])
def test_the_same_pixels_as_a_maximum_filter(window):
    maps = np.random.default_rng(window).random((3, 37, 53), np.float32)
    highest = ndimage.maximum_filter(maps, (1, window, window), mode="constant", cval=-1)
    peaks = find_peaks(torch.from_numpy(maps), 0.9, window)
    assert np.array_equal(
        np.column_stack([peaks.image, peaks.pixel]), np.argwhere((maps == highest) & (maps > 0.9))
    )


def test_points_to_a_belief_map_and_back():
    points = np.mgrid[8:60:10, 8:60:10].reshape(2, -1).T + np.random.default_rng(0).uniform(-2, 2, (36, 2))
    [belief] = belief_maps((1, 70, 70), np.zeros(36, int), points, np.full(36, 1.5))
    slow = np.exp(-((np.indices((70, 70))[..., None] - points.T[:, None, None]) ** 2).sum(0) / 4.5).max(-1)
    assert np.abs(belief - slow).max() < 0.002
    assert np.linalg.norm(centres(belief)[:, None] - points, axis=2).min(axis=0).max() < 0.06


@pytest.mark.parametrize("window", [3, 5])
@pytest.mark.parametrize("shape", ["pair", "square", "disc", "horseshoe"])
def test_a_plateau_gives_one_point_at_its_centre(shape, window):
    y, x = np.indices((21, 21)) - 10
    plateau = {
        "pair": (y == 0) & (x >= 0) & (x <= 1),
        "square": (abs(y - 0.5) < 1) & (abs(x - 0.5) < 1),
        "disc": y**2 + x**2 < 40,
        "horseshoe": ((abs(x) == 6) & (abs(y) <= 5)) | ((y == 5) & (abs(x) <= 6)),
    }[shape]
    assert centres(plateau, window=window) == pytest.approx(np.argwhere(plateau).mean(axis=0)[None], abs=0.05)
    assert len(centres(plateau, window=window, refine=False)) == plateau.sum()


def test_equal_peaks_in_different_images_stay_apart():
    maps = torch.zeros(2, 6, 6)
    maps[:, 2, 2:4] = 1
    assert find_peaks(maps, 0.5, 5).image.tolist() == [0, 1]


def test_a_peak_may_sit_in_a_corner_and_the_threshold_is_absolute():
    image = np.zeros((9, 9))
    image[0, 0], image[8, 8], image[4, 4] = 0.6, 0.7, 0.4
    assert centres(image).tolist() == [[0, 0], [8, 8]]
    assert len(centres(image / 2)) == 0
