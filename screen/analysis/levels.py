"""Each plate's centre and spread, from its reference wells."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from screen.analysis.robust import STRICT, fit_normal, replicate_noise, squeeze

NO_SPREAD = {
    "samples": "its samples have a MAD of zero: most have the very same value",
    "negatives": "its negative controls have a MAD of zero: they have the very same value",
}
NO_REPLICATES = "no perturbation or control is repeated, so the noise is unknown"
NOISE = ["spread", "df"]


def replicate_groups(wells: pd.DataFrame) -> NDArray:
    """Number the sets of replicates. Each plate's negative controls are one."""
    controls = wells["replicates"].max() + 1 + wells["plate"].factorize()[0]
    return np.where(wells["role"] == "negative", controls, wells["replicates"])


def plate_levels(wells: pd.DataFrame, references: pd.Series, bound: int = 0) -> pd.DataFrame:
    """Return, by plate, the `centre`, `spread` and `df` of `value`, or why the plate is `set_aside`."""
    values, chosen, groups = (
        wells["value"].to_numpy(),
        wells["in_reference"].to_numpy(),
        replicate_groups(wells),
    )
    rows = {
        plate: fit_normal(values[own][chosen[own]], bound, STRICT)
        if references[plate] == "samples"
        else _of_controls(values[own], chosen[own], groups[own])
        for plate, own in wells.groupby("plate").indices.items()
        if chosen[own].any()
    }
    levels = pd.DataFrame(list(rows.values()), list(rows), ["centre", *NOISE], float)
    known, by_samples = levels["spread"] > 0, references[levels.index] == "samples"
    for alike in (known & by_samples, known & ~by_samples):
        levels.loc[alike, NOISE] = np.column_stack(squeeze(*levels.loc[alike, NOISE].to_numpy().T))
    if (known & by_samples).any():
        # Controls lack the noise that each reagent brings, which the library's plates do show.
        typical = levels.loc[known & by_samples, NOISE].median()
        quieter = ~by_samples & (levels["spread"] != 0) & ~(levels["spread"] > typical["spread"])
        levels.loc[quieter, NOISE] = list(typical)
    elif levels["spread"].isna().any():
        centred = values - wells["plate"].map(levels["centre"]).to_numpy()
        there = np.isfinite(centred)
        levels.loc[levels["spread"].isna(), NOISE] = replicate_noise(centred[there], groups[there])[:2]
    why = references[levels.index].map(NO_SPREAD).where(levels["spread"] == 0, "")
    return levels.assign(set_aside=why.mask(levels["spread"].isna(), NO_REPLICATES).astype(object))


def _of_controls(values: NDArray, controls: NDArray, groups: NDArray) -> tuple[float, float, float]:
    """The spread is pooled over all the plate's replicates, since a few controls give a poor one."""
    if controls.sum() > 1 and not np.ptp(values[controls]):
        return values[controls][0], 0.0, 0.0
    noise, df, wild = replicate_noise(values, groups)
    # Of two controls that disagree, nothing says which is the spoiled one.
    return values[controls & ~(wild & (controls.sum() > 2))].mean(), noise, df
