import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import points_in_poly

from screen.simulation.patterns import in_band, in_disc, scatter

FIELD, SQUARE = (512, 1392), (800, 800)


def share(cut, shape):
    return cut(np.indices((200, 200)).reshape(2, -1).T * np.divide(shape, 200) + np.divide(shape, 400)).mean()


@pytest.fixture
def row(measure):
    return lambda points, shape=SQUARE, **settings: measure(shape, points, **settings).wells[0]


@pytest.mark.parametrize("pattern", ["even", "poisson"])
@pytest.mark.parametrize("spacing", [10, 80])
@pytest.mark.parametrize("kind", ["band", "round"])
def test_a_gap_six_spacings_wide_is_measured_without_bias(pattern, spacing, kind, row, rng):
    shape, width, ratios, widths = (25 * spacing, 28 * spacing), 6 * spacing, [], []
    for angle in np.linspace(0, np.pi, 40 if (pattern, kind) == ("poisson", "round") else 12):

        def cut(points, angle=angle):
            return in_band(points, shape, width, angle) if kind == "band" else in_disc(points, shape, width)

        points = scatter(pattern, shape, spacing, rng)
        well = row(points[~cut(points)], shape)
        ratios.append(well["wound_fraction"] / share(cut, shape))
        widths.append(well["wound_width"] if well["wound_shape"] == kind else np.nan)
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)
    assert np.nanmean(widths) == pytest.approx(width, rel=0.05)
    assert np.isfinite(widths).mean() > 0.8


@pytest.mark.parametrize("pattern", ["even", "poisson"])
@pytest.mark.parametrize(("width", "angle"), [(205, 0), (154, 0), (557, np.pi / 2)])
def test_a_scratch_is_found_among_150_cells(pattern, width, angle, row, rng):
    truth = share(lambda p: in_band(p, FIELD, width, angle), FIELD)
    fields = [scatter(pattern, FIELD, np.sqrt(np.prod(FIELD) * (1 - truth) / 150), rng) for _ in range(10)]
    found = [row(p[~in_band(p, FIELD, width, angle)], FIELD)["wound_fraction"] for p in fields]
    assert min(found) > 0
    assert np.mean(found) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("pattern", ["even", "poisson", "clumped"])
def test_unscratched_fields_show_no_wound(pattern, row, rng):
    counts = [150] * 70 + [450] * 30 + [1500] * 8 + [5000] * 2
    wells = [row(scatter(pattern, FIELD, np.sqrt(np.prod(FIELD) / n), rng), FIELD) for n in counts]
    assert sum((well["status"], well["wound_fraction"]) != ("no_wound", 0) for well in wells) <= 1


def test_stragglers_are_counted_and_leave_the_area_alone(row, rng):
    points = scatter("even", SQUARE, 12, rng)
    inside = in_band(points, SQUARE, 240, 0)
    stay = inside & (rng.random(len(points)) < 0.1)
    well = row(points[~inside | stay])
    assert well["wound_fraction"] == pytest.approx(0.3, rel=0.06)
    assert in_band(points[stay], SQUARE, 240 - 6 * 12, 0).sum() <= well["n_stragglers"] <= stay.sum()


def test_every_part_of_a_bridged_band_counts(row, rng):
    points = scatter("even", SQUARE, 12, rng)
    bridges = (np.abs(points[:, 1] - 250) < 40) | (np.abs(points[:, 1] - 600) < 40)
    well = row(points[~in_band(points, SQUARE, 140, 0) | bridges])
    assert well["wound_area"] == pytest.approx(140 * 640, rel=0.05)
    assert (len(well["outline"]), well["wound_shape"]) == (3, "band")


def test_every_part_of_a_bridged_round_gap_counts(row, rng):
    points = scatter("even", SQUARE, 10, rng)

    def cut(p):
        return in_disc(p, SQUARE, 440) & (np.abs(p - 400) > 12).all(axis=1)

    assert row(points[~cut(points)])["wound_fraction"] == pytest.approx(share(cut, SQUARE), rel=0.06)


