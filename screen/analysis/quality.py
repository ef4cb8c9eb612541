"""How far each plate can be trusted."""

import numpy as np
import pandas as pd

from screen.analysis.normalise import DISCORD, Normalised
from screen.analysis.robust import mad

SEPARATION = ("z_prime", "robust_z_prime", "ssmd")
CONTROLS = ("negative_mean", "negative_sd", "positive_mean", "positive_sd")
FEWEST_WELLS = 5


def control_quality(wells: pd.DataFrame) -> pd.DataFrame:
    """Return, by plate, the controls' spread and separation in the raw readout."""
    controls = wells[(wells["set_aside"] == "") & wells["role"].isin(["negative", "positive"])]
    controls = controls[(controls["role"] == "negative") | _on_the_main_side(controls)]
    rows = {
        plate: _separation(*(own["value"][own["role"] == role] for role in ("negative", "positive")))
        for plate, own in controls[["plate", "role", "value"]].groupby("plate")
    }
    table = pd.DataFrame(
        list(rows.values()), list(rows), [*CONTROLS, *SEPARATION, "n_negative", "n_positive"]
    )
    return table.reindex(wells["plate"].unique()).astype(float).fillna({"n_negative": 0, "n_positive": 0})


def _on_the_main_side(controls: pd.DataFrame) -> pd.Series:
    """Inhibitors and activators would cancel if pooled, so only the more numerous are kept."""
    negative = controls["role"] == "negative"
    gaps = controls["value"] - controls["value"].where(negative).groupby(controls["plate"]).transform(
        "median"
    )
    above = gaps.groupby(controls["perturbation"]).transform("median") > 0
    return above == (above[~negative].mean() > 0.5)


def _separation(negative: pd.Series, positive: pd.Series) -> dict[str, float]:
    row = dict(zip(CONTROLS, (negative.mean(), negative.std(), positive.mean(), positive.std()), strict=True))
    row |= {"n_negative": len(negative), "n_positive": len(positive)}
    if min(len(negative), len(positive)) < 2:
        return row
    gap, median_gap = positive.mean() - negative.mean(), positive.median() - negative.median()
    mads = mad(negative.to_numpy()), mad(positive.to_numpy())
    if gap and (negative.nunique() > 1 or positive.nunique() > 1):
        row["z_prime"] = 1 - 3 * (negative.std() + positive.std()) / abs(gap)
        row["ssmd"] = gap / np.hypot(negative.std(), positive.std())
    if median_gap and any(mads):
        row["robust_z_prime"] = 1 - 3 * sum(mads) / abs(median_gap)
    return row


def plate_quality(normalised: Normalised, controls: pd.DataFrame, refused: pd.Series) -> pd.DataFrame:
    """Return the `plates` table. `refused` says why the settings set some aside beforehand."""
    wells = normalised.wells
    table = controls.join(normalised.plates)
    table["n_wells"] = wells.groupby("plate").size()
    table["n_scored"] = wells.groupby("plate")["normalised"].count()
    unmeasured = (wells["source_row"] < 0).groupby(wells["plate"]).all()
    absent = unmeasured.map({True: "it is not in the data", False: "none of its wells can be scored"})
    table["set_aside"] = refused.reindex(table.index).fillna(table["set_aside"]).fillna(absent)
    table["spread"] = table["spread"].where(table["set_aside"] == "")
    table["replicate_r"] = _agreement(wells[wells["role"] == "sample"].dropna(subset="normalised"))
    reference = wells[wells["in_reference"]]
    outer, inner = (reference[reference["outer"] == side].groupby("plate")["value"] for side in (1, 0))
    enough = outer.size().combine(inner.size(), min, 0) >= FEWEST_WELLS
    table["edge_effect"] = (outer.median() - inner.median()).where(enough) / table["spread"]
    typical = table["spread"].median()
    table["warning"] = [_warnings(row, typical) for _, row in table.iterrows()]
    table["note"] = [_why_no_separation(row) for _, row in table.iterrows()]
    return table.rename_axis("plate").reset_index().replace({"set_aside": {"": None}})


def _agreement(samples: pd.DataFrame) -> pd.Series:
    """Correlate each well with the mean of its replicates, wherever they are."""
    grouped = samples.groupby("replicates")["normalised"]
    others = (grouped.transform("sum") - samples["normalised"]) / (grouped.transform("size") - 1)
    pairs = samples.assign(others=others)[grouped.transform("size") > 1]
    return pd.Series(
        {
            plate: own["normalised"].corr(own["others"])
            for plate, own in pairs[["plate", "replicates", "normalised", "others"]].groupby("plate")
            if own["replicates"].nunique() >= 3 and len(own) >= FEWEST_WELLS
            if own["normalised"].std() and own["others"].std()
        },
        dtype=float,
    )


def _warnings(plate: pd.Series, typical_spread: float) -> str | None:
    controls = plate["n_negative"] if plate["reference"] == "negatives" and plate["set_aside"] == "" else 0
    found = {
        "it is normalised by one control, which may be a spoiled well": controls == 1,
        "it is normalised by two controls that disagree, so its scores are lowered": (
            controls == 2 and plate["negative_sd"] > DISCORD * plate["spread"]
        ),
        "its positive and negative controls overlap, with an SSMD under 2": abs(plate["ssmd"]) < 2,
        "it is over twice as noisy as the typical plate": plate["spread"] > 2 * typical_spread,
    }
    return "; ".join(text for text, applies in found.items() if applies) or None


def _why_no_separation(plate: pd.Series) -> str | None:
    if lacking := [role for role in ("negative", "positive") if plate[f"n_{role}"] < 2]:
        return f"Z' and SSMD need two {' and two '.join(lacking)} controls"
    if plate[list(SEPARATION)].isna().any():
        return "the controls have no spread, or do not differ at all"
    return None
