import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.covariance import oas
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score

from screen.analysis import profiles, robust, scoring
from screen.analysis.discriminant import Trainer
from screen.analysis.regression import fit_effects, own_parts, ridge
from screen.analysis.validation import balanced_accuracy


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("gamma", [robust.GENTLE, robust.STRICT])
def test_hits_on_one_side_do_not_move_the_fitted_normal(rng, gamma):
    values = np.concatenate([rng.normal(5, 2, 7000), rng.normal(-9, 2, 3000)])
    fit = robust.fit_normal(values, gamma=gamma)
    assert (fit.centre, fit.spread) == pytest.approx((5, 2), abs=0.1)
    assert robust.mad(values) > 3


def test_values_squeezed_against_a_limit_keep_their_spread(rng):
    values = np.minimum(rng.normal(0.97, 0.1, 5000), 1)
    assert robust.bound_side(values) == 1
    assert robust.fit_normal(values, 1).spread == pytest.approx(0.1, rel=0.06)


def test_the_fit_does_not_collapse_onto_ties_in_small_counts(rng):
    assert robust.fit_normal(rng.poisson(2, 500).astype(float), gamma=robust.STRICT).spread > 1.2


def test_spreads_are_pooled_only_as_far_as_chance_explains(rng):
    df = np.full(200, 20.0)
    noise = np.sqrt(rng.chisquare(20, 200) / 20)
    assert robust.squeeze(noise, df)[0].std() < noise.std() / 5
    truth = np.exp(rng.normal(0, 1, 200))
    assert np.abs(np.log(robust.squeeze(truth * noise, df)[0] / truth)).mean() < 0.2


def test_replicate_noise_is_the_pooled_deviation_without_the_spoiled_well(rng):
    groups = np.repeat(np.arange(8), 4)
    values = 10.0 * groups + rng.normal(size=32)
    values[5] += 30
    kept = pd.Series(np.delete(values, 5)).groupby(np.delete(groups, 5))
    noise, df, wild = robust.replicate_noise(values, groups)
    assert np.flatnonzero(wild).tolist() == [5]
    assert (noise, df) == pytest.approx((np.sqrt((kept.var() * (kept.size() - 1)).sum() / 23), 23))


def test_leaving_a_group_out_matches_fitting_without_it(rng):
    design, values, weights = rng.normal(size=(12, 4)), rng.normal(size=(2, 12)), rng.random((2, 12))
    prior = np.array([0.5, 1, 2, 4])
    fit = ridge(values, weights, design, prior)
    batch, point = np.divmod(np.arange(24), 12)
    groups = rng.integers(7, size=24) + 7 * batch
    fast = (fit.coefficients @ design.T).ravel() - own_parts(fit, design, batch, point, groups)
    for each in range(24):
        kept = (batch == batch[each]) & (groups != groups[each])
        x, y, w = design[point[kept]], values.ravel()[kept], weights.ravel()[kept]
        slow = design[point[each]] @ np.linalg.solve(x.T * w @ x + np.diag(1 / prior), x.T @ (w * y))
        assert fast[each] == pytest.approx(slow)


def test_effects_that_are_not_there_shrink_away(rng):
    design, truth = rng.normal(size=(80, 6)), np.pad(rng.normal(size=(30, 3)), ((0, 0), (0, 3)))
    values = truth @ design.T + rng.normal(size=(30, 80))
    found = fit_effects(values, np.ones_like(values), design, np.repeat([0, 1], 3)).coefficients
    assert np.abs(found - truth)[:, :3].mean() < 0.15
    assert np.abs(found[:, 3:]).mean() < 0.03


def test_wells_that_agree_are_scored_by_a_t_test_of_their_mean():
    null = scoring.Null(centre=0.5, shared=0.3, own=1.0, df=20)
    row = scoring.score(np.array([2.4, 2.5, 2.6, 2.5]), np.zeros(4, int), np.zeros(4), null).iloc[0]
    t = 2 / np.sqrt(0.3 + 1 / 4)
    assert (row["score"], row["p_value"]) == pytest.approx((t, 2 * stats.t.sf(t, 20)), rel=0.02)


@pytest.mark.parametrize(
    ("values", "significant"),
    [
        ([-20, 0.3], False),
        ([-20, 9], False),
        ([-20, 0, 0.5, -1], False),
        ([-20, -7], True),
        ([-6, -6, -7, 30], True),
    ],
)
def test_one_well_neither_makes_a_hit_nor_hides_one(values, significant):
    zeros = np.zeros(len(values))
    row = scoring.score(np.array(values, float), zeros, zeros, scoring.Null(0, 0.3, 0.7, 100)).iloc[0]
    assert row["p_value"] < 1e-6 if significant else row["p_value"] > 0.1


def test_the_discriminant_matches_one_built_from_scikit_learn(rng):
    labels = rng.integers(3, size=40)
    values = rng.normal(size=(40, 6)) @ rng.normal(size=(6, 6)) + labels[:, None]
    means = np.array([values[labels == each].mean(axis=0) for each in range(3)])
    covariance = oas(values - means[labels], assume_centered=True)[0]
    slow = np.array([stats.multivariate_normal(mean, covariance).logpdf(values) for mean in means]).T
    fast = Trainer(values, 3).fit(labels).evidence(values)
    np.testing.assert_allclose(fast - fast[:, :1], slow - slow[:, :1], atol=1e-8)
    expected = balanced_accuracy_score(labels, slow.argmax(axis=1))
    assert balanced_accuracy(fast, labels, np.arange(3)) == pytest.approx(expected)


def test_principal_components_match_scikit_learn(rng):
    values = pd.DataFrame(rng.normal(size=(50, 5)) * [5, 3, 1, 1, 1])
    found, explained = profiles.principal_components(values)
    slow = PCA(2).fit(values)
    np.testing.assert_allclose(found, slow.transform(values), atol=1e-8)
    assert explained == pytest.approx(slow.explained_variance_ratio_)


def test_neighbours_match_a_search_of_every_pair(rng):
    values = pd.DataFrame(rng.normal(size=(300, 4)))
    hits = pd.DataFrame({"perturbation": values.index.astype(str), "dose": np.nan, "hit": True})
    found = profiles.nearest_neighbours(pd.DataFrame({"treatment": values.index}), values, hits)
    units = values.to_numpy() / np.linalg.norm(values, axis=1, keepdims=True)
    slow = np.argsort(-units @ units.T, axis=1)[:, 1:6]
    assert found["neighbour"].astype(int).tolist() == slow.ravel().tolist()
