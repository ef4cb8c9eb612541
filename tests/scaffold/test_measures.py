import numpy as np
import pandas as pd
import pytest
from skimage.measure import regionprops

from screen.analysis.scaffolds import compare_scaffolds, fold_change
from screen.ellipsoids import Packing, random_turn
from screen.scaffold.settings import ScaffoldSettings
from screen.scaffold.shapes import measure_nuclei, nearest, without_fragments
from screen.scaffold.specimen import Stack, measure_specimen
from screen.segmentation.nuclei import Nucleus, from_labels

SETTINGS = ScaffoldSettings()


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (2.0, 0.4, 0.4), (0.3, 0.9, 0.6)])
def test_an_ellipsoids_measures_at_any_anisotropy(spacing):
    shape = tuple(int(50 / side) for side in spacing)
    packing, centre = Packing(shape, spacing), np.array([20.3, 24.1, 26.2])
    packing.add(centre, random_turn(3, np.random.default_rng(0)) * [12, 8, 6])
    packing.add(np.array([2.0, 5, 5]), 5 * np.eye(3))
    packing.add(np.array([40.0, 40, 40]), 1.3 * np.eye(3))
    nuclei = without_fragments(from_labels(packing.labels), spacing, 4 / spacing[2])
    table = pd.DataFrame(measure_nuclei(nuclei, shape, spacing))
    assert table.at_edge.tolist() == [False, True]
    first = table.iloc[0]
    assert first.volume == pytest.approx(4 / 3 * np.pi * 12 * 8 * 6, rel=0.02)
    assert (first.diameter, first.elongation, first.flatness) == pytest.approx(
        (2 * 576 ** (1 / 3), 2, 8 / 6), rel=0.03
    )
    centroids = np.array([region.centroid for region in regionprops(packing.labels)[:2]])
    assert np.allclose(table[["z", "y", "x"]], centroids)
    assert first.nearest == pytest.approx(np.linalg.norm(np.diff(centroids, axis=0) * spacing))


def stack(points, field=0, origin=None, intensity=None, shape=(100, 200, 200)):
    points = np.reshape(points, (-1, 3)).astype(np.float32)
    ones = np.ones(len(points), np.float32)
    columns = dict(zip("zyx", points.T, strict=True)) | {"nearest": nearest(points), "diameter": 9 * ones}
    return Stack(
        field,
        shape,
        origin,
        columns | {"at_edge": ones < 0, "intensity": ones if intensity is None else intensity},
        2,
    )


def test_clustering_and_fading():
    rng = np.random.default_rng(0)
    points, scatter = rng.random((2000, 3)) * (99, 199, 199), rng.lognormal(0, 0.3, 2000)

    def row(points, intensity):
        return measure_specimen([stack(points, intensity=intensity)], (1, 1, 1), SETTINGS).row

    even, faded = row(points, scatter), row(points * (1, 0.2, 1), scatter * np.exp(-points[:, 0] / 80))
    assert (even["clustering"], even["signal_kept"], even["fades"]) == (
        pytest.approx(1, abs=0.06),
        pytest.approx(1, abs=0.06),
        False,
    )
    assert faded["clustering"] > 1.5
    assert (faded["signal_kept"], faded["fades"]) == (pytest.approx(np.exp(-89 / 80), rel=0.1), True)


def test_a_bare_scaffold_has_a_count_of_nothing_and_no_sizes():
    specimen = measure_specimen([stack([])], (2, 1, 1), SETTINGS)
    assert (specimen.row["n_cells"], specimen.row["density"], specimen.row.get("diameter_q50")) == (
        0,
        0,
        None,
    )
    assert [slab["n_cells"] for slab in specimen.depths] == [0] * 20


def test_overlapping_fields_equal_one_wide_field():
    points = np.random.default_rng(0).random((500, 3)) * (99, 199, 349)
    fields = [
        stack(points[points[:, 2] < 199], 0, (0, 0)),
        stack(points[points[:, 2] > 150] - (0, 0, 150), 1, (0, 150)),
    ]
    joined, whole = (
        measure_specimen(each, (1, 1, 1), SETTINGS).row
        for each in (fields, [stack(points, shape=(100, 200, 350))])
    )
    assert joined | {"n_fragments": 2} == pytest.approx(whole)
    assert (
        measure_specimen([each._replace(origin=None) for each in fields], (1, 1, 1), SETTINGS).row["area"]
        == 80_000
    )


def test_the_interval_of_a_fold_change_holds_the_truth_as_often_as_it_says():
    rng = np.random.default_rng(0)
    intervals = np.array(
        [fold_change(rng.lognormal(0, 0.15, 3), 2.5 * rng.lognormal(0, 0.25, 4))[1:] for _ in range(1000)]
    )
    assert 0.93 < np.mean((intervals[:, 0] < 2.5) & (intervals[:, 1] > 2.5)) < 0.975


def test_conditions_are_compared_with_their_own_first_day():
    wells = pd.DataFrame(
        [
            ("A01", 24, 100, 1),
            ("A02", 24, 120, 1),
            ("A03", 72, 550, 2),
            ("A04", 72, None, None),
            ("B01", 48, 0, 1),
            ("B02", 72, 9, 1),
            ("C01", 24, 5, 1),
        ],
        columns=["well", "time_h", "n_cells", "area"],
    ).assign(plate="p", fades=None, diameter_mean=9.0)
    wells["status"] = np.where(wells.n_cells.isna(), "failed", "ok")
    platemap = wells[:-1].assign(perturbation=wells.well.str[0], role="sample")[
        ["plate", "well", "perturbation", "role"]
    ]
    tables, warnings = compare_scaffolds(wells, platemap)
    table = tables["scaffolds"]
    assert table.n_specimens.tolist() == [2, 1, 1, 1]
    assert table.adhesion.tolist() == [110, 110, 0, 0]
    assert table.fold_change.tolist() == pytest.approx([1, 2.5, np.nan, np.nan], nan_ok=True)
    assert table.mean_high[0] == pytest.approx(110 + 12.706 * 10, abs=0.01)
    assert table.fold_low.isna().all()
    assert len(warnings) == 3


def test_only_what_is_both_small_and_dim_is_a_fragment():
    def cube(side, brightness):
        return Nucleus.of(np.ones((side,) * 3, bool), (0, 0, 0), brightness)

    nuclei = [*[cube(9, 100)] * 3, cube(9, 30), cube(5, 150)]
    assert without_fragments([*nuclei, cube(5, 50), cube(2, 100)], (1, 1, 1), 4) == nuclei
