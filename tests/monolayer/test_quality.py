import numpy as np
import pytest
from scipy import ndimage

from screen.monolayer.quality import assess
from screen.monolayer.settings import MonolayerSettings
from screen.plates.images import read_image
from screen.simulation.patterns import in_band, scatter
from screen.simulation.render import render

SHAPE, LIMITS = (300, 500), MonolayerSettings()


@pytest.fixture
def nuclei(rng):
    points = scatter("even", SHAPE, 14, rng)
    return render(points[~in_band(points, SHAPE, 120, 0)], SHAPE, "nuclei", 8, rng)


def test_blur_is_the_width_of_gaussian_spots(rng):
    spots = ndimage.gaussian_filter(rng.poisson(0.005, SHAPE).astype(float), 4)
    assert assess(spots + rng.normal(0, spots.std() / 10, SHAPE), 10).blur == pytest.approx(0.4, rel=0.1)


@pytest.mark.parametrize(("sigma", "flagged"), [(0, False), (2, False), (5, True), (10, True)])
def test_only_real_defocus_is_flagged(sigma, flagged, nuclei, rng):
    image = ndimage.gaussian_filter(nuclei.astype(float), sigma) + rng.normal(0, 10, SHAPE)
    assert (assess(image, 8).blur > LIMITS.max_blur) == flagged


def test_depth_and_offset_make_no_difference(nuclei):
    blur = assess(nuclei, 8).blur
    for image in ((nuclei // 16).astype(np.uint8), nuclei * 8 + 9000, nuclei / 4095):
        assert assess(image, 8).blur == pytest.approx(blur, rel=0.01)


def test_clipping_is_seen_at_any_level(nuclei):
    for level in np.quantile(nuclei, [0.3, 0.9]):
        assert assess(np.minimum(nuclei, level), 8).saturated == pytest.approx(
            np.mean(nuclei >= level), abs=0.02
        )
    assert assess(np.full(SHAPE, 4095, np.uint16), 8).saturated == 1


@pytest.mark.parametrize("shape", [SHAPE, (3, 5)])
def test_an_empty_image_is_neither_clipped_nor_blurred(shape, rng):
    for image in (np.zeros(shape), np.full(shape, 100), rng.normal(100, 5, shape)):
        quality = assess(image, 8)
        assert quality.saturated < LIMITS.max_saturated
        assert np.isnan(quality.blur)


def test_good_real_images_pass_and_blurred_ones_do_not(shared):
    for path in sorted((shared / "data/migration/mda231").glob("*_1_c?.tif")):
        quality = assess(read_image(path), 9)
        assert (quality.blur < LIMITS.max_blur, quality.saturated < LIMITS.max_saturated) == (True, True)
    blurred = ndimage.gaussian_filter(read_image(shared / "data/migration/mda231/MDA231_IgG-150_1_c1.tif"), 5)
    assert assess(blurred, 9).blur > LIMITS.max_blur
