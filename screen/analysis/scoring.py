"""Scores and p-values for sets of replicates, from a null fitted to the screen."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, ndtri, stdtr

from screen.analysis.reference import FEWEST
from screen.analysis.robust import MAD_TO_SD, fit_normal, replicate_noise

SPOILED_ODDS = 0.005
"""The odds that a replicate is spoiled, before its value is seen."""
UNFITTED_CORRELATION = 0.5
"""Between a gene's reagents, where too few genes have several: that of sharing equally many controls."""


class Null(NamedTuple):
    """The mean of n inactive replicates has the variance `shared` + `own` / n, about `centre`."""

    centre: float
    shared: float
    own: float
    df: float
    fitted_to: int = 0
    """How many perturbations it was fitted to. With 0, it rests on replicates and controls."""


def null_of_library(values: NDArray, groups: NDArray, df: float) -> Null | None:
    """Fit the null to the means of replicates, most of which are inactive. None if they have no spread."""
    means = pd.Series(values).groupby(groups).agg(["mean", "size"])
    size = means["size"].to_numpy()
    own = replicate_noise(values, groups)[0] ** 2 if (size > 1).sum() >= FEWEST else 0.0
    usual = int(np.bincount(size).argmax())
    first = fit_normal(means["mean"][size == usual].to_numpy())
    # Never less than a tenth: with none shared, a perturbation with many wells could differ by a hair.
    shared = max(first.spread**2 - own / usual, first.spread**2 / 10)
    if first.spread < 1e-6:
        return None
    fit = fit_normal((means["mean"].to_numpy() - first.centre) / np.sqrt(shared + own / size))
    centre = first.centre + fit.centre * np.sqrt(shared + own / usual)
    return Null(centre, shared * fit.spread**2, own * fit.spread**2, min(fit.df, df), len(means))


def null_of_replicates(
    values: NDArray, groups: NDArray, negative: NDArray, shared: float, used_df: float
) -> Null | None:
    """Pool the noise within all sets of replicates, but never put it below the negative controls' own."""
    noise, df, wild = replicate_noise(values, groups)
    if not noise > 1e-6:
        return None
    of_controls, their_df, _ = replicate_noise(values[negative & ~wild], groups[negative & ~wild])
    own = max(noise**2, (their_df * np.nan_to_num(of_controls) ** 2 + 4 * noise**2) / (their_df + 4))
    left = max(df - used_df, min(df, 3))
    return Null(0.0, shared**2 * own * df / left, own * df / left, left)


def score(values: NDArray, groups: NDArray, doubt: NDArray, null: Null) -> pd.DataFrame:
    """Return, by group, `n`, `score`, `p_value`, and `suspect`: the place of a value that disagrees, or -1.

    Each group is tested whole, and again without its most doubtful value. The two results are mixed by
    the chance that this value is spoiled, so one well cannot carry a group whose others disagree.
    """
    table = pd.DataFrame({"value": values - null.centre, "doubt": doubt})
    grouped = table.groupby(groups)
    n, mean, extra = grouped.size(), grouped["value"].mean(), grouped["doubt"].mean()
    # Of two values, the one that would make the hit is doubted. Of more, the odd one out.
    anchor = grouped["value"].transform("median").where(grouped["value"].transform("size") > 2, 0)
    suspect = (table["value"] - anchor).abs().groupby(groups).idxmax()
    odd, others = table["value"].to_numpy()[suspect], np.maximum(n - 1, 1)
    rest = (mean * n - odd) / others
    whole = mean / np.sqrt(null.shared + null.own / n + extra)
    without = rest / np.sqrt(null.shared + null.own / others + extra)
    without = without.where((n > 2) | (rest * odd > 0), 0)
    discord = (odd - rest) ** 2 / ((null.own or null.shared) * n / others)
    spoiled = expit(np.log(SPOILED_ODDS * n) + discord / 2) * (n > 1)
    p_whole, p_without = (2 * stdtr(null.df, -t.abs()) for t in (whole, without))
    return pd.DataFrame(
        {
            "n": n,
            "score": (1 - spoiled) * whole + spoiled * without,
            "p_value": (1 - spoiled) * p_whole + spoiled * p_without,
            "suspect": suspect.where((spoiled > 0.5) & ((odd - rest).abs() > rest.abs()), -1),
        }
    )


def combine_reagents(reagents: pd.DataFrame, genes: NDArray, library: bool) -> pd.DataFrame:
    """Score each gene from its reagents' `score` and `p_value`, as `score` does from wells.

    So one off-target reagent cannot carry a gene whose others disagree.
    """
    normal = -np.sign(reagents["score"].to_numpy()) * ndtri(np.maximum(reagents["p_value"], 1e-300) / 2)
    normal, correlation = np.asarray(normal), UNFITTED_CORRELATION
    ordered = pd.Series(normal).groupby(genes)
    pairs = pd.DataFrame({"a": normal, "b": ordered.shift()}).dropna()
    if library and len(pairs) >= 8 * FEWEST:
        plus, minus = (MAD_TO_SD * np.median(np.abs(pairs["a"] + sign * pairs["b"])) for sign in (1, -1))
        # Two standard errors are added, since too low a correlation would make false hits.
        fitted = (plus**2 - minus**2) / (plus**2 + minus**2)
        correlation = float(np.clip(fitted + 3 / np.sqrt(len(pairs)), 0, 0.9))
    return score(normal, genes, np.zeros(len(normal)), Null(0.0, correlation, 1 - correlation, np.inf))