WALLS = {
    "round": lambda p: in_disc(p, SQUARE, 780),
    "round, cut by the image": lambda p: np.hypot(*(p - (520, 560)).T) < 580,
    "square": lambda p: ((p > 70) & (p < 740)).all(axis=1),
    "one corner": lambda p: np.hypot(*(p - 1400).T) < 1750,
}


@pytest.mark.parametrize("wall", WALLS)
def test_the_outside_of_the_well_is_no_wound(wall, row, rng):
    points = scatter("even", SQUARE, 13, rng)
    points = np.concatenate([points[WALLS[wall](points)], rng.random((6, 2)) * 799])
    assert row(points)["status"] == "no_wound"
    truth = share(lambda p: WALLS[wall](p) & in_band(p, SQUARE, 160, -0.3), SQUARE)
    assert row(points[~in_band(points, SQUARE, 160, -0.3)])["wound_fraction"] == pytest.approx(
        truth, rel=0.05
    )


def test_tight_colonies_are_no_wound_but_a_scratch_through_them_is(row, rng):
    points = rng.normal(np.repeat(rng.random((240, 2)) * 800, 8, axis=0), 8)
    points = points[((points > 0) & (points < 799)).all(axis=1)]
    assert row(points)["status"] == "no_wound"
    assert row(points[~in_band(points, SQUARE, 240, 0)])["wound_fraction"] == pytest.approx(0.3, rel=0.2)


def test_holes_all_over_and_thin_seeding_are_no_wound(row, rng):
    points = scatter("even", SQUARE, 12, rng)
    holes = np.indices((4, 4)).reshape(2, -1).T * 200 + rng.uniform(70, 130, (16, 2))
    assert (
        row(points[np.linalg.norm(points[:, None] - holes, axis=2).min(axis=1) > 55])["status"] == "no_wound"
    )
    assert row(points[(points[:, 1] > 400) | (rng.random(len(points)) < 0.35)])["status"] == "no_wound"


def test_the_outline_is_closed_and_drawn_on_the_wound(row, rng):
    points = scatter("even", FIELD, 12, rng)
    well = row(points[~in_band(points, FIELD, 200, 1.2)], FIELD)
    (ring,) = well["outline"]
    assert ring[0] == ring[-1]
    assert np.mean(points_in_poly(points, np.array(ring)) == in_band(points, FIELD, 200, 1.2)) > 0.99
    assert (np.min(ring, axis=0)[0], np.max(ring, axis=0)[0]) == pytest.approx((-0.5, 511.5), abs=0.01)


def test_roughness_is_the_fronts_deviation(row, rng):
    points = scatter("even", FIELD, 8, rng)
    wavy = np.abs(points[:, 0] - 256) > 90 + 30 * np.cos(2 * np.pi * points[:, 1] / 348)
    assert row(points[wavy], FIELD)["front_roughness"] == pytest.approx(30 / np.sqrt(2), rel=0.1)
    assert row(points[~in_band(points, FIELD, 180, 0.1)], FIELD)["front_roughness"] < 3
    assert row(points[~in_disc(points, FIELD, 400)], FIELD)["front_roughness"] < 3


def test_the_published_recipe_matches_plain_filters(row, rng):
    shape = (300, 400)
    points = scatter("even", shape, 12, rng)
    points = points[~in_band(points, shape, 110, 0.2) | (rng.random(len(points)) < 0.01)]
    counts = np.zeros(shape)
    counts[tuple(np.floor(points + 0.5).astype(int).T)] = 1
    empty = ndimage.uniform_filter(counts, 13, mode="constant", cval=1) < 1e-6
    labels, _ = ndimage.label(ndimage.binary_opening(empty, np.hypot(*np.mgrid[-17:18, -17:18]) <= 17.5))
    largest = ndimage.binary_fill_holes(labels == np.bincount(labels[labels > 0]).argmax())
    assert row(points, shape, wound="fixed")["wound_area"] == largest.sum()


def test_the_published_recipe_takes_few_cells_for_a_wound(row, rng):
    points = rng.random((450, 2)) * np.subtract(FIELD, 1)
    assert row(points, FIELD, wound="fixed")["wound_fraction"] > 0.1
    assert row(points, FIELD)["wound_fraction"] == 0
