"""Robust regression in which the data decide how much of each kind of effect to believe."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.analysis.robust import MAD_TO_SD

ROUNDS = 14
FULL_WEIGHT, NO_WEIGHT = 2.5, 4.0
"""A value's weight falls from 1 to 0 between these many deviations, so that hits do not shape the fit."""


class Fit(NamedTuple):
    coefficients: NDArray
    """(batches, terms)"""
    covariance: NDArray
    """(batches, terms, terms)"""
    residuals: NDArray
    """(batches, points)"""
    precisions: NDArray
    leverage: NDArray
    """How much each point pulls its own fitted value. Their sum is the degrees of freedom that were taken."""


def fit_effects(
    values: NDArray, weights: NDArray, design: NDArray, kinds: NDArray, heed_all: bool = False
) -> Fit:
    """Fit each row of `values` (batches, points), whose noise is about 1, on `design` (points, terms).

    Terms of one of the `kinds` share a prior variance, fitted over all batches: effects that are not
    there shrink to nothing, and cost no power. With `heed_all`, the first rounds give even far values
    some weight, so that a very large effect is not mistaken for a group of hits.
    """
    prior, residuals, diagonal = np.ones(kinds.max() + 1), values, np.arange(len(kinds))
    for turn in range(ROUNDS):
        noise = max(MAD_TO_SD * float(np.median(np.abs(residuals[weights > 0]))), 1e-3)
        distance = np.abs(residuals) / noise
        trust = np.clip((NO_WEIGHT - distance) / (NO_WEIGHT - FULL_WEIGHT), 0, 1)
        if heed_all and turn < ROUNDS // 3:
            trust = FULL_WEIGHT / np.maximum(distance, FULL_WEIGHT)
        precisions = weights * trust / noise**2
        fit = ridge(values, precisions, design, prior[kinds])
        residuals = fit.residuals / (1 - fit.leverage)
        # MacKay's update, which reaches the variances of greatest evidence in a few rounds.
        determined = 1 - fit.covariance[:, diagonal, diagonal] / prior[kinds]
        squares = np.bincount(kinds, (fit.coefficients**2).sum(axis=0))
        prior = np.maximum(squares / np.maximum(np.bincount(kinds, determined.sum(axis=0)), 1e-12), 1e-8)
    return fit


def ridge(values: NDArray, precisions: NDArray, design: NDArray, prior: NDArray) -> Fit:
    """Solve each batch's weighted least squares, with a normal `prior` variance on each term."""
    covariance = np.linalg.inv((design.T * precisions[:, None]) @ design + np.diag(1 / prior))
    coefficients = np.einsum("bij,bj->bi", covariance, (precisions * values) @ design)
    leverage = np.minimum(precisions * np.einsum("bni,ni->bn", design @ covariance, design), 1 - 1e-9)
    return Fit(coefficients, covariance, values - coefficients @ design.T, precisions, leverage)


def own_parts(fit: Fit, design: NDArray, batch: NDArray, point: NDArray, groups: NDArray) -> NDArray:
    """Return how much of each given point's fitted value would go if its whole group were left out.

    A group lies within one batch.
    """
    parts, sizes, order = (
        np.empty(len(groups)),
        np.bincount(groups)[groups],
        np.argsort(groups, kind="stable"),
    )
    for size in np.unique(sizes):
        members = order[sizes[order] == size].reshape(-1, size)
        at = batch[members], point[members]
        if size == 1:
            hat = fit.leverage[at][..., None]
        else:
            hat = np.stack([design[p] @ fit.covariance[b[0]] @ design[p].T for b, p in zip(*at, strict=True)])
            hat *= fit.precisions[at][:, None]
        residuals = fit.residuals[at]
        parts[members] = np.linalg.solve(np.eye(size) - hat, residuals[..., None])[..., 0] - residuals
    return parts
