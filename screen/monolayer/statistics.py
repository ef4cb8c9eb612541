"""The summaries that are taken over a well's cells."""

import numpy as np

STATISTICS = {
    "median": "median",
    "skew": "skewness (third central moment / deviation³)",
    "sd": "standard deviation",
    "q10": "10% quantile",
    "q25": "25% quantile",
    "q75": "75% quantile",
    "q90": "90% quantile",
}
ROUNDING = 1e-5
"""A relative spread below this is float32's rounding, and has no skewness or correlation."""


def describe(name: str, values: np.ndarray) -> dict[str, float]:
    """DeepScratch's seven statistics of the finite `values`, as `<name>_<statistic>`."""
    values = np.sort(values[np.isfinite(values)]).astype(float)
    if len(values) < 3:
        return {}
    ranks = np.array([0.5, 0.1, 0.25, 0.75, 0.9]) * (len(values) - 1)
    below = ranks.astype(int)
    median, *quantiles = values[below] + (ranks - below) * (values[below + 1] - values[below])
    centred, sd = _centre(values)
    skew = (centred * centred) @ centred / len(values) / sd**3 if sd else np.nan
    results = (median, skew, sd, *quantiles)
    return {f"{name}_{key}": float(value) for key, value in zip(STATISTICS, results, strict=True)}


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Pearson's r where both are finite; NaN if either is constant."""
    known = np.isfinite(a) & np.isfinite(b)
    if np.count_nonzero(known) < 3:
        return np.nan
    (a, sd_a), (b, sd_b) = _centre(a[known].astype(float)), _centre(b[known].astype(float))
    return float(a @ b / len(a) / (sd_a * sd_b)) if sd_a and sd_b else np.nan


def ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else np.nan


def _centre(values: np.ndarray) -> tuple[np.ndarray, float]:
    mean = values.mean()
    centred = values - mean
    sd = float(np.sqrt(centred @ centred / len(values)))
    return centred, sd if sd > ROUNDING * abs(mean) else 0.0
