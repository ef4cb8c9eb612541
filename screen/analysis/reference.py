"""The rule that says whether a plate is normalised by its samples or by its negative controls."""

import numpy as np
import pandas as pd

from screen.analysis.robust import fit_normal, replicate_noise

LIBRARY, FEWEST = 24, 12
"""The different samples that a plate needs to be its own reference: by choice, and for want of controls."""
LARGE_SCREEN = 400
"""With more perturbations than this, the typical plate is taken to be mostly inactive."""
ACTIVE, FULL = 3.0, 0.25
"""A plate is full of hits if more than this share of its samples is that many deviations to one side of
its controls."""


def choose_references(wells: pd.DataFrame, asked: str) -> pd.DataFrame:
    """Return, for each plate of the usable `wells`, its `reference` (null if it has none) and the `rule`."""
    samples = wells[wells["role"] == "sample"]
    counts = pd.DataFrame(
        {
            "samples": samples.groupby("plate")["perturbation"].nunique(),
            "negatives": (wells["role"] == "negative").groupby(wells["plate"]).sum(),
        }
    ).fillna(0)
    library = counts.index[(counts["samples"] >= LIBRARY) & (counts["negatives"] >= 3)]
    large = samples["perturbation"].nunique() > LARGE_SCREEN
    active = _active_shares(wells[wells["plate"].isin(library)], large) if asked == "auto" else {}
    rows = {
        plate: _rule(int(row["samples"]), int(row["negatives"]), active.get(plate, 0.0), asked)
        for plate, row in counts.iterrows()
    }
    return pd.DataFrame(list(rows.values()), list(rows), ["reference", "rule"], object)


def _rule(samples: int, negatives: int, active: float, asked: str) -> tuple[str | None, str]:
    if asked == "negatives":
        return (asked, "the settings ask for it") if negatives else (None, "it has no negative control")
    if asked == "samples":
        enough = samples >= FEWEST
        return (asked, "the settings ask for it") if enough else (None, f"it has under {FEWEST} samples")
    if active > FULL:
        return "negatives", f"{active:.0%} of its samples are far from the negative controls"
    if samples >= LIBRARY or (samples >= FEWEST and not negatives):
        return "samples", f"it has {samples} different samples"
    if negatives:
        return "negatives", f"it has under {LIBRARY} different samples"
    return None, f"it has no negative control, and under {FEWEST} different samples to compare with"


def _active_shares(wells: pd.DataFrame, large: bool) -> dict[str, float]:
    """Controls often sit at the edge, so samples must differ from them with and without its effect."""
    if wells.empty:
        return {}
    levelled = wells.assign(value=wells["value"] - wells["outer"] * _edge_effects(wells))
    shares = np.minimum(*(_far_from_controls(version, ["plate"], large) for version in (wells, levelled)))
    # If the controls keep to a row or two, a row effect would pass for activity.
    in_rows = _far_from_controls(wells, ["plate", "row"], large).reindex(shares.index)
    return dict(shares.mask(in_rows < FULL / 4, 0))


def _edge_effects(wells: pd.DataFrame) -> pd.Series:
    """Return how far each plate's outer samples are from its inner ones, where that is more than chance."""
    samples = wells[wells["role"] == "sample"]
    outer, inner = (samples[samples["outer"] == side].groupby("plate")["value"] for side in (1, 0))
    gaps = outer.mean() - inner.mean()
    return wells["plate"].map(gaps.where(gaps.abs() > 2 * np.hypot(outer.sem(), inner.sem()))).fillna(0)


def _far_from_controls(wells: pd.DataFrame, block: list[str], large: bool) -> pd.Series:
    """Return each plate's share of samples that are far to one side of the controls of their `block`."""
    blocks, negative = wells.groupby(block).ngroup(), wells["role"] == "negative"
    controls = wells["value"].where(negative).groupby(blocks)
    gaps = (wells["value"] - controls.transform("median"))[wells["role"] == "sample"].dropna()
    pooled, df, _ = replicate_noise(wells["value"][negative].to_numpy(), blocks[negative].to_numpy())
    if gaps.empty or not pooled > 0:
        return pd.Series(dtype=float)
    # A few controls give an uncertain centre and spread, and each widens the limit.
    noise = pooled * np.sqrt(1 + 1 / controls.transform("count")[gaps.index].mean()) * (1 + 1 / df)
    if large:
        usual = fit_normal(gaps.to_numpy())
        gaps, noise = gaps - usual.centre, max(noise, usual.spread)
    below, above = ((side * gaps > ACTIVE * noise).groupby(wells["plate"]).mean() for side in (-1, 1))
    return np.maximum(below, above)
