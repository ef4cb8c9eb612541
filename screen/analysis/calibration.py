"""From a discriminant's overconfident evidence to probabilities that come true as often as they say."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax


class Calibration(NamedTuple):
    """A class that trails the best by g has the log odds −`slope` log(1 + g / `knee`).

    One factor on g would not do: a far class, such as toxicity, would flatten the odds between near ones.
    """

    slope: float
    knee: float

    def apply(self, evidence: NDArray) -> NDArray:
        return -self.slope * np.log1p((evidence.max(axis=1, keepdims=True) - evidence) / self.knee)


def fit(evidence: NDArray, labels: NDArray) -> Calibration:
    """Fit to held-out `evidence`, with the classes weighing alike.

    As in Platt's scaling, n wells cannot show a class to be surer than (n + 1) / (n + 2).
    """
    possible, sizes = np.isfinite(evidence), np.bincount(labels)[labels][:, None]
    right = labels[:, None] == np.arange(evidence.shape[1])
    wrong = 1 / (sizes + 2) / np.maximum(possible.sum(axis=1, keepdims=True) - 1, 1)
    targets = np.where(right, (sizes + 1) / (sizes + 2), wrong) / sizes

    def loss(logs: NDArray) -> float:
        chances = log_softmax(Calibration(*np.exp(logs)).apply(evidence), axis=1)
        return -float(targets[possible] @ chances[possible])

    # A knee below 1 would make the narrowest lead look sure.
    return Calibration(*np.exp(minimize(loss, [0.0, 1.0], bounds=[(-6, 5), (0, 8)]).x))
