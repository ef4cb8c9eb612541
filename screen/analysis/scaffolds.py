"""Adhesion and proliferation: each condition's count by day, with intervals over its specimens."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from screen.errors import InputError

CONDITION = ["perturbation", "dose"]
UNNAMED = "all wells"


def compare_scaffolds(
    wells: pd.DataFrame, platemap: pd.DataFrame | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the tables `specimens` and `scaffolds`, and warnings. With no map, all is one condition."""
    if platemap is None:
        named = wells.assign(perturbation=UNNAMED, dose=np.nan)
    else:
        used = platemap[platemap["role"] != "empty"].reindex(columns=["plate", "well", *CONDITION])
        named = wells.merge(used, "left", ["plate", "well"])
    specimens = named[(named["status"] == "ok") & named["perturbation"].notna()]
    if specimens.empty:
        raise InputError("No well with a perturbation was measured. Check `status`, and the plate map.")
    rows = [row for _, group in specimens.groupby(CONDITION, dropna=False) for row in _course(group)]
    counts = {
        "were missing or failed, and are left out": (named["status"] != "ok").sum(),
        "are not in the plate map, or are empty there, and are left out": named["perturbation"].isna().sum(),
        "fade with depth, so their counts may be too low": specimens["fades"].eq(True).sum(),
    }
    warnings = [f"{count} of {len(named)} specimens {what}." for what, count in counts.items() if count]
    if specimens["area"].max() > 1.01 * specimens["area"].min():
        warnings.append(
            "The specimens differ in imaged area. Fold changes allow for that, and counts do not."
        )
    return {
        "specimens": specimens[["plate", "well", "time_h", *CONDITION]],
        "scaffolds": pd.DataFrame(rows),
    }, warnings


def _course(specimens: pd.DataFrame) -> Iterator[dict[str, Any]]:
    days = [day for _, day in specimens.groupby("time_h")]
    for day in days:
        counts = day["n_cells"].astype(float)
        margin = stats.t.ppf(0.975, len(day) - 1) * counts.sem()
        fold = fold_change(*((each["n_cells"] / each["area"]).to_numpy(float) for each in (days[0], day)))
        yield day.iloc[0][[*CONDITION, "time_h"]].to_dict() | {
            "n_specimens": len(day),
            "mean_nuclei": counts.mean(),
            "mean_low": np.maximum(counts.mean() - margin, 0),
            "mean_high": counts.mean() + margin,
            "adhesion": days[0]["n_cells"].mean(),
            "fold_change": fold[0],
            "fold_low": np.nan if day is days[0] else fold[1],
            "fold_high": np.nan if day is days[0] else fold[2],
            "mean_diameter": day["diameter_mean"].mean(),
            "n_fading": int(day["fades"].eq(True).sum()),
        }


def fold_change(first: np.ndarray, later: np.ndarray) -> tuple[float, float, float]:
    """Return the ratio of two groups' means, and its 95% interval: Welch's, on the log of the ratio."""
    ratio = later.mean() / first.mean() if first.any() else np.nan
    if min(len(first), len(later)) < 2 or not ratio > 0:
        return ratio, np.nan, np.nan
    sizes = np.array([len(first), len(later)])
    variances = np.array([each.var(ddof=1) / each.mean() ** 2 for each in (first, later)]) / sizes
    if not variances.any():
        return ratio, np.nan, np.nan
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    factor = np.exp(stats.t.ppf(0.975, freedom) * variances.sum() ** 0.5)
    return ratio, ratio / factor, ratio * factor
