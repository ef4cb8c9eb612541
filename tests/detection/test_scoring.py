import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from screen.detection.scoring import match
from screen.learning.tally import Tally


@pytest.mark.parametrize("seed", range(20))
def test_the_same_pairs_as_a_dense_hungarian_match(seed):
    rng = np.random.default_rng(seed)
    found, truth = (rng.uniform(0, 40, (rng.integers(0, 60), 2)) for _ in range(2))
    distance = cdist(found, truth)
    i, j = linear_sum_assignment(np.where(distance <= 4, distance, 1e6))
    paired = j[distance[i, j] <= 4]
    matches = match(found, truth, 4)
    assert matches.tally == (len(paired), len(found) - len(paired), len(truth) - len(paired))
    assert sorted(matches.true.tolist()) == sorted(truth[paired].tolist())


def test_a_greedy_pairing_would_lose_one_and_an_exact_hit_counts():
    assert match(np.array([[0.0, 3], [0, 6]]), np.array([[0.0, 0], [0, 3]]), 3.5).tally == (2, 0, 0)
    assert match(np.ones((1, 2)), np.ones((1, 2)), 1).tally == (1, 0, 0)


def test_figures():
    tally = Tally(true=6, false=2, missed=4)
    assert (tally.precision, tally.recall, tally.f1) == pytest.approx((0.75, 0.6, 2 / 3))
    assert np.isnan(Tally().f1)
