"""Centres and spreads that hits and spoiled wells do not move."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

MAD_TO_SD = 1.4826
GENTLE, STRICT = 0.4, 0.8
"""How fast a value's weight falls in `fit_normal`: at three deviations, to 0.17 or to 0.03."""
ROUNDING = 1e-12
COMMON_TIE = 0.05


class Normal(NamedTuple):
    centre: float
    spread: float
    df: float
    """How well the spread is known, in degrees of freedom."""


def mad(values: NDArray) -> float:
    """Return the median absolute deviation, scaled to be a normal's standard deviation."""
    return MAD_TO_SD * float(np.median(np.abs(values - np.median(values))))


def bound_side(values: NDArray) -> int:
    """Return 1 if values pile up at their maximum, as closed wounds do; -1 at their minimum; else 0."""
    top, bottom = (int(np.sum(values == end)) for end in (values.max(), values.min()))
    return 0 if max(top, bottom) < max(3, COMMON_TIE * len(values)) else 1 if top >= bottom else -1


def fit_normal(values: NDArray, bound: int = 0, gamma: float = GENTLE) -> Normal:
    """Fit the normal that most of `values` follow. A zero MAD gives a zero spread.

    This is the minimum gamma-divergence fit, from the shortest half. Hits all on one side widen a MAD
    by 75% when they are 30% of a plate, and leave this nearly where it was. Values that are squeezed
    against a `bound` understate the noise, so only the half away from it is used.
    """
    count, median, deviation = len(values), float(np.median(values)), mad(values)
    if not deviation:
        return Normal(median, 0.0, 0.0)
    if bound:
        free = values[bound * (values - median) <= 0]
        values, count = np.concatenate([free, 2 * median - free]), len(free)
    ordered, half = np.sort(values), len(values) // 2
    widths = ordered[half:] - ordered[: len(ordered) - half]
    start = int(widths.argmin())
    # Coarse values, such as small counts, have ties onto which the fit would collapse.
    coarse = np.unique(values, return_counts=True)[1].max() > max(2, 0.15 * len(values))
    least = deviation if coarse else deviation / 2.5
    centre = median if bound else ordered[start] + widths[start] / 2
    spread = max(widths[start] / 2 * MAD_TO_SD, least)
    for _ in range(40):
        weights = np.exp(-gamma / 2 * ((values - centre) / spread) ** 2)
        centre = weights @ values / weights.sum()
        before, spread = spread, np.sqrt((1 + gamma) * weights @ (values - centre) ** 2 / weights.sum())
        spread = max(spread, least)
        if abs(spread - before) < 1e-4 * spread:
            break
    efficiency = 2 * (1 + 2 * gamma) ** 2.5 / (1 + gamma) ** 3 / (3 * gamma**2 + 4 * gamma + 2)
    # In small samples the fit is biased low, and less efficient than in the limit.
    return Normal(float(centre), float(spread) * (1 + 4 * gamma / count), 0.8 * efficiency * (count - 1))


def squeeze(spreads: NDArray, df: NDArray) -> tuple[NDArray, NDArray]:
    """Draw noisy, positive `spreads` together as far as chance explains their differences.

    Return them with their new degrees of freedom. This is the empirical Bayes step of limma (Smyth 2004).
    """
    if len(spreads) < 2:
        return spreads, df
    logs = 2 * np.log(spreads) - digamma(df / 2) + np.log(df / 2)
    excess = logs.var(ddof=1) - polygamma(1, df / 2).mean()
    others = df.sum() - df
    if excess <= polygamma(1, others.max() / 2):
        return np.full(len(df), np.sqrt(df @ spreads**2 / df.sum())), df + others
    prior_df = 2 * brentq(lambda half: polygamma(1, half) - excess, 1e-3, others.max() / 2)
    prior = np.exp(logs.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))
    return np.sqrt((prior_df * prior + df * spreads**2) / (prior_df + df)), df + prior_df


def replicate_noise(values: NDArray, groups: NDArray) -> tuple[float, float, NDArray[np.bool_]]:
    """Return the deviation within `groups`, its degrees of freedom, and which values are gross outliers.

    The outliers are left out of it. With no replicates, it is NaN.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    wild = np.zeros(len(values), bool)
    for _ in range(4):
        sizes = np.bincount(groups, ~wild)
        means = np.bincount(groups, values * ~wild) / sizes
        residuals, df = (values - means[groups]) * ~wild, float((sizes - 1).sum())
        if not df:
            return np.nan, 0.0, wild
        noise, size = float(np.sqrt(residuals @ residuals / df)), sizes[groups]
        if noise <= ROUNDING * np.abs(values).max():
            return 0.0, df, wild
        scaled = np.abs(residuals) * np.sqrt(size / np.maximum(size - 1, 1))
        # With few replicates the median is a poor yardstick, so the limit is wider.
        limit = (4 + 20 / df) * MAD_TO_SD * np.median(scaled[(size > 1) & ~wild])
        order = np.lexsort((-scaled, groups))
        worst = order[np.diff(groups[order], prepend=-1) > 0]
        worst = worst[scaled[worst] > limit]
        if limit <= ROUNDING * np.abs(values).max() or not len(worst):
            break
        wild[worst] = True
    return noise, df, wild
