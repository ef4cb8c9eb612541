"""Linear discriminant analysis with a shrunken covariance, quick to refit to shuffled labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve


class Discriminant(NamedTuple):
    means: NDArray
    """(classes, features). NaN for a class that was not among the labels."""
    factor: tuple[NDArray, bool]
    """Cholesky's, of the covariance within classes."""

    def evidence(self, profiles: NDArray) -> NDArray:
        """Return (wells, classes) log likelihoods, up to a constant for each well."""
        means = np.nan_to_num(self.means)
        directions = cho_solve(self.factor, means.T, check_finite=False)
        logs = profiles @ directions - np.sum(means.T * directions, axis=0) / 2
        return np.where(np.isnan(self.means[:, 0]), -np.inf, logs)

    def distance(self, profiles: NDArray, classes: NDArray) -> NDArray:
        """Return each profile's Mahalanobis distance from its class."""
        offsets = profiles - self.means[classes]
        return np.sqrt(np.sum(offsets * cho_solve(self.factor, offsets.T, check_finite=False).T, axis=1))


class Trainer:
    """Holds what does not depend on the labels."""

    def __init__(self, profiles: NDArray, classes: int) -> None:
        self.profiles, self.classes, self.scatter = profiles, classes, profiles.T @ profiles

    def fit(self, labels: NDArray) -> Discriminant:
        members = (labels == np.arange(self.classes)[:, None]).astype(float)
        sizes = members.sum(axis=1)
        means = members @ self.profiles / np.maximum(sizes, 1)[:, None]
        within = (self.scatter - (means.T * sizes) @ means) / len(labels)
        factor = cho_factor(_shrunken(within, len(labels)), check_finite=False)
        return Discriminant(np.where(sizes[:, None] > 0, means, np.nan), factor)


def _shrunken(covariance: NDArray, count: int) -> NDArray:
    """Oracle approximating shrinkage (Chen et al. 2010), since features may outnumber wells."""
    features = len(covariance)
    level, squares = np.trace(covariance) / features, np.mean(covariance**2)
    if level < 1e-9:
        return np.eye(features)  # One well a class: the nearest mean is all there is to go by.
    excess = (count + 1) * (squares - level**2 / features)
    share = min((squares + level**2) / excess, 1.0) if excess > 0 else 1.0
    return (1 - share) * covariance + share * level * np.eye(features)
